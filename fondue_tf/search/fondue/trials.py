"""Remembers each trial and each measured model in the run folder: the paper's Algorithm 2."""

import dataclasses
import time

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.records import Fit, Trial
from fondue_tf.search.fondue import gap
from fondue_tf.search.fondue.candidates import Candidates
from fondue_tf.search.problem import Problem


class Trials:
    """What a method asks for sizes. A resumed search replays its way through these records.

    Attributes:
        sizes: The size of each model that was asked for, and the steps that it has done.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.candidates = problem, Candidates(problem)
        earlier = problem.folder.earlier
        trials, fits = (earlier.trials, earlier.fits) if earlier else ((), ())
        self._trials = {(t.latent_dim, t.train_steps, t.model_dim): t for t in trials}
        self._fits = {(fit.latent_dim, fit.train_steps): fit for fit in fits}
        self.sizes: dict[int, int] = {}

    def trial(self, size: int, steps: int, model_dim: int | None = None) -> Trial:
        """Judge a model of this size, or the `size` leading latents of one of `model_dim`."""
        began, problem = time.perf_counter(), self.problem
        fit = self.fit(model_dim or size, steps)
        key = (size, fit.train_steps, model_dim)
        if key not in self._trials:
            trial = gap.diverged(size, began)
            if fit.loss is not None:
                mean, _, sampled = self.candidates.representations(fit.latent_dim, steps)
                if model_dim:
                    leading = latent_statistics.ranking(np.array(fit.latent_kl))[:size]
                    mean, sampled = mean[:, leading], sampled[:, leading]
                trial = gap.judge(size, mean, sampled, problem.estimate, problem.max_gap, began)
            self._trials[key] = trial = dataclasses.replace(
                trial,
                train_steps=fit.train_steps,
                informative_dim=fit.informative_dim and min(fit.informative_dim, size),
                loss=None if model_dim else fit.loss,
                latent_kl=() if model_dim else fit.latent_kl,
                model_dim=model_dim,
            )
            problem.folder.add_trial(trial)
        problem.progress.trial(self._trials[key])
        return self._trials[key]

    def fit(self, size: int, steps: int) -> Fit:
        """Return the measurements of a model after `steps`, or where it diverged before."""
        search = self.problem.settings.search
        if search.shared_adam and search.method == "fondue":  # A replay asks in the same order.
            self.candidates.adam_starts.setdefault(size, sum(self.sizes.values()))
        ended = (f for f in self._fits.values() if f.latent_dim == size and f.loss is None)
        fit = self._fits.get((size, steps)) or next(ended, None)
        if fit is None:
            fit, evidence = self.candidates.fit(size, steps)
            self._fits[size, fit.train_steps] = fit
            self.problem.folder.add_evidence({f"{k}_{size}": v for k, v in evidence.items()})
            self.problem.folder.add_fit(fit)
        self.sizes[size] = max(self.sizes.get(size, 0), fit.train_steps)
        return fit
