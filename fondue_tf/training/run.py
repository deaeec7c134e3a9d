"""Trains one model, into a run folder."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from fondue_tf import backend, report
from fondue_tf.datasets import load_data, preprocessing
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import ConfigError, RunError, RunWarning, collect_warnings, warn
from fondue_tf.evaluation import latents
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.losses import held_out_terms, warn_unless_bound
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE, building
from fondue_tf.models.defaults import defaults_for
from fondue_tf.models.linear_start import start_linear
from fondue_tf.models.loading import check_savable, load_weights
from fondue_tf.records import ModelConfig, TrainConfig, TrainResult, files
from fondue_tf.records.advice import remedy
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import LENGTHS, Settings
from fondue_tf.runs import RunDir, RunFolder, set_up
from fondue_tf.training import early_stopping
from fondue_tf.training.callbacks import Callbacks
from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Observer, Trainer

_KL_ROWS = 2_000


def train(
    model: VAE | ModelConfig,
    data: Any,
    *,
    preset: str | None = None,
    training: TrainConfig | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    seed: int | None = None,
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> TrainResult:
    """Fit the preprocessing, train a model with Adam, and measure its loss on held-out rows.

    With no steps or epochs, training stops when the loss on some rows of the training part no
    longer falls, and the best weights are kept.

    Args:
        model: A `VAE`, which is trained in place, or the `ModelConfig` of one to make. A preset
            doesn't change a `VAE`'s networks.
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        preset: `fondue_paper`, `rp_paper` or None. `training` overrides it.
        training: The length of the training, and Adam's settings.
        callbacks: Keras callbacks. They see each batch, and `val_loss` after each epoch.
        seed: Fixes the held-out rows and the order of the batches. By default 0.
        run_dir: Where to save checkpoints, the model and the result. A run that was cut off goes
            on. A finished one is loaded into `model`, and goes on if it is given more steps.
        progress: Told how the work is going.
    """
    began, progress = time.perf_counter(), progress or Progress()
    request = Request(preset=preset, seed=seed) | Request.of("training", training, TrainConfig)
    request |= _model_request(model)
    with collect_warnings() as warnings:
        fitted = model.preprocessing if isinstance(model, VAE) else None
        dataset = fitted.load(data) if fitted else load_data(data, progress=progress)
        dataset, folder, settings = set_up(
            "train", dataset, request, run_dir, defaults_for(dataset, request)
        )
        (part, held_out), is_new = dataset.split(settings.seed), False
        if not isinstance(model, VAE):
            fitted = building.fit_preprocessing(settings.model, part)
            model, is_new = building.build(settings.model, fitted, settings.seed), True
            settings = settings.replace(**_model_request(model).to_dict())
        if folder.path:
            check_savable(model)
        check_datum_shape(dataset.input_shape, model.datum_shape)
        if fitted is None:
            model.adapt(fitted := preprocessing.fit(part, model.likelihood.unit_interval))
        reading = f"Read {dataset.describe()}; {fitted.describe()}."
        progress.note(f"{reading} Running on {backend.describe_device()}.")
        warn_unless_bound(model)
        run = _Training(model, is_new, (part, held_out), settings, folder)
        with folder.open(settings, LENGTHS, reading):
            if result := run.resume():
                progress.note(f"{folder.name} is finished already.")
            else:
                best_step = run.train(callbacks, progress)
                result = run.finish(best_step, time.perf_counter() - began, warnings)
            report.write_if_missing(folder.path)
    return dataclasses.replace(result, run_dir=folder.name, model=model)


class _Training:
    """One call of `train`."""

    def __init__(
        self,
        model: VAE,
        is_new: bool,
        split: tuple[Part, Part],
        settings: Settings,
        folder: RunFolder,
    ) -> None:
        (part, self._held_out), self._settings, self._folder = split, settings, folder
        length, seed = settings.training.length(len(part.rows)), settings.seed
        self._steps = length or settings.training.max_steps or 0
        part, validation = (part, None) if length else early_stopping.split_validation(part, seed)
        self._part, self._validation = part, validation
        if is_new:
            start_linear(model, part)
        self._feed = Feed(part, model.preprocessing, hides=True)
        self._trainer = trainer = Trainer(
            model,
            self._feed,
            settings.training,
            seed,
            folder.checkpoints("model"),
            None if length else early_stopping.AVERAGE_DECAY,
        )
        self._stopping = validation and early_stopping.EarlyStopping(
            trainer, Feed(validation, model.preprocessing), seed
        )
        self._finished: TrainResult | None = None

    def resume(self) -> TrainResult | None:
        """Load the folder's latest state, and return its result if no step is left to do."""
        earlier, trainer = self._folder.earlier, self._trainer
        if earlier is None:
            return None
        result = earlier.result if isinstance(earlier.result, TrainResult) else None
        if result and result.status != "ok":
            return result
        saved = earlier.path / files.MODEL
        try:
            if result or saved.exists():
                load_weights(trainer.model, saved)
                trainer.loop.load(fresh=True)
                trainer.curve = earlier.evidence().get("curve", np.empty(0)).tolist()
        except RunError:
            warn(f"{saved} is missing or damaged, so the model is trained again.", RunWarning)
            trainer.loop.store()
            result = None
        if trainer.step > self._steps:
            raise RunError(
                f"{earlier.path} holds a run of {trainer.step:,} steps, and steps is now "
                f"{self._steps:,}. A run can only be made longer; give another --run_dir for a "
                "shorter one."
            )
        if result and self._settings.training == earlier.settings.training:
            return result
        # A finished run stays whole until its extension has finished too.
        self._finished = result
        if result is None:
            self._folder.reopen(self._settings)
        trainer.resume(self._steps)
        return None

    def train(self, callbacks: Sequence[Any], progress: Progress) -> int | None:
        """Do the steps that are left. With early stopping, return the step whose weights stay."""
        trainer, steps, stopping = self._trainer, self._steps, self._stopping
        self._feed.store_projections(trainer.model)
        observers: list[Observer] = [stopping] if stopping else []
        if callbacks:
            observers.append(Callbacks(callbacks, trainer, steps, self._held_out))
        task = f"Size {trainer.model.latent_dim}"
        if not (stopping and stopping.has_stopped):
            trainer.run_to(steps, lambda n, text: progress.advance(task, n, steps, text), observers)
        return stopping.restore_best() if stopping and not trainer.diverged else None

    def finish(self, best_step: int | None, seconds: float, warnings: list[str]) -> TrainResult:
        """Measure the model, and save it with its evidence."""
        trainer, folder, model = self._trainer, self._folder, self._trainer.model
        seed, evidence = self._settings.seed, {"curve": np.array(trainer.curve)}
        terms = None if trainer.diverged else held_out_terms(model, self._held_out, seed)
        if terms and not math.isfinite(terms.loss):  # The last step ruined the weights.
            terms = None
        if terms:
            calibrate(model, self._part, self._calibrating())
        if terms and folder.path:
            evidence |= examples(model, self._held_out)
            if model.covariance.is_bound:
                shown = self._held_out.sample(_KL_ROWS, seed)
                mean, variance, _ = latents.represent(model, shown, seed, aligned=True)
                evidence["latent_kl"] = latent_statistics.latent_kl(mean, variance)
        result = TrainResult(
            status="ok" if terms else "diverged",
            train_steps=trainer.step,
            latent_dim=model.latent_dim,
            loss=terms.loss if terms else None,
            reconstruction=terms.reconstruction if terms else None,
            kl=terms.kl if terms else None,
            seconds=trainer.earlier_seconds + seconds,
            run_dir=folder.name,
            advice=None if terms else remedy("diverged", self._settings).text,
            warnings=tuple(warnings),
            is_bound=model.covariance.is_bound,
            curve=tuple(map(tuple, trainer.curve)),
            best_step=best_step,
            device=backend.describe_device(),
        )
        if self._finished and not terms:  # The shorter run is worth more than its ruin.
            folder.drop_checkpoints()
            return result
        folder.check_data()
        if self._finished:
            folder.reopen(self._settings)
        folder.add_evidence(evidence)
        if terms:
            folder.save(files.MODEL, model.save)
        folder.finish(result)
        return result

    def _calibrating(self) -> Part:
        """Return every row that wasn't trained on, where they are rows of one dataset."""
        held_out, validation = self._held_out, self._validation
        if validation is None or validation.data is not held_out.data:
            return held_out
        return Part(held_out.data, np.union1d(held_out.rows, validation.rows))


def _model_request(model: VAE | ModelConfig) -> Request:
    if isinstance(model, ModelConfig):
        return Request(**model.given())
    if not isinstance(model, VAE):
        raise ConfigError(f"model must be a VAE or a ModelConfig; got {model!r}.")
    sizes = Request(latent_dim=model.latent_dim, parameters=model.count_params())
    return building.describe(model) | sizes | Request(model_seed=model.seed)
