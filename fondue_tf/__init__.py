"""Find how many latent dimensions your data needs, then train the VAE.

The public names are imported on first use, so importing the package loads no Keras.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fondue_tf import dimension, errors, evaluation, models
    from fondue_tf.datasets import Dataset, load_data
    from fondue_tf.dimension import intrinsic_dimension
    from fondue_tf.errors import FondueError
    from fondue_tf.evaluation import evaluate
    from fondue_tf.models import VAE, load_model
    from fondue_tf.records import (
        EstimatorConfig,
        Evaluation,
        ModelConfig,
        SearchResult,
        TrainConfig,
        TrainResult,
    )
    from fondue_tf.runs import Run, load_run
    from fondue_tf.search import find_latent_dim, search_with
    from fondue_tf.training import train

__version__ = "0.1.0"

__all__ = [
    "VAE",
    "Dataset",
    "EstimatorConfig",
    "Evaluation",
    "FondueError",
    "ModelConfig",
    "Run",
    "SearchResult",
    "TrainConfig",
    "TrainResult",
    "dimension",
    "errors",
    "evaluate",
    "evaluation",
    "find_latent_dim",
    "intrinsic_dimension",
    "load_data",
    "load_model",
    "load_run",
    "models",
    "search_with",
    "train",
]

_MODULES = ("dimension", "errors", "evaluation", "models")
_HOMES = {
    "datasets": ("Dataset", "load_data"),
    "dimension": ("intrinsic_dimension",),
    "errors": ("FondueError",),
    "evaluation": ("evaluate",),
    "models": ("VAE", "load_model"),
    "records": (
        "EstimatorConfig",
        "Evaluation",
        "ModelConfig",
        "SearchResult",
        "TrainConfig",
        "TrainResult",
    ),
    "runs": ("Run", "load_run"),
    "search": ("find_latent_dim", "search_with"),
    "training": ("train",),
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
