"""Trains one model, into a run folder."""

import dataclasses
import math
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import keras
import numpy as np

from fondue_tf import backend, preprocessing, report
from fondue_tf.data.dataset import Part
from fondue_tf.datasets import Dataset, load_data, load_for
from fondue_tf.datasets.inspection import inspection_of
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import ConfigError, RunError, RunWarning, collect_warnings, warn
from fondue_tf.evaluation import latents, losses
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE, building, inference, optimizers
from fondue_tf.prose import columns
from fondue_tf.prose.advice import FAIR_CHANCE, advice
from fondue_tf.records import ModelConfig, TrainConfig, TrainResult, files
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import LENGTHS, Settings
from fondue_tf.runs import RunDir, RunFolder, set_up
from fondue_tf.runs.saved_models import check_savable, load_weights
from fondue_tf.training import callbacks as hooks
from fondue_tf.training.early_stopping import EarlyStopping
from fondue_tf.training.feeding import Feed
from fondue_tf.training.schemas import fit_schema
from fondue_tf.training.trainer import Trainer

# The rows from which the baseline and each latent's KL are estimated: enough for a mean.
_ROWS = 2_000


def train(
    model: VAE | ModelConfig,
    data: Any,
    *,
    preset: str | None = None,
    training: TrainConfig | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    groups: Any = None,
    time: str | None = None,
    seed: int | None = None,
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> TrainResult:
    """Fit the preprocessing, train a model, and measure its loss on held-out rows.

    With no steps or epochs, training stops when the loss on some rows of the training part no
    longer falls, and the best weights are kept.

    Args:
        model: A `VAE`, which is trained in place, or the `ModelConfig` of one to make. A preset
            doesn't change a `VAE`'s networks, and a compiled `VAE` keeps its optimizer.
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        preset: `fondue_paper`, `rp_paper` or None. `training` overrides it.
        training: The length of the training, and Adam's settings.
        callbacks: Keras callbacks. They see each batch, and `val_loss` after each epoch.
        groups: A column's name, or a value for each row. Rows that share a value are held out
            together. By default groups are detected; `none` turns that off.
        time: A column's name, or `rows` for the order of the rows. Whole stretches of time are held
            out. By default an order in time is detected; `none` turns that off.
        seed: Fixes the held-out rows and the order of the batches. By default 0.
        run_dir: Where to save checkpoints, the model and the result. An interrupted run resumes. A
            finished run is loaded into `model`, and trains further if it is given more steps.
        progress: Receives reports of progress.
    """
    began, progress = perf_counter(), progress or Progress()
    request = Request(preset=preset, time=time, seed=seed) | _model_request(model)
    request |= Request.of("training", training, TrainConfig) | Request.of_groups(groups)
    hooks.check(callbacks)
    with collect_warnings() as warnings:
        own = model if isinstance(model, VAE) else None
        if own and own.preprocessing and not isinstance(data, Dataset):
            dataset = load_for(own.preprocessing, data, allow_shift=True, progress=progress)
        else:
            dataset = load_data(data, progress=progress)
        defaults = building.defaults(dataset, request)
        defaults |= optimizers.describe(own) if own else Request()
        dataset, folder, settings = set_up("train", dataset, request, run_dir, defaults)
        splitter = Splitter.of(dataset, settings.seed, *settings.units(groups))
        if own:  # The user's model has fixed inputs, which may include the column of groups.
            model, aligned = own, load_for(own.preprocessing, dataset, allow_shift=True)
            inference.rows(own, aligned.whole())  # raises if the data's shape isn't the model's
            splitter = splitter.of_inputs(aligned)
        else:
            schema = fit_schema(settings.model, splitter.split()[0], splitter.held_out_by)
            model = building.build(settings.model, schema, settings.seed)
            settings = settings.replace(**_model_request(model).to_dict())
        if folder.path:
            check_savable(model)
        if not model.preprocessing:
            rows = splitter.split()[0].once()
            model.adapt(preprocessing.fit(rows, model.likelihood.unit_interval))
        inspection = inspection_of(splitter, model.preprocessing)
        progress.note(columns.opening(inspection, settings, folder.name, backend.describe_device()))
        losses.warn_unless_bound(model)
        run = _Training(model, not own, splitter, settings, folder)
        with folder.open(settings, LENGTHS, inspection):
            if result := run.resume():
                progress.note(f"{folder.name} is finished already.")
            else:
                best_step = run.train(callbacks, progress)
                result = run.finish(best_step, perf_counter() - began, warnings)
            report.write_if_missing(folder.path)
    return dataclasses.replace(result, run_dir=folder.name, model=model)


class _Training:
    """One call of `train`."""

    def __init__(
        self, model: VAE, is_new: bool, splitter: Splitter, settings: Settings, folder: RunFolder
    ) -> None:
        (part, self._held_out), self._settings, self._folder = splitter.split(), settings, folder
        length, schema = settings.training.length(len(part.rows)), model.preprocessing
        self._steps, self._splitter = length or settings.training.max_steps or 0, splitter
        self._part, validation = (part, None) if length else splitter.split_validation()
        if is_new:
            model.start(self._part)
        feed = Feed(self._part, schema, hides=True, shares=folder.path is not None)
        saved = folder.checkpoints("model")
        self._trainer = Trainer(model, feed, settings, settings.seed, saved, averages=not length)
        self._stopping = validation and EarlyStopping(self._trainer, Feed(validation, schema))
        self._validation = validation
        self._finished: TrainResult | None = None

    def resume(self) -> TrainResult | None:
        """Load the folder's latest state, and return its result if no step is left to do."""
        earlier, trainer = self._folder.earlier, self._trainer
        if earlier is None:
            return None
        result = earlier.result if isinstance(earlier.result, TrainResult) else None
        if result and result.status == "diverged":
            return result
        saved = earlier.path / files.MODEL
        try:
            if result or saved.exists():
                load_weights(trainer.model, saved)
                trainer.loop.load(fresh=True)
                trainer.step = result.train_steps if result else trainer.loop.updates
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
        # When a finished run is extended, its files are kept until the extension has finished too.
        self._finished = result
        if result is None:
            self._folder.reopen(self._settings)
        trainer.resume(self._steps)
        return None

    def train(self, callbacks: Sequence[Any], progress: Progress) -> int | None:
        """Do the remaining steps. With early stopping, return the step whose weights are kept."""
        trainer, steps, stopping = self._trainer, self._steps, self._stopping
        trainer.feed.store_projections(trainer.model)
        trainer.observers, task = [stopping] if stopping else [], f"Size {trainer.model.latent_dim}"
        with hooks.watching(callbacks, trainer, steps, self._held_out, may_stop=True):
            if not (stopping and stopping.has_stopped):
                trainer.run(steps, lambda step, text: progress.advance(task, step, steps, text))
        trainer.loop.store()
        return stopping.restore_best() if stopping and not trainer.diverged else None

    def finish(self, best_step: int | None, seconds: float, warnings: list[str]) -> TrainResult:
        """Measure the model, and save it with its evidence."""
        trainer, folder, model = self._trainer, self._folder, self._trainer.model
        seed, evidence = self._settings.seed, {"curve": np.array(trainer.curve)}
        terms = None if trainer.diverged else losses.held_out_terms(model, self._held_out, seed)
        if terms and not math.isfinite(terms.loss):  # The last step ruined the weights.
            terms = None
        if terms:
            calibrate(model, self._part, self._calibrating())
        if terms and folder.path:
            evidence |= examples(model, self._held_out, self._part)
            if model.covariance.is_bound:
                shown = self._held_out.sample(_ROWS, seed)
                mean, variance, _ = latents.represent(model, shown, seed, aligned=True)
                evidence["latent_kl"] = latent_statistics.latent_kl(mean, variance)
        status, cause = self._verdict(terms) if terms else ("diverged", "")
        result = TrainResult(
            status=status,
            train_steps=trainer.step,
            latent_dim=model.latent_dim,
            loss=terms.loss if terms else None,
            reconstruction=terms.reconstruction if terms else None,
            kl=terms.kl if terms else None,
            seconds=trainer.earlier_seconds + seconds,
            run_dir=folder.name,
            advice=advice(status, cause, self._settings),
            warnings=tuple(warnings),
            is_bound=model.covariance.is_bound,
            curve=tuple(map(tuple, trainer.curve)),
            best_step=best_step,
            likelihood=self._settings.model.likelihood,
            held_out_by=self._splitter.held_out_by,
            derived=model.preprocessing.rules,
            device=backend.describe_device(),
        )
        # The extension diverged, so keep the finished shorter run.
        if self._finished and not terms:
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

    def _verdict(self, terms: losses.LossTerms) -> tuple[str, str]:
        """Return `ok` if the model beats always guessing the mean, or else a status and a cause."""
        model, steps, seed = self._trainer.model, self._trainer.step, self._settings.seed
        guess = losses.baseline_loss(model, self._part.sample(_ROWS, seed), self._held_out)
        if (loss := terms.objective(min(model.beta, 1))) < guess:
            return "ok", ""
        cause = f"The model is no better than guessing the mean: {loss:.2f} against {guess:.2f}."
        is_early = steps * self._settings.training.learning_rate < FAIR_CHANCE
        mistake = losses.why_no_better(model)
        return "undertrained" if is_early and not mistake else "collapsed", f"{cause} {mistake}"

    def _calibrating(self) -> Part:
        """Return the rows on which outlier scores are calibrated.

        These are the held-out rows, which had no part in early stopping. If they are few, the
        validation rows are added.
        """
        held_out, validation = self._held_out, self._validation
        if validation is None or self._splitter.reserves_test:
            return held_out
        return Part(held_out.data, np.union1d(held_out.rows, validation.rows))


def _model_request(model: VAE | ModelConfig) -> Request:
    if isinstance(model, ModelConfig):
        return Request(**model.given())
    if not isinstance(model, VAE):
        raise ConfigError(f"model must be a VAE or a ModelConfig; got {model!r}.")
    sizes = Request(latent_dim=model.latent_dim, parameters=model.count_params())
    return building.describe(model) | sizes | Request(model_seed=model.seed)
