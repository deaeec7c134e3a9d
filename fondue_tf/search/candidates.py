"""The models that a search trains, one for each latent size."""

import dataclasses
import functools
import gc
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.dimension import usage
from fondue_tf.dimension.registry import Estimate
from fondue_tf.evaluation import latents
from fondue_tf.evaluation.losses import loss_terms
from fondue_tf.models import VAE
from fondue_tf.records import Trial
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import derive_seed
from fondue_tf.runs import RunFolder
from fondue_tf.search import probing
from fondue_tf.training import fitting
from fondue_tf.training.batches import Schedule


@dataclass(frozen=True)
class Candidates:
    """What every trial of a search shares.

    Attributes:
        make_model: From a latent size and a seed to an untrained model.
        probed: The distinct training rows whose representations are compared.
    """

    make_model: Callable[[int, int], VAE]
    preprocessing: Preprocessing
    training: Part
    probed: Part
    held_out: Part
    settings: Mapping[str, Any]
    estimate: Callable[[np.ndarray], Estimate]
    max_gap: float
    folder: RunFolder
    progress: Progress

    def examine(self, size: int) -> Trial:
        """The trial of a size: from the run folder if it is there, or else from a new model."""
        finished = self.folder.earlier.trials if self.folder.earlier else ()
        trial = next((trial for trial in finished if trial.latent_dim == size), None)
        if trial is None:
            trial = self._train(size)
            self.folder.add_trial(trial)
            gc.collect()  # A model is held by cycles, and its optimizer's state with it.
        self.progress.trial(trial)
        return trial

    def _train(self, size: int) -> Trial:
        began = time.perf_counter()
        # Seeded by its size alone, so neither the order of trials nor a restart changes a model.
        seed = derive_seed(self.settings["seed"], "candidate", size)
        model = self.make_model(size, seed)
        model.preprocessing = self.preprocessing
        fitting.prepare(model, self.settings)
        schedule = Schedule(self.training.rows, self.settings, seed)
        report = functools.partial(self.progress.advance, f"Size {size}")
        monitor = fitting.fit(model, self.training, schedule, report)
        self.folder.add_evidence({f"curve_{size}": np.array(monitor.curve)})

        loss = math.nan if monitor.diverged else loss_terms(model, self.held_out, seed).loss
        trial = probing.diverged(size, began)
        if math.isfinite(loss):
            mean, variance, sampled = latents.represent(model, self.probed, seed, aligned=True)
            trial = probing.judge(size, mean, sampled, self.estimate, self.max_gap, began)
        if trial.gap is not None:
            kl = usage.latent_kl(mean, variance)
            trial = dataclasses.replace(
                trial,
                informative_dim=usage.informative_dim(kl),
                loss=loss,
                latent_kl=tuple(kl.tolist()),
            )
        return dataclasses.replace(trial, train_steps=monitor.step)
