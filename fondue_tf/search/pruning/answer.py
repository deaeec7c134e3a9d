"""Makes the model of the chosen size, and describes its columns."""

import numpy as np

from fondue_tf.datasets.preprocessing.schema import ColumnSchema, Schema, dense_sample
from fondue_tf.evaluation import loadings
from fondue_tf.evaluation.outlier_scores import calibrate
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents, rotate
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.records.configs import as_given
from fondue_tf.records.searches import ColumnFit
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning.path import Path
from fondue_tf.training import train

_LOADING_ROWS = 4_000
_SCATTER_ROWS = 1_500


def answer_model(
    problem: Problem, path: Path, kl: np.ndarray, columns: np.ndarray, major: int
) -> tuple[VAE, tuple[ColumnFit, ...]]:
    """Return the path's present model without the latents that are off, and its columns.

    Args:
        problem: The search.
        path: The first fold, at the chosen size.
        kl: The KL of each latent that is on.
        columns: The held-out reconstruction term of each column.
        major: How many of the latents make most of the gain.
    """
    gated, fold = path.gated, path.fold
    gated.store()
    model = problem.make_model(gated.size, problem.model_seed(gated.size))
    if not copy_latents(gated.model, model, np.flatnonzero(gated.gates)[np.argsort(-kl)]):
        # Only the user knows where their own decoder keeps each latent, so it is trained anew.
        training, seed = as_given(problem.settings.training), problem.settings.seed
        return train(model, problem.training.data, training=training, seed=seed).model, ()
    described: tuple[ColumnFit, ...] = ()
    if isinstance(model, TableVAE):
        rows, schema = dense_sample(problem.training, _LOADING_ROWS), model.preprocessing
        (values, owners), means = loadings.linear_view(rows, schema), model.encode(rows)
        found = loadings.loadings(values, means)
        rotation = loadings.readable_rotation(found, major)
        rotate(model, rotation)
        explained = _explained(schema, path, columns).tolist()
        each = map(tuple, loadings.by_column(found @ rotation, owners).round(4).tolist())
        described = tuple(map(ColumnFit, schema.names, schema.kinds, explained, each))
    calibrate(model, gated.part(fold.training), gated.part(fold.validation))
    if problem.folder.path:
        shown = problem.training.sample(_SCATTER_ROWS, 0)
        evidence, labels = {"scatter": model.encode(shown)[:, :2]}, shown.data.labels
        if labels is not None and labels.ndim == 1:
            evidence["scatter_labels"] = labels[shown.rows].astype(str)
        problem.folder.add_evidence(evidence)
    return model, described


def _explained(schema: Schema, path: Path, columns: np.ndarray) -> np.ndarray:
    """Return Nagelkerke's R² of each column, which for a normal one is the share of variance."""
    alone, measured, most = path.stages[0].columns, np.ones(1), np.ones(1)
    if isinstance(schema, ColumnSchema):
        measured = np.maximum(
            schema.batch(path.gated.part(path.fold.validation)).mask.mean(0), 1e-6
        )
        is_discrete = [kind != "real" for kind in schema.kinds]
        most = np.where(is_discrete, np.maximum(-np.expm1(-2 * alone / measured), 0.05), 1)
    return np.clip(-np.expm1(-2 * np.maximum(alone - columns, 0) / measured) / most, 0, 1).round(4)
