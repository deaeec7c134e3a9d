"""From a sweep's spec to the settings of each run."""

import itertools
import json
import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.jobs import COMMANDS, Job
from fondue_tf.records.request import Request
from fondue_tf.records.settings import NAMES

Spec: TypeAlias = str | os.PathLike | Mapping[str, Any]

_PARSERS: dict[str, Any] = {".toml": tomllib.loads, ".json": json.loads}
_MOST_RUNS = 100_000


def expand(spec: Spec) -> tuple[str, list[Job]]:
    """Return the command and its jobs: one for each entry of `runs` at each `grid` point.

    A grid point overrides a run's settings, and those override the shared `settings`.

    >>> spec = {"command": "train", "settings": {"source": "digits"}, "grid": {"seed": [0, 1]}}
    >>> [job.to_dict() for job in expand(spec)[1]]
    [{'source': 'digits', 'seed': 0}, {'source': 'digits', 'seed': 1}]
    """
    parts = _table("A sweep's spec", spec if isinstance(spec, Mapping) else _read(Path(spec)))
    for part in parts:
        check_choice("Each part of a sweep's spec", part, ("command", "settings", "grid", "runs"))
    command: Any = parts.get("command")
    check_choice("A sweep's command", command, COMMANDS)
    shared, grid = (_table(name, parts.get(name, {})) for name in ("settings", "grid"))
    listed = [_table("Each of runs", run) for run in _list("runs", parts.get("runs", [{}]))]
    axes = [_list(f"The grid's {name}", values) for name, values in grid.items()]
    if (count := len(listed) * math.prod(map(len, axes))) > _MOST_RUNS:
        raise ConfigError(
            f"The spec has {count:,} runs, and the limit is {_MOST_RUNS:,}. Split it."
        )
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*axes)]
    return command, [Job.of(command, **shared | run | point) for run in listed for point in points]


def settings_of(command: str, /, **given: Any) -> dict[str, Any]:
    """Return the settings of a `train` or `search`, with those of the preset and the defaults.

    The result can serve as a cache key for a run. Settings that depend on the data stay `auto`.

    >>> settings_of("train", preset="fondue_paper", steps=500)["learning_rate"]
    0.0001
    """
    check_choice("command", command, COMMANDS)
    for name in given:
        check_choice(f"Each setting of `{command}`", name, NAMES[command])
    return Request(**given).resolve(command).to_dict()


def _read(path: Path) -> Any:
    if path.suffix.lower() not in _PARSERS:
        raise ConfigError(f"A sweep's spec is a .toml or .json file; got {path}.")
    try:
        return _PARSERS[path.suffix.lower()](path.expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise ConfigError(
            f"Can't read {path}: {error}. Correct it, and save it as UTF-8."
        ) from error


def _table(what: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ConfigError(f"{what} must be a table of names and values; got {value!r}.")
    return {str(key).lstrip("-").replace("-", "_").lower(): item for key, item in value.items()}


def _list(what: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | range) or not value:
        raise ConfigError(f"{what} must be a list of one or more values, in [ ]; got {value!r}.")
    return list(value)
