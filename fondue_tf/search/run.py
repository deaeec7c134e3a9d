"""Runs a search into its folder: one seed's, or the median of several."""

import dataclasses
import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fondue_tf import backend, report
from fondue_tf.datasets import Dataset
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.dimension.registry import Estimate, EstimatorLike, make_estimator
from fondue_tf.errors import ConfigError, RunError, RunWarning, warn
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE
from fondue_tf.models.loading import check_savable
from fondue_tf.records import SearchResult, files
from fondue_tf.records.configs import as_given
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import Settings
from fondue_tf.runs import RunFolder
from fondue_tf.search.methods import Method
from fondue_tf.search.model_factory import ModelFactory
from fondue_tf.search.noise import warn_if_noise_counts
from fondue_tf.search.problem import LOSS_ROWS, Problem, measure_dimension, model_seed
from fondue_tf.training import train

_INCOMPRESSIBLE = 0.9  # latents in use, for each value of the input


@dataclass(frozen=True)
class Search:
    """What a search needs besides its settings, which a folder can't store.

    Attributes:
        warnings: Those raised so far. The list grows as the search goes on.
    """

    dataset: Dataset
    estimate_on: Dataset | None
    factory: ModelFactory
    method: Method
    estimator: EstimatorLike | None
    progress: Progress
    warnings: Sequence[str]

    def run(self, folder: RunFolder, settings: Settings, began: float) -> SearchResult:
        """Return the folder's result, finishing its work first if need be."""
        # These come first, so that bad data or a bad estimator leaves no folder.
        estimate = make_estimator(self.estimator, settings)
        split = self.dataset.split(settings.seed)
        fitted = self.factory.fit_preprocessing(split[0])
        reading = f"Read {self.dataset.describe()}; {fitted.describe()}."
        if not settings.search.seeds:
            self.progress.note(f"{reading} Running on {backend.describe_device()}.")
        if self.method.uses_gap:
            warn_if_noise_counts(split[0], fitted, settings)
        with folder.open(settings, reading=reading):
            if result := self._finished(folder, fitted):
                self.progress.note(f"{folder.name} is finished already.")
            else:
                if settings.search.seeds:
                    result = self._each_seed(folder, settings)
                else:
                    problem = self._problem(folder, settings, split, fitted, estimate)
                    result = self._one_seed(problem, began)
                _save_model(folder, result.model)
                result = dataclasses.replace(result, warnings=tuple(self.warnings))
                folder.finish(dataclasses.replace(result, run_dir=folder.name))
            report.write_if_missing(folder.path)
        return dataclasses.replace(result, run_dir=folder.name)

    def _finished(self, folder: RunFolder, fitted: Preprocessing) -> SearchResult | None:
        """Return the folder's result with its model, or None if either has still to be made."""
        result = folder.earlier.result if folder.earlier else None
        if not (folder.path and isinstance(result, SearchResult)):
            return None
        file, size = folder.path / files.MODEL, result.latent_dim
        if result.status != "ok" or not size or (folder.version == 1 and not result.trained):
            return result
        seed = model_seed(result.seed or 0, size)
        try:
            return dataclasses.replace(result, model=self.factory.load(file, size, seed, fitted))
        except RunError:
            warn(f"{file} is missing or damaged, so the model is made again.", RunWarning)
            return None

    def _problem(
        self,
        folder: RunFolder,
        settings: Settings,
        split: tuple[Part, Part],
        fitted: Preprocessing,
        estimate: Callable[[np.ndarray], Estimate],
    ) -> Problem:
        (training, held_out), seed = split, settings.seed
        source = fitted.load(self.estimate_on).whole() if self.estimate_on else training
        sample = source.sample(settings.general.max_samples, seed)
        dimension = measure_dimension(sample, fitted, estimate, settings, self.method.uses_gap)
        return Problem(
            settings=settings,
            folder=folder,
            progress=self.progress,
            preprocessing=fitted,
            make_model=functools.partial(self.factory.make, fitted=fitted),
            estimate=estimate,
            training=training,
            probed=dimension.rows,
            seen=(training if self.estimate_on else sample).sample(LOSS_ROWS, seed),
            held_out=held_out.sample(LOSS_ROWS, seed),
            data_dimension=dimension.value,
        )

    def _one_seed(self, problem: Problem, began: float) -> SearchResult:
        result = self.method.search(problem)
        if result.model and not result.model.calibration:
            calibrate(result.model, problem.training, problem.held_out)
        return dataclasses.replace(
            result,
            method=problem.settings.search.method,
            seed=problem.settings.seed,
            seconds=result.seconds + time.perf_counter() - began,
            compresses=self._compresses(result),
            device=backend.describe_device(),
        )

    def _compresses(self, result: SearchResult) -> bool | None:
        if result.status not in ("ok", "at_max_dim") or not result.informative_dim:
            return None
        values = math.prod(self.dataset.inputs.shape[1:])
        if result.informative_dim < _INCOMPRESSIBLE * values:
            return True
        warn(
            f"The data doesn't compress: {result.informative_dim} latents are in use for its "
            f"{values} values, which are close to independent. A VAE can't make it much smaller."
        )
        return False

    def _each_seed(self, folder: RunFolder, settings: Settings) -> SearchResult:
        runs = []
        for seed in range(settings.seed, settings.seed + (settings.search.seeds or 0)):
            self.progress.note(f"Seed {seed}:")
            path = folder.inside(files.seed_folder(seed))
            own = RunFolder(path, "search", self.dataset, Request())
            runs.append(self.run(own, settings.replace(seeds=None, seed=seed), time.perf_counter()))
        result = median_of(runs)
        return dataclasses.replace(result, model=self._median_model(result, settings))

    def _median_model(self, result: SearchResult, settings: Settings) -> VAE | None:
        """Return the model of the seed that is quoted, or a new one if no seed gave the median."""
        quoted, size, factory = result.model, result.latent_dim, self.factory
        if result.status != "ok" or not size:
            return None
        if quoted and quoted.latent_dim == size:
            return quoted
        model = factory.make(size, settings.seed) if factory.function else factory.config(size)
        training = as_given(settings.training)
        return train(model, self.dataset, training=training, seed=result.seed).model


