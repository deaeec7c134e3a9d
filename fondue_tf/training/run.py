"""Training one model, into a run folder."""

import dataclasses
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from fondue_tf import backend, report
from fondue_tf.datasets import preprocessing
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import ConfigError, RunError, collect_warnings
from fondue_tf.evaluation import latents
from fondue_tf.evaluation.exhibits import exhibits
from fondue_tf.evaluation.losses import held_out_terms, warn_unless_bound
from fondue_tf.models import VAE, building
from fondue_tf.models.loading import load_weights
from fondue_tf.records import ModelConfig, TrainConfig, TrainResult, files
from fondue_tf.records.progress import Progress
from fondue_tf.records.results import DIVERGED_ADVICE
from fondue_tf.records.settings import default, given, training_settings
from fondue_tf.runs import RunDir, RunFolder, set_up
from fondue_tf.training import batches
from fondue_tf.training.trainer import Trainer

_KL_ROWS = 2_000


def train(
    model: VAE | ModelConfig,
    data: Any,
    *,
    preset: str | None = None,
    training: TrainConfig | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    seed: int = default(0),
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> TrainResult:
    """Fit the preprocessing, train a model with Adam, and measure its loss on held-out rows.

    Args:
        model: A `VAE`, which is trained in place, or the `ModelConfig` of one to make. A preset
            doesn't change a `VAE`'s networks.
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        preset: `fondue_paper`, `rp_paper` or None. `training` overrides it.
        training: The length of the training, and Adam's settings.
        callbacks: Keras callbacks. They see each batch, and `val_loss` after each epoch.
        seed: Fixes the held-out rows and the order of the batches.
        run_dir: Where to save checkpoints, the model and the result. A run that was cut off goes
            on. A finished one is loaded into `model`, and goes on if it is given more steps.
        progress: Told how the work is going.
    """
    began, progress = time.perf_counter(), progress or Progress()
    asked = given(preset=preset, seed=seed) | training_settings(training) | _model_settings(model)
    with collect_warnings() as warnings:
        if isinstance(model, VAE) and model.preprocessing:  # It has been trained before.
            data = model.preprocessing.load(data)
        dataset, folder, settings = set_up("train", data, asked, run_dir, progress)
        shape = dataset.input_shape
        if not isinstance(model, VAE):
            model = building.build(settings, shape, settings["latent_dim"], settings["seed"])
            settings |= _model_settings(model)
        if folder.path:
            _check_savable(model)
        check_datum_shape(shape, model.datum_shape)
        part, held_out = dataset.split(settings["seed"])
        if (fitted := model.preprocessing) is None:
            fitted = preprocessing.fit(part, model.likelihood.unit_interval)
            model.suit(fitted)
        reading = f"Read {dataset.describe()}; {fitted.describe()}."
        progress.note(reading)
        warn_unless_bound(model)
        trainer = Trainer(model, part, settings, settings["seed"], folder.checkpoints("model"))
        steps, task = batches.length(settings, len(part.rows)), f"Size {model.latent_dim}"

        with folder.open(settings, backend.describe_device(), ("steps", "epochs"), reading):
            if result := _take_up(folder, trainer, settings, part):
                progress.note(f"{folder.name} is finished already.")
            else:
                trainer.run_to(
                    steps,
                    lambda n, text: progress.advance(task, n, steps, text),
                    callbacks,
                    held_out,
                )
                result = _conclude(trainer, held_out, folder, settings["seed"], began)
                result = dataclasses.replace(result, warnings=tuple(warnings))
                folder.finish(result)
            report.write_if_missing(folder.path)
    return dataclasses.replace(result, run_dir=folder.name, model=model)


def _conclude(
    trainer: Trainer, held_out: Part, folder: RunFolder, seed: int, began: float
) -> TrainResult:
    """Measure the model, and save it with its evidence."""
    model, evidence = trainer.model, {"curve": np.array(trainer.curve)}
    terms = None if trainer.diverged else held_out_terms(model, held_out, seed)
    if terms and not math.isfinite(terms.loss):  # The last step ruined the weights.
        terms = None
    if terms and folder.path:
        evidence |= exhibits(model, held_out)
        if model.covariance.is_bound:
            shown = latents.represent(model, held_out.sample(_KL_ROWS, seed), seed, aligned=True)
            evidence["latent_kl"] = latent_statistics.latent_kl(shown.mean, shown.variance)
    folder.add_evidence(evidence)
    if terms:
        folder.save(files.MODEL, model.save)
    return TrainResult(
        status="ok" if terms else "diverged",
        train_steps=trainer.step,
        latent_dim=model.latent_dim,
        loss=terms.loss if terms else None,
        reconstruction=terms.reconstruction if terms else None,
        kl=terms.kl if terms else None,
        seconds=trainer.earlier_seconds + time.perf_counter() - began,
        run_dir=folder.name,
        advice=None if terms else DIVERGED_ADVICE,
        is_bound=model.covariance.is_bound,
        curve=tuple(map(tuple, trainer.curve)),
    )


def _model_settings(model: VAE | ModelConfig) -> dict[str, Any]:
    if isinstance(model, ModelConfig):
        return model.given()
    if not isinstance(model, VAE):
        raise ConfigError(f"model must be a VAE or a ModelConfig; got {model!r}.")
    sizes = {"latent_dim": model.latent_dim, "parameters": model.count_params()}
    return building.describe(model) | sizes | {"model_seed": model.seed}


def _check_savable(model: VAE) -> None:
    """Learn now, and not after the training, that Keras can't save one of the user's layers."""
    try:
        model.get_config()
    except (NotImplementedError, TypeError) as error:
        raise ConfigError(
            f"The model can't be saved in a run folder. Give your layers a get_config. ({error})"
        ) from error


def _take_up(
    folder: RunFolder, trainer: Trainer, settings: Mapping[str, Any], part: Part
) -> TrainResult | None:
    """Load the folder's latest state, and return its result if no step is left to do."""
    if folder.earlier is None:
        return None
    before, now = (batches.length(each, len(part.rows)) for each in (folder.settings, settings))
    if now < before:
        raise RunError(
            f"{folder.name} holds a run of {before:,} steps, and steps is now {now:,}. A run can "
            "only be made longer; give another --run_dir for a shorter one."
        )
    if (saved := folder.earlier.path / files.MODEL).exists():
        load_weights(trainer.model, saved)
        trainer.curve = folder.earlier.evidence().get("curve", np.empty(0)).tolist()
    result = folder.earlier.result
    if isinstance(result, TrainResult) and (now == before or result.status != "ok"):
        return result
    folder.reopen(settings, backend.describe_device())
    trainer.resume(now)
    return None
