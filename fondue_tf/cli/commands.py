"""From parsed flags to calls of the library. Keras loads only once the data has been read."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from fondue_tf import backend
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.records import EstimatorConfig, ModelConfig, PrepareResult, TrainConfig
from fondue_tf.records.base import Record
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import given
from fondue_tf.runs import AutoFolder

T = TypeVar("T")


def dimension(args: Namespace, progress: Progress) -> Record:
    """`fondue dimension`."""
    options = _flags(args, "preset", "max_samples", "seed")
    estimator = _config(args, EstimatorConfig)
    data = _start(args, progress)
    standardised = data.scale == "standard" or (data.scale is None and data.columns)
    progress.note(f"Read {data.describe()}{'; columns standardised' if standardised else ''}.")
    from fondue_tf.dimension import estimate_dimension

    return estimate_dimension(data, estimator=estimator, **options)


def train(args: Namespace, progress: Progress) -> Record:
    """`fondue train`."""
    model, options = _config(args, ModelConfig), _run_options(args, progress)
    data = _start(args, progress)
    backend.load()
    from fondue_tf import training

    return training.train(model, data, **options)


def search(args: Namespace, progress: Progress) -> Record:
    """`fondue search`."""
    options = _run_options(args, progress)
    options |= _flags(args, "method", "threshold", "max_dim", "max_samples")
    model, estimator = _config(args, ModelConfig), _config(args, EstimatorConfig)
    data = _start(args, progress)
    backend.load()
    from fondue_tf.search import find_latent_dim

    return find_latent_dim(data, model=model, estimator=estimator, **options)


def prepare(args: Namespace, progress: Progress) -> Record:
    """`fondue prepare`."""
    data = _start(args, progress)
    mapped = getattr(data.inputs, "filename", None)
    return PrepareResult(
        name=data.name,
        description=data.describe(),
        n_train=len(data),
        n_test=len(data.test) if data.test else 0,
        shape=data.inputs.shape[1:],
        path=str(Path(mapped).parent) if mapped and Path(mapped).suffix == ".bin" else None,
    )


COMMANDS: dict[str, Callable[[Namespace, Progress], Record]] = {
    "dimension": dimension,
    "prepare": prepare,
    "search": search,
    "train": train,
}


def _start(args: Namespace, progress: Progress) -> Dataset:
    backend.configure_process(args.device)
    names = (field.name for field in dataclasses.fields(ReadOptions))
    return load_data(args.source, **_flags(args, *names), progress=progress)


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
