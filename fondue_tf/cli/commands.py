"""From parsed flags to calls of the library. Keras loads only once the data has been read."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable
from typing import Any, TypeVar

from fondue_tf import backend
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.records import EstimatorConfig, ModelConfig, TrainConfig
from fondue_tf.records.base import Record
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import given
from fondue_tf.runs import AutoFolder

T = TypeVar("T")


def dimension(args: Namespace, progress: Progress) -> Record:
    """`fondue dimension`."""
    options = _flags(args, "preset", "max_samples", "seed")
    estimator = _config(args, EstimatorConfig)
    data = _start(args)
    progress.note(f"Read {data.describe()}.")
    from fondue_tf.dimension import estimate_dimension

    return estimate_dimension(data, estimator=estimator, **options)


def train(args: Namespace, progress: Progress) -> Record:
    """`fondue train`."""
    model, options = _config(args, ModelConfig), _run_options(args, progress)
    data = _start(args)
    from fondue_tf import training

    return training.train(model, data, **options)


def search(args: Namespace, progress: Progress) -> Record:
    """`fondue search`."""
    options = _run_options(args, progress)
    options |= _flags(args, "method", "threshold", "max_dim", "max_samples")
    model, estimator = _config(args, ModelConfig), _config(args, EstimatorConfig)
    data = _start(args)
    from fondue_tf.search import find_latent_dim

    return find_latent_dim(data, model=model, estimator=estimator, **options)


COMMANDS: dict[str, Callable[[Namespace, Progress], Record]] = {
    "dimension": dimension,
    "search": search,
    "train": train,
}


def _start(args: Namespace) -> Dataset:
    data = load_data(args.source, **vars(_config(args, ReadOptions)))
    backend.configure_process(args.device)
    return data


def _flags(args: Namespace, *names: str) -> dict[str, Any]:
    return given(**{name: getattr(args, name, None) for name in names})


def _config(args: Namespace, kind: Callable[..., T]) -> T:
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(**_flags(args, *(field.name for field in fields)))


def _run_options(args: Namespace, progress: Progress) -> dict[str, Any]:
    return _flags(args, "preset", "seed") | {
        "training": _config(args, TrainConfig),
        "run_dir": args.run_dir or AutoFolder(),
        "progress": progress,
    }
