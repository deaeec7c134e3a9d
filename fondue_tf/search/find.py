"""The whole search: from data to a latent size."""

import math
import time
from collections.abc import Sequence
from typing import Any

from fondue_tf.datasets import load_data
from fondue_tf.dimension.registry import EstimatorLike, estimator_settings
from fondue_tf.errors import ConfigError, check_choice, check_integer, collect_warnings
from fondue_tf.models import building
from fondue_tf.records import SearchResult, TrainConfig, presets
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import default, given, training_settings
from fondue_tf.runs import RunDir, set_up
from fondue_tf.search import makers
from fondue_tf.search.makers import ModelLike
from fondue_tf.search.methods import METHODS
from fondue_tf.search.run import Search
from fondue_tf.search.sequel import train_answer

_OWN_SETTINGS = {"sizes": "grid", "keep_mixed": "variable_types"}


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
    max_steps: int | None = None,
    sizes: Sequence[int] | None = None,
    keep_mixed: bool | None = None,
    estimate_on: Any = None,
    seeds: int | None = None,
    train: bool = False,
    seed: int = default(0),
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> SearchResult:
    """Find the largest latent size at which the mean and sampled representations agree.

    Check the result's `status`: unless it is `ok`, `latent_dim` is not advice.

    Args:
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        method: `single`, the default, which trains one wide model; `fondue`, the paper's
            Algorithm 1, which trains one for each size it examines; `variable_types`, its
            Algorithm 3; or `grid`.
        preset: `fondue_paper`, or None. The other arguments override it.
        model: An architecture's name, a `ModelConfig`, or a function from a latent size to a new
            `VAE`.
        estimator: `mle`, `twonn`, an `EstimatorConfig`, an estimator object, or a function from
            an array to a number.
        threshold: The largest gap between the two dimensions, as a fraction of the data's.
        training: How each model is trained. With no steps or epochs, until the answer settles.
        max_dim: The largest size to examine. By default four times the input's size, up to 1,024.
        max_samples: The most rows on which dimensions are estimated. By default 10,000.
        max_steps: The most steps for a model while the answer settles. By default 32,000.
        sizes: Those that `grid` trains. By default powers of two.
        keep_mixed: Whether `variable_types` counts the mixed latents with the active.
        estimate_on: Other data, of the same layout, on which to estimate every dimension in place
            of the training rows. A regular grid of factors, for one, misleads the estimators.
        seeds: How many searches to run, from `seed` up. The answer is their median.
        train: Whether to go on and train the chosen size, as the result's `trained`.
        seed: Fixes the held-out rows, the estimates and every model.
        run_dir: Where to keep the trials and the result. The same call on the same folder takes
            up where it stopped, or returns the finished result.
        progress: Told how the work is going.
    """
    began, progress = time.perf_counter(), progress or Progress()
    asked = given(method=method, preset=preset, threshold=threshold, seed=seed)
    asked |= given(max_dim=max_dim, max_samples=max_samples, max_steps=max_steps, seeds=seeds)
    asked |= given(sizes=sizes, keep_mixed=keep_mixed or None) | training_settings(training)
    asked |= makers.model_settings(model) | estimator_settings(estimator)
    with collect_warnings() as warnings:
        if estimate_on is not None:
            estimate_on = load_data(estimate_on)
            asked["estimate_on"] = estimate_on.fingerprint
        dataset, folder, settings = set_up("search", data, asked, run_dir, progress)
        _check_method(settings)
        if "estimate_on" in settings and estimate_on is None:
            raise ConfigError("This run estimates its dimensions on other data. Give it again.")
        make_model = makers.model_maker(model, settings, dataset.input_shape)
        smallest = make_model(1, 0)  # shows a mistake at once, and what `auto` stands for
        makers.check_searchable(smallest)
        settings |= building.describe(smallest) | given(rank=settings.get("rank"))
        _limit_sizes(settings, math.prod(dataset.input_shape), smallest.covariance.max_latents)
        bounded = smallest.likelihood.unit_interval
        search = Search(dataset, estimate_on, make_model, bounded, estimator, progress, warnings)
        found = search.run(folder, settings, began)
        return train_answer(search, found, folder, settings) if train else found


def _check_method(settings: dict[str, Any]) -> None:
    check_choice("method", settings["method"], METHODS)
    for name, method in _OWN_SETTINGS.items():
        if name in settings and settings["method"] != method:
            raise ConfigError(f"--{name} is for --method={method}. Add that, or drop it.")
    if "max_steps" in settings and ("steps" in settings or "epochs" in settings):
        raise ConfigError(
            "--max_steps caps a search that trains until its answer settles, and --steps or "
            "--epochs fixes the length. Give only one."
        )


def _limit_sizes(settings: dict[str, Any], n_features: int, largest: int) -> None:
    widest = max(settings.get("sizes", [1]))
    settings.setdefault("max_dim", min(max(4 * n_features, widest), largest))
    check_integer("max_dim, with this covariance,", settings["max_dim"], high=largest)
    check_integer("Each of sizes, within max_dim,", widest, high=settings["max_dim"])
