"""Makes the model of the chosen size ready for use, and describes its columns."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes

from fondue_tf.data.dataset import Part
from fondue_tf.data.privacy import named_labels
from fondue_tf.datasets.splitting import Fold
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import rotate
from fondue_tf.outputs.loadings import write_loadings
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.records import files
from fondue_tf.records.searches import ColumnFit
from fondue_tf.search.linear.major import major_dim
from fondue_tf.search.linear.rotation import promax
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import loadings
from fondue_tf.training.callbacks import watching
from fondue_tf.training.early_stopping import USUAL_PATIENCE, EarlyStopping
from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Trainer

_LOADING_ROWS = 4_000
_SCATTER_ROWS = 1_500


class Known(NamedTuple):
    """The loadings of some inputs, from a factor analysis of every row but those `left_out`."""

    inputs: np.ndarray
    loadings: np.ndarray
    left_out: tuple[int, ...]


def train(
    problem: Problem,
    model: VAE,
    feed: Feed,
    fold: Fold,
    patience: int = USUAL_PATIENCE,
    rate: float | None = None,
) -> Trainer:
    """Train an initialised model, and leave it with the weights of its least held-out loss."""
    settings = problem.settings
    trainer = Trainer(model, feed, settings, model.seed, rows=fold.training, averages=True)
    validation = Feed(feed.rows(fold.validation), model.preprocessing)
    stopping = EarlyStopping(trainer, validation, patience)
    steps = settings.training.length(len(fold.training)) or settings.training.max_steps or 0
    trainer.observers.append(stopping)

    def report(step: int, text: str) -> None:
        problem.progress.advance("Model", step, steps, text)

    with watching(problem.callbacks, trainer, steps, problem.held_out):
        trainer.run(steps, report, rate=rate)
    stopping.restore_best()
    return trainer


def columns(
    problem: Problem,
    model: VAE,
    major: int,
    explained: np.ndarray | None = None,
    known: Known | None = None,
) -> dict[str, Any]:
    """Rotate the latents to be interpretable, and return the result's fields on the columns.

    Args:
        problem: The search.
        model: The model of the chosen size.
        major: The number of major latents, for data that isn't a table of mixed columns.
        explained: The share of each column that the model explains. By default the column's
            communality.
        known: Loadings to report in place of the model's own, which saw fewer rows.
    """
    schema = model.preprocessing
    counted = np.setdiff1d(problem.splitter.rows, known.left_out if known else (), True)
    rows = dense_sample(problem.splitter.drawn(counted), _LOADING_ROWS)
    view = loadings.linear_view(rows, schema)
    if schema.maskable:
        major = major_dim(view.values, model.latent_dim)
    found = loadings.loadings(view, model.encode(rows))
    if known:
        turn = orthogonal_procrustes(known.loadings, found[known.inputs])[0]
        found[known.inputs] = known.loadings @ turn
        # A two-level category has a second input, which mirrors the first. Zero its loadings so
        # that the column isn't counted twice.
        for first in known.inputs:
            found[(view.owners == view.owners[first]) & (np.arange(len(found)) > first)] = 0
    rotation = loadings.readable_rotation(found, major)
    if rotate(model, rotation):
        found = found @ rotation
    oblique = promax(found[:, :major])
    by_column = loadings.by_column(found.clip(-1, 1), view.owners)
    if explained is None:
        explained = np.square(by_column).sum(axis=1).clip(max=1).round(4)
    pattern = loadings.by_column(oblique.pattern, view.owners)
    each = schema.modelled.names, schema.kinds, explained.tolist()
    fits = tuple(map(ColumnFit, *each, _rounded(by_column), _rounded(pattern)))
    problem.folder.save(files.LOADINGS, functools.partial(write_loadings, fits))
    return {
        "columns": fits,
        "major_dim": major,
        "factor_correlations": _rounded(oblique.correlations),
    }


def finish(
    problem: Problem, model: VAE, training: Part, validation: Part, others: Iterable[float]
) -> None:
    """Calibrate a model's outlier scores, and save its first two latents for the report's plot.

    `others` are the held-out scores of the other folds' models. They are used only if there are too
    few rows to reserve a test part.
    """
    if problem.splitter.reserves_test:
        calibrate(model, training, problem.held_out)
    else:
        calibrate(model, training, validation, list(others))
    if problem.folder.path:
        shown = problem.training.sample(_SCATTER_ROWS, 0)
        evidence = {"scatter": model.encode(shown)[:, :2]}
        labels = shown.data.labels
        if labels is not None and labels.ndim == 1:
            evidence["scatter_labels"] = named_labels(labels)[shown.rows]
        problem.folder.add_evidence(evidence)


def _rounded(array: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, array.round(4).tolist()))
