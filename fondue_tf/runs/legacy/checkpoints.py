"""Goes on from a checkpoint of format 1 or 2, whose arrays are numbered and not named."""

import json
from typing import Any

import numpy as np


def is_unnamed(arrays: dict[str, np.ndarray]) -> bool:
    """Return whether a checkpoint is of those formats."""
    return "v0" in arrays


def restore(trainer: Any, arrays: dict[str, np.ndarray]) -> None:
    """Give a `Trainer` the variables `v`, the average `a` and the best weights `b`."""

    def listed(letter: str) -> list[np.ndarray]:
        return [arrays[f"{letter}{n}"] for n in range(sum(key[0] == letter for key in arrays))]

    model, values, notes = trainer.model, listed("v"), json.loads(str(arrays["notes"]))
    # A model's first four variables are newer, though a table's had the first two.
    had = [*model.variables[: 2 * bool(model.likelihood.schema)], *model.variables[4:]]
    variables = [*had, *model.optimizer.variables]
    if [value.shape for value in values] != [tuple(each.shape) for each in variables]:
        raise ValueError("it holds another model")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    trainer.loop.state = trainer.loop.state._replace(average=listed("a"))
    trainer.loop.load()
    trainer.step, trainer.curve, trainer.notes = (
        trainer.loop.updates,
        notes["curve"],
        notes["marks"],
    )
    trainer.kept, trainer.earlier_seconds = (
        {"best": listed("b")} if "b0" in arrays else {},
        notes["seconds"],
    )
