"""Find how many latent dimensions your data needs, then train the VAE.

The public names are imported on first use, so importing the package loads no Keras.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fondue_tf.backend import allow_memory_growth
from fondue_tf.records.base import Shown

if TYPE_CHECKING:
    from fondue_tf import backend, dimension, errors, evaluation, models, sklearn, sweeps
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
        SweepResult,
        TrainConfig,
        TrainResult,
    )
    from fondue_tf.records.progress import LogProgress, Progress
    from fondue_tf.report import write_report
    from fondue_tf.runs import Run, load_run
    from fondue_tf.search.algorithm import fondue
    from fondue_tf.search.diagnosis import diagnose
    from fondue_tf.search.find import find_latent_dim
    from fondue_tf.search.gap import search_with
    from fondue_tf.sweeps import sweep
    from fondue_tf.training import train

__version__ = "0.1.0"

__all__ = [
    "VAE",
    "Dataset",
    "EstimatorConfig",
    "Evaluation",
    "FondueError",
    "LogProgress",
    "ModelConfig",
    "Progress",
    "Run",
    "SearchResult",
    "SweepResult",
    "TrainConfig",
    "TrainResult",
    "backend",
    "diagnose",
    "dimension",
    "errors",
    "evaluate",
    "evaluation",
    "find_latent_dim",
    "fondue",
    "intrinsic_dimension",
    "load_data",
    "load_model",
    "load_run",
    "models",
    "search_with",
    "sklearn",
    "sweep",
    "sweeps",
    "train",
    "write_report",
]

_MODULES = ("backend", "dimension", "errors", "evaluation", "models", "sklearn", "sweeps")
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
        "SweepResult",
        "TrainConfig",
        "TrainResult",
    ),
    "records.progress": ("LogProgress", "Progress"),
    "report": ("write_report",),
    "runs": ("Run", "load_run"),
    "search.algorithm": ("fondue",),
    "search.diagnosis": ("diagnose",),
    "search.find": ("find_latent_dim",),
    "search.gap": ("search_with",),
    "sweeps": ("sweep",),
    "training": ("train",),
}

allow_memory_growth()  # TensorFlow reads this when it first uses a GPU.

# Results lie under the report and must not import it, so they are handed the way to draw.
Shown.load_display = lambda: importlib.import_module("fondue_tf.report.notebook")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
