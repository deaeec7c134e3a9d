"""Training the size that a search chose."""

import dataclasses
import functools
import shutil
from collections.abc import Mapping
from typing import Any

from fondue_tf import backend, report
from fondue_tf.records import SearchResult, TrainConfig, files, presets
from fondue_tf.runs import RunFolder
from fondue_tf.search import makers
from fondue_tf.search.run import Search
from fondue_tf.training import train

_LENGTHS = ("steps", "epochs")


def train_answer(
    search: Search, found: SearchResult, folder: RunFolder, settings: Mapping[str, Any]
) -> SearchResult:
    """Train in the subfolder `train`, and put the model in the search's folder too."""
    if found.status != "ok" or found.latent_dim is None:
        search.progress.note("No model is trained, since the search has no answer to trust.")
        return found
    size, seed = found.latent_dim, settings["seed"]
    own = "model" in settings
    with folder.open(settings, backend.describe_device()):
        trained = train(
            search.make_model(size, seed) if own else makers.config_at(settings, size),
            search.dataset,
            preset=settings.get("preset"),
            training=_training(found, settings),
            seed=seed,
            run_dir=folder.inside(files.TRAINED),
            progress=search.progress,
        )
        result = dataclasses.replace(found, trained=trained)
        if trained.status != "ok":
            result = dataclasses.replace(result, status=trained.status, advice=trained.advice)
        elif folder.path:
            saved = folder.path / files.TRAINED / files.MODEL
            folder.save(files.MODEL, functools.partial(shutil.copyfile, saved))
            folder.finish(result)
            report.write_if_missing(folder.path)
    return result


def _training(found: SearchResult, settings: Mapping[str, Any]) -> TrainConfig:
    """The search's Adam, for the length that the user gave or else for `train`'s own."""
    values = {field.name: settings.get(field.name) for field in dataclasses.fields(TrainConfig)}
    usual = presets.resolve("search", {"preset": settings.get("preset")})
    values |= {name: None for name in _LENGTHS if values[name] == usual.get(name)}
    values["steps"] = found.steps_before_overfitting or values["steps"]
    return TrainConfig(**values)
