"""Trains and measures the models of a search, each only as far as a method asks, and only once."""

import dataclasses
import functools
import gc
import math

import numpy as np

from fondue_tf.evaluation import latents
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.losses import baseline_loss, held_out_terms, loss_terms
from fondue_tf.models import VAE
from fondue_tf.records import Fit
from fondue_tf.search.fits import fit_of_posteriors
from fondue_tf.search.problem import Problem
from fondue_tf.training.callbacks import watching
from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Trainer


class Candidates:
    """A model for each latent size, whose checkpoints are kept in the run folder.

    Attributes:
        adam_starts: By size, the steps that a shared Adam had counted when that model began.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._feed = problem, Feed(problem.training, problem.models.schema)
        self.adam_starts: dict[int, int] = {}
        self._trainers: dict[int, Trainer] = {}
        self._encoded: dict[tuple[int, int], latents.Representations] = {}

    def untrained(self, size: int) -> VAE:
        """Make the model of a size."""
        model = self._problem.models.make(size, self._problem.model_seed(size))
        model.start(self._problem.training)
        return model

    def model(self, size: int, steps: int) -> VAE:
        """Return the model of a size as it was after `steps`, even if it has trained on since."""
        trainer = self._trainer(size, steps)
        if trainer.step > steps:
            trainer.use(trainer.kept[str(steps)])
            del self._trainers[size]  # It can't go on from there.
        return trainer.model

    def representations(self, size: int, steps: int) -> latents.Representations:
        """Return what a model makes of the rows on which dimensions are estimated."""
        if (size, steps) not in self._encoded:  # Only the newest are kept, for the next trials.
            model, seed = self.model(size, steps), self._problem.model_seed(size)
            encoded = latents.represent(model, self._problem.probed, seed, aligned=True)
            self._encoded = {(size, steps): encoded}
        return self._encoded[size, steps]

    def fit(self, size: int, steps: int) -> tuple[Fit, dict[str, np.ndarray]]:
        """Return a model's measurements after `steps`, and the arrays that a report shows."""
        problem, trainer = self._problem, self._trainer(size, steps)
        model, evidence = self.model(size, steps), {"curve": np.array(trainer.curve)}
        fit, seed = Fit(size, min(trainer.step, steps)), self._problem.model_seed(size)
        terms = None if trainer.diverged else held_out_terms(model, problem.held_out, seed)
        if not terms or not math.isfinite(terms.loss):
            return fit, evidence
        if not np.isfinite(encoded := self.representations(size, steps)).all():
            return fit, evidence
        if problem.folder.path:
            evidence |= examples(model, problem.held_out)
        # A run that began with other stages may have passed the halfway point unmeasured.
        halfway = max(int(step) for step in trainer.notes if int(step) <= steps // 2)
        return dataclasses.replace(
            fit_of_posteriors(encoded.mean, encoded.variance),
            train_steps=steps,
            loss=terms.loss,
            gain=self._baselines[0] - trainer.notes[str(steps)],
            halfway_gain=self._baselines[0] - trainer.notes[str(halfway)],
            held_out_gain=self._baselines[1] - terms.objective(model.beta),
        ), evidence

    def release(self, size: int) -> None:
        """Free the memory of a model that won't be trained further."""
        if self._trainers.pop(size, None):
            gc.collect()  # A model is held by cycles, and its optimizer's state with it.

    @functools.cached_property
    def _baselines(self) -> list[float]:
        """The loss of guessing the mean, on the rows that are seen and those held out."""
        model, seen = self.untrained(1), self._problem.seen
        return [baseline_loss(model, seen, rows) for rows in (seen, self._problem.held_out)]

    def _trainer(self, size: int, steps: int) -> Trainer:
        """Train a model to `steps`. Its `notes` have its objective then, and half way there."""
        problem, settings, seed = (
            self._problem,
            self._problem.settings,
            self._problem.model_seed(size),
        )

        def has_passed(trainer: Trainer) -> bool:
            return trainer.step > steps and str(steps) not in trainer.kept

        if size not in self._trainers or has_passed(self._trainers[size]):
            for other in [] if settings.training.max_steps else list(self._trainers):
                self.release(other)  # With a fixed length, no model is asked for more steps.
            start = (settings.training.adam_start or 0) + self.adam_starts.get(size, 0)
            own, saved = (
                settings.replace(adam_start=start),
                problem.folder.checkpoints(f"size_{size}"),
            )
            for up_to in (4 * steps, steps):  # The next stage still has this one's weights.
                self._trainers[size] = Trainer(self.untrained(size), self._feed, own, seed, saved)
                self._trainers[size].resume(up_to)
                if not has_passed(self._trainers[size]):
                    break
        trainer = self._trainers[size]

        def report(step: int, detail: str) -> None:
            problem.progress.advance(f"Size {size}", step, steps, detail)

        with watching(
            problem.callbacks if trainer.step < steps else (), trainer, steps, problem.held_out
        ):
            for stop in (steps // 2, steps):
                if not trainer.diverged:
                    trainer.run(stop, report)
                if trainer.step == stop and str(stop) not in trainer.notes:
                    trainer.loop.store()
                    terms = loss_terms(trainer.model, problem.seen, settings.seed)
                    trainer.notes[str(stop)] = terms.objective(trainer.model.beta)
        if trainer.step == steps:  # They are the answer's if the next stage overfits.
            trainer.kept[str(steps)] = trainer.loop.state.weights
            trainer.kept = dict(list(trainer.kept.items())[-2:])
        return trainer
