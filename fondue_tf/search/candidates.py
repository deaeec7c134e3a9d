"""The models of a search, each trained only as far as a method asks, and only once."""

import dataclasses
import gc
import math
import time
from collections.abc import Callable

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.evaluation import latents
from fondue_tf.evaluation.exhibits import exhibits
from fondue_tf.evaluation.losses import guessing_loss, held_out_terms, loss_terms
from fondue_tf.models import VAE
from fondue_tf.records import Fit, Trial
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import derive_seed
from fondue_tf.runs import RunFolder
from fondue_tf.search import probing
from fondue_tf.search.problem import Problem
from fondue_tf.training.trainer import Trainer


class Candidates:
    """Algorithm 2's memory, kept in the run folder, so that a resumed search replays its way.

    Args:
        make_model: From a latent size and a seed to an untrained model.
        lengthens: Whether a model may be asked for more steps later, and so must be kept.

    Attributes:
        sizes: The size of each model that was asked for, and the steps that it has done.
    """

    def __init__(
        self,
        problem: Problem,
        make_model: Callable[[int, int], VAE],
        folder: RunFolder,
        progress: Progress,
        lengthens: bool,
    ) -> None:
        self.problem, self._make_model, self._lengthens = problem, make_model, lengthens
        self._folder, self._progress = folder, progress
        trials, fits = (folder.earlier.trials, folder.earlier.fits) if folder.earlier else ((), ())
        self._trials = {(t.latent_dim, t.train_steps, t.model_dim): t for t in trials}
        self._fits = {(fit.latent_dim, fit.train_steps): fit for fit in fits}
        self._trainers: dict[int, Trainer] = {}
        self._encoded: dict[tuple[int, int], latents.Representations] = {}
        self._guessing: tuple[float, ...] = ()
        self.sizes: dict[int, int] = {}

    def trial(self, size: int, steps: int, model_dim: int | None = None) -> Trial:
        """Judge a model of this size, or the `size` leading latents of one of `model_dim`."""
        began = time.perf_counter()
        fit = self.fit(model_dim or size, steps)
        key = (size, fit.train_steps, model_dim)
        if key not in self._trials:
            trial = probing.diverged(size, began)
            if fit.loss is not None:
                mean, _, sampled = self._encode(fit.latent_dim, steps)
                if model_dim:
                    leading = latent_statistics.ranking(np.array(fit.latent_kl))[:size]
                    mean, sampled = mean[:, leading], sampled[:, leading]
                estimate, max_gap = self.problem.estimate, self.problem.max_gap
                trial = probing.judge(size, mean, sampled, estimate, max_gap, began)
            self._trials[key] = trial = dataclasses.replace(
                trial,
                train_steps=fit.train_steps,
                informative_dim=fit.informative_dim and min(fit.informative_dim, size),
                loss=None if model_dim else fit.loss,
                latent_kl=() if model_dim else fit.latent_kl,
                model_dim=model_dim,
            )
            self._folder.add_trial(trial)
        self._progress.trial(self._trials[key])
        return self._trials[key]

    def fit(self, size: int, steps: int) -> Fit:
        """The model of this size after `steps`, or where it diverged before."""
        ended = (f for f in self._fits.values() if f.latent_dim == size and f.loss is None)
        fit = self._fits.get((size, steps)) or next(ended, None)
        if fit is None:
            fit = self._assess(size, steps)
            self._fits[size, fit.train_steps] = fit
            self._folder.add_fit(fit)
        self.sizes[size] = max(self.sizes.get(size, 0), fit.train_steps)
        return fit

    def release(self, size: int) -> None:
        """Free the memory of a model that won't be trained further."""
        if self._trainers.pop(size, None):
            gc.collect()  # A model is held by cycles, and its optimizer's state with it.

    def _seed(self, size: int) -> int:
        # By its size alone, so that neither the order of trials nor a restart changes a model.
        return derive_seed(self.problem.settings["seed"], "candidate", size)

    def _trained(self, size: int, steps: int) -> Trainer:
        problem = self.problem
        if size not in self._trainers:
            for other in [] if self._lengthens else list(self._trainers):
                self.release(other)
            model = self._make_model(size, self._seed(size))
            model.suit(problem.preprocessing)
            saved = self._folder.checkpoints(f"size_{size}")
            trainer = Trainer(model, problem.training, problem.settings, self._seed(size), saved)
            trainer.resume(steps)
            self._trainers[size] = trainer
        trainer = self._trainers[size]

        def report(step: int, detail: str) -> None:
            self._progress.advance(f"Size {size}", step, steps, detail)

        for stop in (steps // 2, steps):
            trainer.run_to(stop, report)
            if trainer.step == stop and str(stop) not in trainer.marks:
                trainer.marks[str(stop)] = self._objective(trainer.model)
        return trainer

    def _objective(self, model: VAE) -> float:
        terms = loss_terms(model, self.problem.seen, self.problem.settings["seed"])
        return terms.objective(model.beta)

    def _encode(self, size: int, steps: int) -> latents.Representations:
        if (size, steps) not in self._encoded:
            model, rows = self._trained(size, steps).model, self.problem.probed
            encoded = latents.represent(model, rows, self._seed(size), aligned=True)
            self._encoded = {(size, steps): encoded}
        return self._encoded[size, steps]

    def _assess(self, size: int, steps: int) -> Fit:
        problem, trainer = self.problem, self._trained(size, steps)
        model, evidence = trainer.model, {"curve": np.array(trainer.curve)}
        fit, seed = Fit(size, trainer.step), self._seed(size)
        terms = None if trainer.diverged else held_out_terms(model, problem.held_out, seed)
        if terms and math.isfinite(terms.loss) and np.isfinite(self._encode(size, steps)).all():
            self._guessing = self._guessing or tuple(
                guessing_loss(model, problem.seen, on) for on in (problem.seen, problem.held_out)
            )
            mean, variance, _ = self._encode(size, steps)
            kl = latent_statistics.latent_kl(mean, variance)
            fit = dataclasses.replace(
                fit,
                loss=terms.loss,
                informative_dim=latent_statistics.informative_dim(kl),
                latent_kl=tuple(kl.tolist()),
                variable_types=latent_statistics.variable_types(variance),
                gain=self._guessing[0] - trainer.marks[str(steps)],
                halfway_gain=self._guessing[0] - trainer.marks[str(steps // 2)],
                held_out_gain=self._guessing[1] - terms.objective(model.beta),
            )
            if self._folder.path:
                evidence |= exhibits(model, problem.held_out)
        self._folder.add_evidence({f"{name}_{size}": array for name, array in evidence.items()})
        return fit
