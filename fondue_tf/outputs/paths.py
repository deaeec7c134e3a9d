"""Where an output may go."""

import contextlib
from pathlib import Path

from fondue_tf.errors import ConfigError, RunError
from fondue_tf.runs import load_run

SUFFIXES = (".npy", ".csv", ".parquet", ".png", ".h5ad")


def default_output(command: str, run_dir: str, source: str | None, shape: tuple[int, ...]) -> str:
    """A file beside the model: a grid where the output is images, and otherwise a CSV."""
    folder = Path(run_dir) if Path(run_dir).is_dir() else Path(run_dir).parent
    stem = f"{Path(source).resolve().stem.replace(':', '-')}-{command}" if source else command
    is_grid = len(shape) == 3 and command in ("reconstruct", "sample")
    return str(folder / f"{stem}.{'png' if is_grid else 'csv'}")


def check_output(output: str, run_dir: str, source: str | None) -> Path:
    """Refuse an output of no known kind, or one that would replace or join an input."""
    path = Path(output).expanduser()
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise ConfigError(f"--output must be a file ending in {', '.join(SUFFIXES)}; got {output}.")
    origin = Path(source).expanduser() if source else None
    if origin and origin.exists():
        if path.exists() and path.samefile(origin):
            raise ConfigError(
                f"--output is the input, {source}, which would be lost. Give another."
            )
        if path.suffix.lower() == ".png" and origin.resolve() in path.resolve().parents:
            raise ConfigError(
                f"--output is inside {source}, where it would replace an image or be read as one. "
                "Give a path outside that folder."
            )
    with contextlib.suppress(RunError):  # A lone .keras file doesn't know its data's name.
        if path.exists() and path.name == load_run(run_dir).config["data"]["name"]:
            raise ConfigError(
                f"--output is {output}, and the model was trained on a file of that name, which "
                "would be lost. Give another."
            )
    return path
