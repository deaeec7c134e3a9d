"""Opening a saved model."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fondue_tf.errors import ConfigError, RunError
from fondue_tf.models import VAE, optimizers  # noqa: F401 (registers what a saved model may hold)
from fondue_tf.records.files import MODEL
from fondue_tf.runs.legacy import models as legacy


def load_model(path: str | os.PathLike, *, custom_objects: dict[str, Any] | None = None) -> VAE:
    """Open a `.keras` file, or the model of a run folder.

    Args:
        path: The file or the folder.
        custom_objects: Your own classes by name, unless they are registered with Keras.
    """
    file = Path(path) / MODEL if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise RunError(
            f"There is no model at {file}. Give a .keras file, or the run folder of a "
            "`fondue search` or `train` that ended with the status ok. If the file was lost, "
            "that command makes it again."
        )
    import keras  # Imported after the models, whose import suppresses its start-up log.

    with _opening(file):
        model = keras.saving.load_model(file, legacy.CLASSES | (custom_objects or {}))
    if not isinstance(model, VAE):
        raise RunError(f"{file} holds a {type(model).__name__}, not a VAE. Open it with Keras.")
    return model


def check_savable(model: VAE) -> None:
    """Refuse a model that Keras can't save because of one of the user's layers."""
    try:
        model.get_config()
    except (NotImplementedError, TypeError) as error:
        raise ConfigError(
            f"The model can't be saved in a run folder. Give your layers a get_config. ({error})"
        ) from error


def load_weights(model: VAE, file: Path) -> None:
    """Give a compiled model the weights, optimizer, noise and calibration of a saved one."""
    with _opening(file):
        model.load_weights(file)
        with zipfile.ZipFile(file) as archive:
            legacy.recall(model, json.loads(archive.read("config.json"))["config"])


@contextlib.contextmanager
def _opening(file: Path) -> Iterator[None]:
    if not zipfile.is_zipfile(file):
        raise RunError(
            f"{file} is not a whole .keras file. Copy it again, or repeat the command that made it."
        )
    try:
        yield
    except (TypeError, ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise RunError(
            f"Can't open {file}. If it has layers of your own, pass them as custom_objects or "
            f"register them with Keras; otherwise the file is damaged. ({str(error)[:200]})"
        ) from error
