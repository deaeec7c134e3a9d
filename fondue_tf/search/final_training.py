"""Goes on training the model of the size that a search chose."""

import dataclasses
import functools
import shutil

from fondue_tf import report
from fondue_tf.records import SearchResult, TrainConfig, files
from fondue_tf.records.configs import as_given
from fondue_tf.records.settings import LENGTHS, Settings
from fondue_tf.runs import RunFolder
from fondue_tf.search.run import Search
from fondue_tf.training import train


def train_answer(
    search: Search, found: SearchResult, folder: RunFolder, settings: Settings
) -> SearchResult:
    """Train in the subfolder `train`, and put the model in the search's folder too."""
    if found.status != "ok" or not found.latent_dim:
        search.progress.note("No model is trained, since the search has no answer to trust.")
        return found
    # The first format kept no model, and its `train` folder may hold one that began afresh.
    model, seed, factory = found.model, found.seed, search.factory
    if model is None or folder.version == 1:
        size, seed = found.latent_dim, settings.seed
        model = factory.make(size, seed) if factory.function else factory.config(size)
    with folder.open(settings):
        trained = train(
            model,
            search.dataset,
            preset=settings.general.preset,
            training=_training(settings),
            seed=seed,
            run_dir=folder.inside(files.TRAINED),
            progress=search.progress,
        )
        if trained.status != "ok":
            doubt = {"status": trained.status, "advice": trained.advice}
            return dataclasses.replace(found, trained=trained, model=None, **doubt)  # type: ignore[arg-type]
        result = dataclasses.replace(found, trained=trained, model=trained.model)
        if folder.path:
            saved = folder.path / files.TRAINED / files.MODEL
            folder.save(files.MODEL, functools.partial(shutil.copyfile, saved))
            folder.finish(result)
            report.write_if_missing(folder.path)
    return result


def _training(settings: Settings) -> TrainConfig:
    """Return the search's Adam, with the length that the user gave, if any."""
    return as_given(settings.training, set(LENGTHS) - (settings.given - {"max_steps"}))
