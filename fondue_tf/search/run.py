"""A search into its folder: one seed's, or the median of several."""

import dataclasses
import functools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf import backend, report
from fondue_tf.datasets import Dataset, preprocessing
from fondue_tf.dimension.registry import EstimatorLike, make_estimator
from fondue_tf.errors import warn
from fondue_tf.models import VAE
from fondue_tf.records import SearchResult, files
from fondue_tf.records.progress import Progress
from fondue_tf.runs import RunFolder
from fondue_tf.search import budget, probing
from fondue_tf.search.candidates import Candidates
from fondue_tf.search.methods import METHODS
from fondue_tf.search.problem import Problem
from fondue_tf.training import batches

_INCOMPRESSIBLE = 0.9  # latents in use, for each value of the input


@dataclass(frozen=True)
class Search:
    """What a search needs besides its settings, which a folder can't store.

    Attributes:
        unit_interval: Whether the likelihood needs values in [0, 1].
        warnings: Those raised so far. The list grows as the search goes on.
    """

    dataset: Dataset
    estimate_on: Dataset | None
    make_model: Callable[[int, int], VAE]
    unit_interval: bool
    estimator: EstimatorLike
    progress: Progress
    warnings: Sequence[str]

    def run(self, folder: RunFolder, settings: Mapping[str, Any], began: float) -> SearchResult:
        """Return the folder's result, finishing its work first if need be."""
        # These come first, so that bad data or a bad estimator leaves no folder.
        estimate = make_estimator(self.estimator, settings)
        split = self.dataset.split(settings["seed"])
        fitted = preprocessing.fit(split[0], self.unit_interval)
        reading = f"Read {self.dataset.describe()}; {fitted.describe()}."
        if "seeds" not in settings:
            self.progress.note(reading)
        with folder.open(settings, backend.describe_device(), reading=reading):
            if folder.earlier and isinstance(folder.earlier.result, SearchResult):
                self.progress.note(f"{folder.name} is finished already.")
                report.write_if_missing(folder.path)
                return dataclasses.replace(folder.earlier.result, run_dir=folder.name)
            if "seeds" in settings:
                found = self._each_seed(folder, settings)
            else:
                problem = Problem.pose(split, self.estimate_on, fitted, estimate, settings)
                found = self._one_seed(folder, problem, began)
            result = dataclasses.replace(found, run_dir=folder.name, warnings=tuple(self.warnings))
            folder.finish(result)
            report.write_if_missing(folder.path)
        return result

    def _one_seed(self, folder: RunFolder, problem: Problem, began: float) -> SearchResult:
        settings, lengthens = problem.settings, "max_steps" in problem.settings
        self.progress.note(
            f"The data's dimension is {problem.data_dimension:.2f}, on "
            f"{len(problem.probed.rows):,} distinct rows. A size passes if its gap is at most "
            f"{problem.max_gap:.2f}."
        )
        folder.add_evidence({"max_gap": np.array(problem.max_gap)})  # for an unfinished page
        candidates = Candidates(problem, self.make_model, folder, self.progress, lengthens)
        method = functools.partial(METHODS[settings["method"]], candidates)
        if lengthens:
            limits = settings["max_steps"], settings["learning_rate"]
            found, checks, stopped = budget.until_settled(method, *limits, self.progress)
        else:
            steps = batches.length(settings, len(problem.training.rows))
            found, checks, stopped = budget.fixed(method, steps)
        result = probing.result_of(
            found, problem.data_dimension, problem.max_gap, settings, stopped == "max_steps"
        )
        _warn_of_uncounted(result, settings)
        earlier = sum(trial.seconds for trial in folder.earlier.trials) if folder.earlier else 0
        return dataclasses.replace(
            result,
            method=settings["method"],
            seed=settings["seed"],
            models_trained=len(candidates.sizes),
            train_steps=sum(candidates.sizes.values()),
            seconds=earlier + time.perf_counter() - began,
            checks=checks,
            stopped=stopped,
            compresses=self._compresses(result),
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

    def _each_seed(self, folder: RunFolder, settings: Mapping[str, Any]) -> SearchResult:
        shared, runs = {name: value for name, value in settings.items() if name != "seeds"}, []
        for seed in range(settings["seed"], settings["seed"] + settings["seeds"]):
            self.progress.note(f"Seed {seed}:")
            own = RunFolder(folder.inside(files.seed_folder(seed)), "search", self.dataset, {})
            runs.append(self.run(own, {**shared, "seed": seed}, time.perf_counter()))
        return median_of(runs)


def _warn_of_uncounted(result: SearchResult, settings: Mapping[str, Any]) -> None:
    """Algorithm 3 drops every mixed latent, and on a small table most in use are mixed."""
    drops_mixed = settings["method"] == "variable_types" and not settings.get("keep_mixed")
    size, in_use = result.latent_dim or 0, result.informative_dim or 0
    if drops_mixed and result.status == "ok" and size < in_use:
        warn(
            f"{in_use} latents are in use, and only {size} of them precise enough to count as "
            "active, so the answer may be too low. Add --keep_mixed, or use --method=single."
        )


def median_of(runs: Sequence[SearchResult]) -> SearchResult:
    """One result for several seeds. A half rounds up, and any seed's doubt speaks for all."""
    answers = [run.latent_dim for run in runs if run.latent_dim]
    in_use = [run.informative_dim for run in runs if run.informative_dim is not None]
    median = math.ceil(statistics.median(answers)) if answers else None
    typical = min(runs, key=lambda run: abs((run.latent_dim or 0) - (median or 0)))
    doubt = next((run for run in runs if run.status != "ok"), None)
    return dataclasses.replace(
        doubt or typical,
        latent_dim=median,
        latent_dim_sd=float(np.std(answers, ddof=1)) if len(answers) > 1 else None,
        informative_dim=math.ceil(statistics.median(in_use)) if in_use else None,
        advice=f"With seed {doubt.seed}: {doubt.advice}" if doubt else None,
        models_trained=sum(run.models_trained for run in runs),
        train_steps=sum(run.train_steps for run in runs),
        seconds=sum(run.seconds for run in runs),
        runs=tuple(runs),
    )
