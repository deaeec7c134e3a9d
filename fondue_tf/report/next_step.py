"""The command that a run's reader wants next."""

import dataclasses
import shlex
from collections.abc import Mapping
from typing import Any

from fondue_tf.records import (
    EstimatorConfig,
    ModelConfig,
    SearchResult,
    TrainConfig,
    files,
    presets,
)
from fondue_tf.records.limits import MAX_LATENTS
from fondue_tf.records.settings import CUSTOM
from fondue_tf.runs import Run


def _fields(*kinds: Any) -> tuple[str, ...]:
    return tuple(field.name for kind in kinds for field in dataclasses.fields(kind))


_TRAIN = ("preset", "seed", *_fields(ModelConfig, TrainConfig))
_SEARCH = (
    *(*_TRAIN, *_fields(EstimatorConfig)),
    *("method", "threshold", "max_samples", "max_steps", "sizes", "keep_mixed", "seeds"),
)
_OWN_LENGTH = {"steps": None, "epochs": None}


def after(run: Run) -> tuple[str, str] | None:
    """What the command is for, and the command. None where it can't repeat the user's own code."""
    settings, result, command = run.config["settings"], run.result, run.config["command"]
    data = run.config["data"].get("arguments") or ["DATA"]
    folder = str(run.path.resolve())
    is_sound = result is not None and result.status == "ok"
    if is_sound and (run.path / files.MODEL).exists():
        return "Write each row's latents", shlex.join(["fondue", "encode", folder, *data])
    if any(str(value).startswith(CUSTOM) or value == "custom" for value in settings.values()):
        return None
    if is_sound and isinstance(result, SearchResult):
        sized = {**settings, **_OWN_LENGTH, "latent_dim": result.latent_dim}
        sized["steps"] = result.steps_before_overfitting
        if isinstance(settings.get("rank"), int):
            sized["rank"] = min(settings["rank"], sized["latent_dim"])
        return "Train a model of that size", _command("train", data, sized, {"latent_dim"})
    if "estimate_on" in settings:
        return None
    if result is None:
        return "Go on with it", shlex.join(["fondue", command, *data, f"--run_dir={folder}"])
    remedy = _remedy(result.status, settings)
    return "Try this", _command(command, data, settings | remedy, set(remedy))


def _remedy(status: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    if status == "diverged":
        return {"learning_rate": settings["learning_rate"] / 10}
    if status == "collapsed" and "noise_scale" in settings and settings["beta"] <= 1:
        return {"noise_scale": settings["noise_scale"] / 4}
    if status == "collapsed":
        return {"beta": min(settings["beta"] / 4, 1)}
    if status == "inconclusive":
        return {"keep_mixed": True}
    if status == "at_max_dim" and "sizes" in settings:
        return {"sizes": [*settings["sizes"], min(2 * max(settings["sizes"]), MAX_LATENTS)]}
    if status == "at_max_dim":
        return {"max_dim": min(4 * settings["max_dim"], MAX_LATENTS)}
    usual = presets.DEFAULTS["search"]["max_steps"]
    return {**_OWN_LENGTH, "max_steps": max(4 * settings.get("max_steps", 0), usual)}


def _command(command: str, data: list[str], settings: Mapping[str, Any], kept: set[str]) -> str:
    """With a flag for each setting that isn't the default, and for those in `kept`."""
    usual = presets.resolve(command, {"preset": settings.get("preset")}) | {"preset": None}
    words = ["fondue", command, *data]
    for name in dict.fromkeys([*(_TRAIN if command == "train" else _SEARCH), *sorted(kept)]):
        value = settings.get(name)
        if value is not None and (name in kept or value != usual.get(name)):
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            words.append(f"--{name}" if value is True else f"--{name}={text}")
    return shlex.join(words)
