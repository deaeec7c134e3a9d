"""Makes the model of the chosen size, and describes its columns."""

from typing import Any

import numpy as np

from fondue_tf.datasets.preprocessing.base import dense_sample
from fondue_tf.evaluation import loadings
from fondue_tf.evaluation.examples import examples
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents, rotate
from fondue_tf.records.searches import ColumnFit
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training.callbacks import watching
from fondue_tf.training.early_stopping import EarlyStopping
from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Trainer

_LOADING_ROWS = 4_000
_SCATTER_ROWS = 1_500


def answer_model(
    problem: Problem, path: Pruning, kl: np.ndarray, columns: np.ndarray, major: int
) -> tuple[VAE, tuple[ColumnFit, ...]]:
    """Return the path's present model without the latents that are off, and its columns.

    Args:
        problem: The search.
        path: The first fold, at the chosen size.
        kl: The KL of each latent that is on.
        columns: The held-out reconstruction term of each column.
        major: How many of the latents make most of the gain.
    """
    wide, size, schema = path.model, path.size, problem.models.schema
    path.trainer.use(path.trainer.loop.state.average)
    training, validation = map(path.trainer.feed.rows, path.fold)
    model = problem.models.make(size, problem.model_seed(size))
    if not copy_latents(wide, model, np.flatnonzero(wide.gates.numpy())[np.argsort(-kl)]):
        _train_anew(problem, path, model)
    described: tuple[ColumnFit, ...] = ()
    if schema.kinds:
        rows = dense_sample(problem.training, _LOADING_ROWS)
        values, owners = loadings.linear_view(rows, schema)
        found = loadings.loadings(values, model.encode(rows))
        rotation = loadings.readable_rotation(found, major)
        found = found @ rotation if rotate(model, rotation) else found
        explained = _explained(schema, path, columns).tolist()
        each = map(tuple, loadings.by_column(found, owners).round(4).tolist())
        described = tuple(map(ColumnFit, schema.names, schema.kinds, explained, each))
    calibrate(model, training, validation)
    if problem.folder.path:
        shown = problem.training.sample(_SCATTER_ROWS, 0)
        evidence, labels = {"scatter": model.encode(shown)[:, :2]}, shown.data.labels
        if labels is not None and labels.ndim == 1:
            evidence["scatter_labels"] = labels[shown.rows].astype(str)
        if not described:
            evidence |= {f"{k}_{size}": v for k, v in examples(model, problem.held_out).items()}
        problem.folder.add_evidence(evidence)
    return model, described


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


def _explained(schema: Any, path: Pruning, columns: np.ndarray) -> np.ndarray:
    """Return Nagelkerke's R² of each column, which for a normal one is the share of variance."""
    alone, measured, most = path.stages[0].columns, np.ones(1), np.ones(1)
    if schema.maskable:
        measured = np.maximum(
            schema.batch(path.trainer.feed.rows(path.fold.validation)).mask.mean(0), 1e-6
        )
        is_discrete = [kind != "real" for kind in schema.kinds]
        most = np.where(is_discrete, np.maximum(-np.expm1(-2 * alone / measured), 0.05), 1)
    return np.clip(-np.expm1(-2 * np.maximum(alone - columns, 0) / measured) / most, 0, 1).round(4)
