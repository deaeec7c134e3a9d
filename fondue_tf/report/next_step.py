"""Finds the command that the reader of a report wants next."""

import dataclasses
import shlex

from fondue_tf.prose.advice import remedy
from fondue_tf.records import SearchResult, files
from fondue_tf.records.request import Request, command_line
from fondue_tf.records.settings import CUSTOM, LENGTHS
from fondue_tf.runs import Run


def after(run: Run) -> tuple[str, str] | None:
    """Return what the next command is for, and the command, or None if no command can help."""
    settings, result = run.settings, run.result
    data = run.config["data"].get("arguments") or ["DATA"]
    folder = str(run.path.resolve())
    is_sound = result is not None and result.status == "ok"
    if is_sound and (run.path / files.MODEL).exists():
        return "Write each row's latents", shlex.join(["fondue", "encode", folder, *data])
    if any(str(v).startswith(CUSTOM) or v == "custom" for v in settings.to_dict().values()):
        return None  # A command can't repeat the user's own code.
    if is_sound and isinstance(result, SearchResult):
        size, rank = result.latent_dim, settings.model.rank
        sized = Request(latent_dim=size, rank=rank and size and min(rank, size))
        training = dataclasses.replace(settings, command="train", given=settings.given - {*LENGTHS})
        words = command_line(sized.resolve("train", training), data)
        return "Train a model of that size", shlex.join(words)
    if settings.search.estimate_on:
        return None
    if result is None:
        words = ["fondue", settings.command, *data, f"--run_dir={folder}"]
        return "Go on with it", shlex.join(words)
    if changes := remedy(result.status, settings).changes:
        words = command_line(changes.resolve(settings.command, settings), data)
        return "Try this", shlex.join(words)
    return None
