"""The entry point of a search: from data to a latent size."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

from fondue_tf.datasets import load_data
from fondue_tf.dimension.registry import EstimatorLike, estimator_request
from fondue_tf.errors import ConfigError, collect_warnings
from fondue_tf.records import SearchResult, TrainConfig
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.runs import RunDir, set_up
from fondue_tf.search import methods
from fondue_tf.search.model_factory import ModelLike, model_request
from fondue_tf.search.run import Search
from fondue_tf.training import callbacks as hooks


def find_latent_dim(
    data: Any,
    *,
    method: str | None = None,
    preset: str | None = None,
    model: ModelLike | None = None,
    estimator: EstimatorLike | None = None,
    threshold: float | None = None,
    training: TrainConfig | None = None,
    max_dim: int | None = None,
    max_samples: int | None = None,
    max_steps: int | None = None,
    sizes: Sequence[int] | None = None,
    keep_mixed: bool | None = None,
    shared_adam: bool | None = None,
    estimate_on: Any = None,
    groups: Any = None,
    time: str | None = None,
    callbacks: Sequence[Any] = (),
    seeds: int | None = None,
    train: bool = False,
    seed: int | None = None,
    run_dir: RunDir = None,
    progress: Progress | None = None,
) -> SearchResult:
    """Find how many latents the data needs, and return that with the evidence and a model.

    Check the result's `status`: unless it is `ok`, `latent_dim` is not advice.

    Args:
        data: Anything that `load_data` reads. A tenth is held out unless it has a test split.
        method: `prune`, the default for tables, which drops latents while the held-out loss stays
            as good; `single`, the default for images, which runs FONDUE on one wide model;
            `fondue`, the paper's Algorithm 1, which trains a model for each size it examines;
            `variable_types`, its Algorithm 3; or `grid`.
        preset: `fondue_paper`, or None. The other arguments override it.
        model: An architecture's name, a `ModelConfig`, or a function from a latent size to a new
            `VAE`. A function with a parameter named `seed` is passed each model's seed.
        estimator: `mle` (the default), `twonn`, an `EstimatorConfig`, an estimator object, or a
            function from an array to a number.
        threshold: The largest gap between the two dimensions, as a fraction of the data's.
            By default 0.2.
        training: How each model is trained. With no steps or epochs, until the answer settles.
        max_dim: The largest size to examine. By default four times the input's size, up to 1,024.
        max_samples: The most rows on which dimensions are estimated. By default 10,000.
        max_steps: The most steps for a model while the answer settles. By default 32,000.
        sizes: Those that `grid` trains. By default powers of two.
        keep_mixed: Whether `variable_types` counts the mixed latents with the active.
        shared_adam: Whether each model of `fondue` takes Adam's count of steps from the one before.
        estimate_on: Other data, of the same layout, on which to estimate every dimension in place
            of the training rows. A regular grid of factors, for one, misleads the estimators.
        groups: A column's name, or a value for each row. Rows with one value are held out together.
        time: A column's name, or `rows`. Stretches of it are held out. Both are detected, unless
            they are `none`.
        callbacks: Keras callbacks. They see the training of each model as one `fit`.
        seeds: How many searches to run, from `seed` up. The result is that of their median.
        train: Whether to go on training the model of the chosen size, as the result's `trained`.
        seed: Fixes the held-out rows, the estimates and every model. By default 0.
        run_dir: Where to keep the trials and the result. The same call on the same folder takes
            up where it stopped, or returns the finished result.
        progress: Told how the work is going.
    """
    began, progress = perf_counter(), progress or Progress()
    request = Request.of("training", training, TrainConfig) | Request(
        method=method,
        preset=preset,
        threshold=threshold,
        max_dim=max_dim,
        max_samples=max_samples,
        max_steps=max_steps,
        sizes=sizes,
        keep_mixed=keep_mixed or None,
        shared_adam=shared_adam,
        time=time,
        seeds=seeds,
        seed=seed,
    )
    request |= model_request(model) | estimator_request(estimator) | Request.of_groups(groups)
    hooks.check(callbacks)
    with collect_warnings() as warnings:
        if estimate_on is not None:
            estimate_on = load_data(estimate_on)
            request |= Request(estimate_on=estimate_on.fingerprint)
        dataset = load_data(data, progress=progress)
        defaults = methods.defaults(dataset, request)
        dataset, folder, settings = set_up("search", dataset, request, run_dir, defaults)
        if settings.search.estimate_on and estimate_on is None:
            raise ConfigError("This run estimates its dimensions on other data. Give it again.")
        how = model, methods.method_of(settings, request), estimator, groups, callbacks
        search = Search(dataset, estimate_on, *how, progress, warnings)
        problem = search.problem(folder, settings)
        found = search.run(problem, began)
        return search.train(problem, found) if train else found
