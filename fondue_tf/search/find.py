"""The whole search: from data to a latent size."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from fondue_tf import backend
from fondue_tf.datasets import Dataset, load_data, preprocessing
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.registry import Estimate, EstimatorLike, estimator_settings, make_estimator
from fondue_tf.errors import ConfigError, check_choice, check_integer, collect_warnings
from fondue_tf.models import VAE, building
from fondue_tf.records import DimensionResult, ModelConfig, SearchResult, TrainConfig, presets
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import CUSTOM, custom, default, given, training_settings
from fondue_tf.runs import RunDir, set_up
from fondue_tf.search.candidates import Candidates
from fondue_tf.search.probing import run_search

ModelLike: TypeAlias = str | ModelConfig | Callable[[int], VAE]

# Each takes the candidates, the data's dimension and the largest size allowed.
METHODS: dict[str, Callable[[Candidates, float, int], SearchResult]] = {
    "fondue": lambda c, dimension, max_dim: run_search(c.examine, dimension, c.max_gap, max_dim),
}

_HELD_OUT_ROWS = 2_000  # enough to compare the losses of sizes


def find_latent_dim(
    data: Any,
    *,
    method: str | None = None,
    preset: str | None = None,
    model: ModelLike = default("auto"),
    estimator: EstimatorLike = default("mle"),
    threshold: float = default(presets.THRESHOLD),
    training: TrainConfig | None = None,
    max_dim: int | None = None,
    max_samples: int | None = None,
    estimate_on: Any = None,
    seed: int = default(0),
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> SearchResult:
    """Find the largest latent size at which the mean and sampled representations agree.

    Check the result's `status`: unless it is `ok`, `latent_dim` is not advice.

    Args:
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        method: `fondue`, the paper's Algorithm 1, which trains a model for each size it examines.
        preset: `fondue_paper`, or None. The other arguments override it.
        model: An architecture's name, a `ModelConfig`, or a function from a latent size to a new
            `VAE`.
        estimator: `mle`, `twonn`, an `EstimatorConfig`, an estimator object, or a function from
            an array to a number.
        threshold: The largest gap between the two dimensions, as a fraction of the data's.
        training: How each model is trained.
        max_dim: The largest size to examine. By default four times the input's size, up to 1,024.
        max_samples: The most rows on which dimensions are estimated. By default 10,000.
        estimate_on: Other data, of the same layout, on which to estimate every dimension in place
            of the training rows. A regular grid of factors, for one, misleads the estimators.
        seed: Fixes the held-out rows, the estimates and every model.
        run_dir: Where to keep the trials and the result. The same call on the same folder takes
            up from the last finished trial, or returns the finished result.
        progress: Told how the work is going.
    """
    began, progress = time.perf_counter(), progress or Progress()
    asked = given(method=method, preset=preset, threshold=threshold, seed=seed)
    asked |= given(max_dim=max_dim, max_samples=max_samples) | training_settings(training)
    asked |= _model_settings(model) | estimator_settings(estimator)
    with collect_warnings() as warnings:
        if estimate_on is not None:
            estimate_on = load_data(estimate_on)
            asked["estimate_on"] = estimate_on.fingerprint
        dataset, folder, settings = set_up("search", data, asked, run_dir, progress)
        check_choice("method", settings["method"], METHODS)
        estimate = make_estimator(estimator, settings)
        n_features = math.prod(dataset.input_shape)
        make_model = _model_maker(model, settings, dataset)
        smallest = make_model(1, 0)  # shows a mistake at once, and what `auto` stands for
        _check_searchable(smallest)
        settings |= building.describe(smallest) | given(rank=settings.get("rank"))
        largest = smallest.covariance.max_latents
        settings.setdefault("max_dim", min(4 * n_features, largest))
        check_integer("max_dim, with this covariance,", settings["max_dim"], high=largest)
        part, held_out = dataset.split(settings["seed"])
        fitted = preprocessing.fit(part, smallest.likelihood.unit_interval)
        progress.note(f"Read {dataset.describe()}; {fitted.describe()}.")

        with folder.open(settings, backend.describe_device()):
            if folder.earlier and isinstance(folder.earlier.result, SearchResult):
                progress.note(f"{folder.name} is finished already.")
                return dataclasses.replace(folder.earlier.result, run_dir=folder.name)
            source = part if estimate_on is None else fitted.load(estimate_on).whole()
            sample = source.sample(settings["max_samples"], settings["seed"])
            measured, probed = _measure(sample, fitted, estimate, settings)
            dimension = measured.dimension
            max_gap = settings["threshold"] * (
                max(math.floor(dimension), 1) if settings["truncate_dimension"] else dimension
            )
            progress.note(
                f"The data's dimension is {dimension:.2f}, on {measured.n_samples:,} distinct "
                f"rows. A size passes if its gap is at most {max_gap:.2f}."
            )
            candidates = Candidates(
                make_model=make_model,
                preprocessing=fitted,
                training=part,
                probed=probed,
                held_out=held_out.sample(_HELD_OUT_ROWS, settings["seed"]),
                settings=settings,
                estimate=estimate,
                max_gap=max_gap,
                folder=folder,
                progress=progress,
            )
            found = METHODS[settings["method"]](candidates, dimension, settings["max_dim"])
            resumed = sum(trial.seconds for trial in folder.earlier.trials) if folder.earlier else 0
            result = dataclasses.replace(
                found,
                method=settings["method"],
                seconds=resumed + time.perf_counter() - began,
                run_dir=folder.name,
                warnings=tuple(warnings),
            )
            folder.finish(result)
    return result


def _measure(
    sample: Part,
    fitted: preprocessing.Preprocessing,
    estimate: Callable[[np.ndarray], Estimate],
    settings: Mapping[str, Any],
) -> tuple[DimensionResult, Part]:
    """The dimension of what the models see, and the distinct rows behind it.

    Copies of a row have one mean but different samples, so probing them would skew the gap.
    """
    values, rows = fitted.apply(sample.read()), sample.rows
    # Our own estimators drop copies and ignore scale, and are quicker on pixels left as bytes.
    if settings["estimator"].startswith(CUSTOM):
        distinct = Points(values).rows
        values, rows = values[distinct], rows[distinct]
        values = values / np.float32(255) if values.dtype == np.uint8 else values
    measured, distinct = estimate(values)
    return measured, Part(sample.data, rows[distinct])


def _check_searchable(model: VAE) -> None:
    covariance = model.covariance
    reason = covariance.why_not_searchable or (not covariance.is_bound and "it has no true KL")
    if reason:
        raise ConfigError(
            f"A search can't use the {building.describe(model)['covariance']} covariance: "
            f"{reason}. Search with diagonal, full or rp_diagonal, and train this one at that size."
        )


def _model_settings(model: ModelLike) -> dict[str, Any]:
    if isinstance(model, str):
        return given(architecture=model)
    if isinstance(model, ModelConfig) and model.latent_dim is None:
        return model.given()
    if isinstance(model, VAE | ModelConfig) or not callable(model):
        raise ConfigError(
            "A search chooses the latent size, so model must be an architecture's name, a "
            "ModelConfig without latent_dim, or a function such as `lambda size: VAE(shape, "
            f"size)`; got {model!r}."
        )
    return {"model": custom(model)}


def _model_maker(
    model: ModelLike, settings: Mapping[str, Any], dataset: Dataset
) -> Callable[[int, int], VAE]:
    shape = dataset.input_shape
    if isinstance(model, str | ModelConfig):
        if "model" in settings:
            raise ConfigError("This run was made with a model function of your own. Pass it again.")

        def build(size: int, seed: int) -> VAE:
            # A rank that is a count can't exceed the size. A fraction is at most 1 already.
            capped = {"rank": min(settings["rank"], size)} if "rank" in settings else {}
            return building.build({**settings, **capped}, shape, size, seed)

        return build

    def make(size: int, seed: int) -> VAE:
        made = model(size)
        if not isinstance(made, VAE) or made.latent_dim != size:
            raise ConfigError(f"model({size}) must return a VAE of {size} latents; got {made!r}.")
        check_datum_shape(shape, made.datum_shape)
        return made

    return make
