"""Measures a candidate model: its losses, its latents and its representations."""

import dataclasses
import math

import numpy as np

from fondue_tf.evaluation import latents
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.losses import baseline_loss, held_out_terms
from fondue_tf.records import Fit
from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import fit_of_posteriors
from fondue_tf.search.problem import Problem


class Measurer:
    """Measures the candidates, and keeps the newest representations for the trials that follow."""

    def __init__(self, problem: Problem, candidates: Candidates) -> None:
        self._problem, self._candidates = problem, candidates
        self._encoded: dict[tuple[int, int], latents.Representations] = {}
        self._baselines: tuple[float, ...] = ()

    def representations(self, size: int, steps: int) -> latents.Representations:
        """Return what a model makes of the rows on which dimensions are estimated."""
        if (size, steps) not in self._encoded:
            model, seed = (
                self._candidates.trainer(size, steps).model,
                self._problem.model_seed(size),
            )
            encoded = latents.represent(model, self._problem.probed, seed, aligned=True)
            self._encoded = {(size, steps): encoded}
        return self._encoded[size, steps]

    def fit(self, size: int, steps: int) -> tuple[Fit, dict[str, np.ndarray]]:
        """Return a model's measurements after `steps`, and the arrays that a report shows."""
        problem, trainer = self._problem, self._candidates.trainer(size, steps)
        model, evidence = trainer.model, {"curve": np.array(trainer.curve)}
        fit, seed = Fit(size, trainer.step), self._problem.model_seed(size)
        terms = None if trainer.diverged else held_out_terms(model, problem.held_out, seed)
        if not terms or not math.isfinite(terms.loss):
            return fit, evidence
        encoded = self.representations(size, steps)
        if not np.isfinite(encoded).all():
            return fit, evidence
        self._baselines = self._baselines or tuple(
            baseline_loss(model, problem.seen, on) for on in (problem.seen, problem.held_out)
        )
        if problem.folder.path:
            evidence |= examples(model, problem.held_out)
        return dataclasses.replace(
            fit_of_posteriors(encoded.mean, encoded.variance),
            train_steps=trainer.step,
            loss=terms.loss,
            gain=self._baselines[0] - trainer.marks[str(steps)],
            halfway_gain=self._baselines[0] - trainer.marks[str(steps // 2)],
            held_out_gain=self._baselines[1] - terms.objective(model.beta),
        ), evidence
