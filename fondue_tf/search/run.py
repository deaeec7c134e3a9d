"""Runs a search, with one seed or as the median of several, and saves it in its run folder."""

import dataclasses
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf import backend, report
from fondue_tf.datasets import Dataset
from fondue_tf.datasets.inspection import inspection_of
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.dimension.registry import EstimatorLike, make_estimator
from fondue_tf.errors import ConfigError, RunError, RunWarning, check_integer, warn
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE, building, optimizers
from fondue_tf.prose import columns
from fondue_tf.records import SearchResult, files
from fondue_tf.records.configs import as_given
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import LENGTHS, Settings
from fondue_tf.runs import RunFolder
from fondue_tf.runs.legacy import folders as legacy
from fondue_tf.runs.saved_models import check_savable
from fondue_tf.search.methods import Method
from fondue_tf.search.model_factory import ModelFactory, ModelLike
from fondue_tf.search.problem import Problem, model_seed
from fondue_tf.training import train

# The data doesn't compress if it uses at least this many latents for each value of the input.
_INCOMPRESSIBLE = 0.9


@dataclass(frozen=True)
class Search:
    """The inputs of a search that aren't settings, and that a run folder can't store.

    Attributes:
        warnings: The warnings raised so far. The list grows as the search goes on.
    """

    dataset: Dataset
    estimate_on: Dataset | None
    model: ModelLike | None
    method: Method
    estimator: EstimatorLike | None
    groups: Any
    callbacks: Sequence[Any]
    progress: Progress
    warnings: Sequence[str]

    def problem(self, folder: RunFolder, settings: Settings) -> Problem:
        """Return the `Problem`, with the rows split and each `auto` setting resolved.

        A mistake in the settings is raised here, before a run folder is made.
        """
        splitter = Splitter.of(self.dataset, settings.seed, *settings.units(self.groups))
        # A user's model has fixed inputs, which may include the column of groups.
        if callable(self.model):
            splitter = splitter.of_inputs(self.dataset)
        models = ModelFactory(self.model, settings, splitter.split()[0], splitter.held_out_by)
        own = {
            k: v
            for k, v in optimizers.describe(models.example).to_dict().items()
            if k not in settings.given
        }
        own |= building.describe(models.example).to_dict() | {"rank": settings.model.rank}
        settings = _limit_sizes(settings.replace(**own), models.example)
        parts = splitter, models, make_estimator(self.estimator, settings), self.estimate_on
        problem = Problem(settings, folder, self.progress, *parts, self.callbacks)
        self.method.check(problem)
        return problem

    def run(self, problem: Problem, began: float) -> SearchResult:
        """Return the folder's result, finishing its work first if need be."""
        folder, settings = problem.folder, problem.settings
        inspection = inspection_of(problem.splitter, problem.models.schema)
        if not settings.search.seeds:
            device = backend.describe_device()
            self.progress.note(columns.opening(inspection, settings, folder.name, device))
        with folder.open(settings, inspection=inspection):
            if result := _finished(problem):
                self.progress.note(f"{folder.name} is finished already.")
            else:
                is_one = not settings.search.seeds
                result = self._one_seed(problem, began) if is_one else self._each_seed(problem)
                _save_model(folder, result.model)
                result = dataclasses.replace(result, warnings=tuple(self.warnings))
                folder.finish(dataclasses.replace(result, run_dir=folder.name))
            report.write_if_missing(folder.path)
        return dataclasses.replace(result, run_dir=folder.name)

    def train(self, problem: Problem, found: SearchResult) -> SearchResult:
        """Train the chosen model further in the subfolder `train`, and copy it to this folder."""
        folder, settings, seed = problem.folder, problem.settings, found.seed
        if found.status != "ok" or not found.latent_dim:
            self.progress.note("No model is trained, since the search has no answer to trust.")
            return found
        model = found.model
        if model is None or (folder.earlier and legacy.keeps_no_model(folder.earlier.config)):
            model, seed = problem.models.make(found.latent_dim, settings.seed), settings.seed
        own = {"learning_rate", "adam_epsilon"} if settings.general.optimizer else set()
        groups, times = settings.units(self.groups)
        with folder.open(settings):
            trained = train(
                model,
                self.dataset,
                preset=settings.general.preset,
                # Reuse the search's Adam settings, and the length only if the user gave one.
                training=as_given(
                    settings.training,
                    {"warm_up", *own, *{*LENGTHS} - (settings.given - {"max_steps"})},
                ),
                callbacks=self.callbacks,
                groups=groups,
                time=times,
                seed=seed,
                run_dir=folder.inside(files.TRAINED),
                progress=self.progress,
            )
            result = dataclasses.replace(found, trained=trained, model=trained.model)
            if trained.status != "ok":
                return dataclasses.replace(
                    result, model=None, status=trained.status, advice=trained.advice
                )
            if path := folder.inside(files.TRAINED):
                folder.save(files.MODEL, lambda copy: shutil.copyfile(path / files.MODEL, copy))
                folder.finish(result)
                report.write_if_missing(folder.path)
        return result

    def _one_seed(self, problem: Problem, began: float) -> SearchResult:
        result, settings = self.method.search(problem), problem.settings
        if result.model and not result.model.calibration:
            calibrate(result.model, problem.training, problem.held_out)
        if result.model and problem.folder.path and not result.columns:
            shown = examples(result.model, problem.held_out, problem.training, result.major_dim)
            problem.folder.add_evidence({f"{k}_{result.latent_dim}": v for k, v in shown.items()})
        return dataclasses.replace(
            result,
            method=settings.search.method,
            likelihood=settings.model.likelihood,
            held_out_by=problem.splitter.held_out_by,
            derived=problem.models.schema.rules,
            seed=settings.seed,
            seconds=result.seconds + time.perf_counter() - began,
            compresses=self._compresses(result),
            device=backend.describe_device(),
        )

    def _compresses(self, result: SearchResult) -> bool | None:
        in_use = result.informative_dim or result.latent_dim
        if result.status not in ("ok", "at_max_dim") or not in_use:
            return None
        values = math.prod(self.dataset.inputs.shape[1:])
        if in_use < _INCOMPRESSIBLE * values:
            return True
        warn(
            f"The data doesn't compress: {in_use} latents are in use for its {values} values, "
            "which are close to independent. A VAE can't make it much smaller."
        )
        return False

    def _each_seed(self, problem: Problem) -> SearchResult:
        settings, runs = problem.settings, []
        for seed in range(settings.seed, settings.seed + (settings.search.seeds or 0)):
            self.progress.note(f"Seed {seed}:")
            path, began = problem.folder.inside(files.seed_folder(seed)), time.perf_counter()
            folder = RunFolder(path, "search", self.dataset, Request())
            runs.append(
                self.run(self.problem(folder, settings.replace(seeds=None, seed=seed)), began)
            )
        return median_of(runs)


