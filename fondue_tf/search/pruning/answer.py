"""Makes the model of the chosen size, and describes its columns."""

import functools
from typing import Any

import numpy as np

from fondue_tf.data.privacy import named_labels
from fondue_tf.dimension import latent_statistics
from fondue_tf.evaluation import factors, loadings
from fondue_tf.evaluation.outlier_scores import calibrate, fit_scores
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents, rotate
from fondue_tf.outputs.loadings import write_loadings
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.records import files
from fondue_tf.records.searches import ColumnFit
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training.callbacks import watching
from fondue_tf.training.early_stopping import EarlyStopping
from fondue_tf.training.feeding import Feed
from fondue_tf.training.measuring import Measured
from fondue_tf.training.trainer import Trainer

_LOADING_ROWS = 4_000
_SCATTER_ROWS = 1_500


def describe(problem: Problem, paths: list[Pruning], found: Measured, major: int) -> dict[str, Any]:
    """Return the fields of a result that come from the model of the chosen size.

    Args:
        problem: The search.
        paths: The folds. The first is at the chosen size.
        found: Its measurement there.
        major: How many of the latents make most of the gain.
    """
    path, schema, fields = paths[0], problem.models.schema, dict[str, Any]()
    order = latent_statistics.ranking(latent_statistics.latent_kl(found.mean, found.variance))
    model = problem.models.make(path.size, problem.model_seed(path.size))
    if not _copy(path, model, order):
        _train_anew(problem, path, model)
    if schema.kinds:
        fields = _columns(problem, model, _explained(schema, paths, found.columns), major)
    training, validation = map(path.trainer.feed.rows, path.fold)
    if problem.splitter.reserves_test:
        calibrate(model, training, problem.held_out)
    else:  # Rows are scarce, so each fold's model scores those that it didn't train on.
        others = [score for other in paths[1:] for score in _scores(problem, other, path.size)]
        calibrate(model, training, validation, others)
    if problem.folder.path:
        shown = problem.training.sample(_SCATTER_ROWS, 0)
        evidence, labels = {"scatter": model.encode(shown)[:, :2]}, shown.data.labels
        if labels is not None and labels.ndim == 1:
            evidence["scatter_labels"] = named_labels(labels)[shown.rows]
        problem.folder.add_evidence(evidence)
    return fields | {"model": model}


def _copy(path: Pruning, model: VAE, order: np.ndarray) -> bool:
    path.trainer.use(path.trainer.loop.state.average)
    return copy_latents(path.model, model, np.flatnonzero(path.model.gates.numpy())[order])


def _scores(problem: Problem, path: Pruning, size: int) -> tuple[float, ...]:
    """Return how odd a fold's held-out rows are to its model of a size."""
    path.go_to(size)
    model = problem.models.make(size, 0)
    if not _copy(path, model, np.arange(size)):
        return ()
    return fit_scores(model, *map(path.trainer.feed.rows, path.fold)).held_out


def _columns(problem: Problem, model: VAE, explained: np.ndarray, major: int) -> dict[str, Any]:
    """Turn the latents to where they can be read, and relate each column to them."""
    schema, rows = model.preprocessing, dense_sample(problem.training, _LOADING_ROWS)
    values, owners = loadings.linear_view(rows, schema)
    major = factors.major_dim(values, model.latent_dim) if schema.maskable else major
    found = loadings.loadings(values, model.encode(rows))
    rotation = loadings.readable_rotation(found, major)
    found = found @ rotation if rotate(model, rotation) else found
    oblique = factors.promax(found[:, :major])

    def rounded(array: np.ndarray) -> tuple[tuple[float, ...], ...]:
        return tuple(map(tuple, array.round(4).tolist()))

    each = (rounded(loadings.by_column(x, owners)) for x in (found.clip(-1, 1), oblique.pattern))
    columns = tuple(map(ColumnFit, schema.modelled.names, schema.kinds, explained.tolist(), *each))
    problem.folder.save(files.LOADINGS, functools.partial(write_loadings, columns))
    return {
        "columns": columns,
        "major_dim": major,
        "factor_correlations": rounded(oblique.correlations),
    }


def _train_anew(problem: Problem, path: Pruning, model: VAE) -> None:
    """Train a model whose decoder or covariance has no weights of each latent's own to copy."""
    feed, fold, settings = path.trainer.feed, path.fold, problem.settings
    model.start(feed.rows(fold.training))
    model.prior_strength.assign(path.model.prior_strength)
    trainer = Trainer(model, feed, settings, model.seed, rows=fold.training, averages=True)
    stopping = EarlyStopping(trainer, Feed(feed.rows(fold.validation), model.preprocessing))
    steps = settings.training.length(len(fold.training)) or settings.training.max_steps or 0
    trainer.observers.append(stopping)
    with watching(problem.callbacks, trainer, steps, problem.held_out):
        trainer.run(steps, lambda step, text: problem.progress.advance("Model", step, steps, text))
    stopping.restore_best()


def _explained(schema: Any, paths: list[Pruning], first: np.ndarray) -> np.ndarray:
    """Return Nagelkerke's R² of each column, which for a normal one is the share of variance."""
    held_out, size = [path.fold.validation for path in paths], paths[0].size
    # A fold that skipped this size has a wider one that is as good.
    rest = [path.stages[min(n for n in path.stages if n >= size)].columns for path in paths[1:]]
    alone, columns = (
        np.average(each, axis=0, weights=[*map(len, held_out)])
        for each in ([path.stages[0].columns for path in paths], [first, *rest])
    )
    measured, most = np.ones(1), np.ones(1)
    if schema.maskable:
        batch = schema.batch(paths[0].trainer.feed.rows(np.concatenate(held_out)))
        measured, is_discrete = (
            np.maximum(batch.mask.mean(0), 1e-6),
            [k != "real" for k in schema.kinds],
        )
        most = np.where(is_discrete, np.maximum(-np.expm1(-2 * alone / measured), 0.05), 1)
    return np.clip(-np.expm1(-2 * np.maximum(alone - columns, 0) / measured) / most, 0, 1).round(4)
