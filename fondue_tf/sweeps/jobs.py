"""One `train` or `search`, from the flat settings of a command line or a sweep."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fondue_tf import backend
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.records import EstimatorConfig, ModelConfig, SearchResult, TrainConfig, TrainResult
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import given
from fondue_tf.runs import RunDir


def _names(kind: Any, *left_out: str) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind) if field.name not in left_out)


READING = _names(ReadOptions, "trained", "progress")
_SHARED = ("source", "preset", "seed", *READING, *_names(TrainConfig))
_SEARCH = (
    *("method", "threshold", "max_dim", "max_samples", "max_steps"),
    *("sizes", "keep_mixed", "estimate_on", "seeds", "train"),
)
SETTINGS = {
    "train": (*_SHARED, *_names(ModelConfig)),
    "search": (*_SHARED, *_names(ModelConfig, "latent_dim"), *_names(EstimatorConfig), *_SEARCH),
}


def pick(settings: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Those of the named settings that are given, checked."""
    return given(**{name: settings.get(name) for name in names})


def config(settings: Mapping[str, Any], kind: Any) -> Any:
    """A `TrainConfig` or its like, from the settings that are its fields."""
    return kind(**pick(settings, *_names(kind)))


def read(settings: Mapping[str, Any], progress: Progress, source: str = "source") -> Dataset:
    """The data that the settings name."""
    return load_data(settings[source], **pick(settings, *READING), progress=progress)


def run(
    command: str, settings: Mapping[str, Any], run_dir: RunDir, progress: Progress
) -> SearchResult | TrainResult:
    """Check the settings, read the data, and only then wait for Keras."""
    options = pick(settings, "preset", "seed", *_SEARCH)
    options |= {"training": config(settings, TrainConfig), "run_dir": run_dir, "progress": progress}
    model, estimator = config(settings, ModelConfig), config(settings, EstimatorConfig)
    data = read(settings, progress)
    if "estimate_on" in options:
        options["estimate_on"] = read(settings, progress, "estimate_on")
    backend.load()
    if command == "train":
        from fondue_tf.training import train

        return train(model, data, **options)
    from fondue_tf.search.find import find_latent_dim

    return find_latent_dim(data, model=model, estimator=estimator, **options)
