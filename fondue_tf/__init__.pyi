from . import backend, dimension, errors, evaluation, export, models, sklearn, sweeps
from .datasets import Dataset, load_data
from .dimension import intrinsic_dimension
from .errors import FondueError
from .evaluation import evaluate
from .models import VAE
from .records import (
    EstimatorConfig,
    Evaluation,
    ModelConfig,
    SearchResult,
    SweepResult,
    TrainConfig,
    TrainResult,
)
from .records.progress import LogProgress, Progress
from .report import write_report
from .runs import Run, load_run
from .runs.saved_models import load_model
from .search.find import find_latent_dim
from .search.fondue.algorithm import fondue
from .search.fondue.diagnosis import diagnose
from .search.fondue.gap import search_with
from .search.linear.alone import linear_count
from .sweeps import sweep
from .training import train

__version__: str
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
    "export",
    "find_latent_dim",
    "fondue",
    "intrinsic_dimension",
    "linear_count",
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