def _save_model(folder: RunFolder, model: VAE | None) -> None:
    if model is None or not folder.path:
        return
    try:
        check_savable(model)
    except ConfigError as error:
        warn(str(error), RunWarning)
    else:
        folder.check_data()
        folder.save(files.MODEL, model.save)


def median_of(runs: Sequence[SearchResult]) -> SearchResult:
    """Combine the results of several seeds. A half rounds up, and any seed's doubt counts."""
    answers = [run.latent_dim for run in runs if run.latent_dim is not None]
    in_use = [run.informative_dim for run in runs if run.informative_dim is not None]
    median = math.ceil(statistics.median(answers)) if answers else None
    wide_enough = (run for run in runs if (run.latent_dim or 0) >= (median or 0))
    typical = min(wide_enough, key=lambda run: run.latent_dim or 0)
    # A seed that found no structure has answered 0, and the median decides.
    doubt = next((run for run in runs if run.status not in ("ok", "no_structure")), None)
    ranges = np.array([run.latent_dim_range for run in runs if run.latent_dim_range], int)
    majors = [run.major_dim for run in runs if run.major_dim is not None]
    return dataclasses.replace(
        doubt or typical,
        latent_dim=median,
        latent_dim_sd=float(np.std(answers, ddof=1)) if len(answers) > 1 else None,
        informative_dim=math.ceil(statistics.median(in_use)) if in_use else None,
        latent_dim_range=(int(ranges.min()), int(ranges.max())) if len(ranges) else None,
        major_dim=math.ceil(statistics.median(majors)) if majors else None,
        advice=f"With seed {doubt.seed}: {doubt.advice}" if doubt else typical.advice,
        models_trained=sum(run.models_trained for run in runs),
        train_steps=sum(run.train_steps for run in runs),
        seconds=sum(run.seconds for run in runs),
        runs=tuple(runs),
    )
