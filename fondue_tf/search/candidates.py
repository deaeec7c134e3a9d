"""Trains the models of a search, each only as far as a method asks, and only once."""

import gc
from typing import Any

from fondue_tf.evaluation.losses import loss_terms
from fondue_tf.models import VAE
from fondue_tf.models.linear_start import start_linear
from fondue_tf.search.problem import Problem
from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Trainer


class Candidates:
    """A model for each latent size, whose checkpoints are kept in the run folder.

    Attributes:
        adam_starts: By size, the steps that a shared Adam had counted when that model began.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._feed = Feed(problem.training, problem.preprocessing)
        self.adam_starts: dict[int, int] = {}
        self._trainers: dict[int, Trainer] = {}
        self._weights: dict[tuple[int, int], list[Any]] = {}  # in place of checkpoints

    def untrained(self, size: int) -> VAE:
        """Make the model of a size."""
        model = self._problem.make_model(size, self._problem.model_seed(size))
        start_linear(model, self._problem.training)
        return model

    def trainer(self, size: int, steps: int) -> Trainer:
        """Train a model to `steps`. Its `marks` have its objective then, and half way there."""
        problem, settings = self._problem, self._problem.settings
        if size not in self._trainers or self._trainers[size].step > steps:
            for other in [] if settings.training.max_steps else list(self._trainers):
                self.release(other)  # With a fixed length, no model is asked for more steps.
            saved = problem.folder.checkpoints(f"size_{size}")
            start = (settings.training.adam_start or 0) + self.adam_starts.get(size, 0)
            training = settings.replace(adam_start=start).training
            trainer = Trainer(
                self.untrained(size), self._feed, training, problem.model_seed(size), saved
            )
            trainer.resume(steps)
            self._trainers[size] = trainer
        trainer = self._trainers[size]

        def report(step: int, detail: str) -> None:
            problem.progress.advance(f"Size {size}", step, steps, detail)

        for stop in (steps // 2, steps):
            trainer.run_to(stop, report)
            if trainer.step == stop and str(stop) not in trainer.marks:
                terms = loss_terms(trainer.model, problem.seen, settings.seed)
                trainer.marks[str(stop)] = terms.objective(trainer.model.beta)
        if not problem.folder.path:
            self._weights[size, steps] = trainer.model.get_weights()
        return trainer

    def model(self, size: int, steps: int) -> VAE:
        """Return the model of a size as it was after `steps`, even if it has trained on since."""
        if (size, steps) not in self._weights:
            return self.trainer(size, steps).model
        model = self.untrained(size)
        model.set_weights(self._weights[size, steps])
        return model

    def release(self, size: int) -> None:
        """Free the memory of a model that won't be trained further."""
        if self._trainers.pop(size, None):
            gc.collect()  # A model is held by cycles, and its optimizer's state with it.
