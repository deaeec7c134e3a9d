"""Makes the model of the chosen size from the pruned network."""

from typing import Any

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.evaluation.outlier_scores import fit_scores
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import handover
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training.measuring import Measured


def describe(problem: Problem, paths: list[Pruning], found: Measured, major: int) -> dict[str, Any]:
    """Return the fields of a result that come from the model of the chosen size.

    Args:
        problem: The search.
        paths: The folds. The first is at the chosen size.
        found: The first fold's held-out measurement at that size.
        major: How many of the latents make most of the gain.
    """
    path, schema, fields = paths[0], problem.models.schema, dict[str, Any]()
    order = latent_statistics.ranking(latent_statistics.latent_kl(found.mean, found.variance))
    model = problem.models.make(path.size, problem.model_seed(path.size))
    # Copying fails if the decoder or covariance doesn't keep separate weights for each latent. The
    # model is then trained from the start.
    if not _copy(path, model, order):
        model.start(path.trainer.feed.rows(path.fold.training))
        model.prior_strength.assign(path.model.prior_strength)
        handover.train(problem, model, path.trainer.feed, path.fold)
    if schema.kinds:
        explained = _explained(schema, paths, found.columns)
        fields = handover.columns(problem, model, major, explained=explained)
    others = (score for other in paths[1:] for score in _scores(problem, other, path.size))
    training, validation = map(path.trainer.feed.rows, path.fold)
    handover.finish(problem, model, training, validation, others)
    return fields | {"model": model}


def _copy(path: Pruning, model: VAE, order: np.ndarray) -> bool:
    path.trainer.use(path.trainer.loop.state.average)
    return copy_latents(path.model, model, np.flatnonzero(path.model.gates.numpy())[order])


def _scores(problem: Problem, path: Pruning, size: int) -> tuple[float, ...]:
    """Return the outlier scores of a fold's held-out rows, under its own model of this size."""
    path.go_to(size)
    model = problem.models.make(size, 0)
    if not _copy(path, model, np.arange(size)):
        return ()
    return fit_scores(model, *map(path.trainer.feed.rows, path.fold)).held_out


def _explained(schema: Any, paths: list[Pruning], first: np.ndarray) -> np.ndarray:
    """Return each column's Nagelkerke R². For a normal column it is the variance explained."""
    held_out, size = [path.fold.validation for path in paths], paths[0].size
    # For a fold that skipped this size, use its next larger size, whose loss is as good.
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