def _limit_sizes(settings: Settings, example: VAE) -> Settings:
    largest, widest = example.covariance.max_latents, max(settings.search.sizes or [1])
    usual = min(max(4 * math.prod(example.datum_shape), widest), largest)
    max_dim = settings.search.max_dim or usual
    check_integer("max_dim, with this covariance,", max_dim, high=largest)
    check_integer("Each of `sizes`, within `max_dim`,", widest, high=max_dim)
    return settings.replace(max_dim=max_dim)


def _finished(problem: Problem) -> SearchResult | None:
    """Return the folder's result with its model, or None if either has still to be made."""
    run = problem.folder.earlier
    if not (run and isinstance(result := run.result, SearchResult)):
        return None
    file, size = run.path / files.MODEL, result.latent_dim
    if (
        result.status != "ok"
        or not size
        or (legacy.keeps_no_model(run.config) and not result.trained)
    ):
        return result
    try:
        model = problem.models.load(file, size, model_seed(result.seed or 0, size))
    except RunError:
        warn(f"{file} is missing or damaged, so the model is made again.", RunWarning)
        return None
    return dataclasses.replace(result, model=model)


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
    """Return the run with the median answer, taking the larger of two middle answers.

    If any run has a status other than `ok` or `no_structure`, the first such run is returned
    instead. The range and the totals cover all the runs.
    """
    answers = sorted(run.latent_dim for run in runs if run.latent_dim is not None)
    # A seed that found no structure has answered 0, and the median decides.
    doubt = next((run for run in runs if run.status not in ("ok", "no_structure")), None)
    chosen = doubt or next(run for run in runs if run.latent_dim == answers[len(answers) // 2])
    ranges = np.array([run.latent_dim_range for run in runs if run.latent_dim_range], int)
    return dataclasses.replace(
        chosen,
        latent_dim_sd=float(np.std(answers, ddof=1)) if len(answers) > 1 else None,
        latent_dim_range=(int(ranges.min()), int(ranges.max())) if len(ranges) else None,
        advice=f"With seed {doubt.seed}: {doubt.advice}" if doubt else chosen.advice,
        models_trained=sum(run.models_trained for run in runs),
        train_steps=sum(run.train_steps for run in runs),
        seconds=sum(run.seconds for run in runs),
        runs=tuple(runs),
    )
