"""Makes the result and the model of a search that the linear model has decided."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.datasets.splitting import Fold
from fondue_tf.evaluation.latents import represent
from fondue_tf.evaluation.losses import baseline_loss, held_out_terms
from fondue_tf.evaluation.outlier_scores import fit_scores
from fondue_tf.models import VAE
from fondue_tf.models.diagonal import Diagonal
from fondue_tf.models.factor_networks import START_ROWS, FactorEncoder
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.prose import sentences
from fondue_tf.records import Check, SearchResult
from fondue_tf.records.seeds import generator
from fondue_tf.records.settings import LENGTHS
from fondue_tf.search.fits import fit_of_posteriors
from fondue_tf.search.linear import ties
from fondue_tf.search.linear.curve import loss_by_size
from fondue_tf.search.linear.factor_model import Sample
from fondue_tf.search.linear.reading import read_numbers
from fondue_tf.search.linear.verdict import Verdict, judge
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import handover, rules
from fondue_tf.training.feeding import Feed


def verdict_on(problem: Problem) -> Verdict | None:
    """Return the linear model's verdict, or None if it doesn't apply to this search.

    It applies only if factor analysis is a special case of the model being searched.
    """
    schema: Any = problem.models.schema
    example = problem.models.example
    is_usual = isinstance(example.encoder, FactorEncoder) and not problem.models.function
    if not (is_usual and schema.maskable and example.beta == 1):
        return None
    return judge(problem.splitter, schema)


def conclude(problem: Problem, verdict: Verdict, **fields: Any) -> SearchResult:
    """Return the result and its model at the linear count. `fields` are added to the result."""
    size = verdict.count.size
    pool, folds = problem.splitter.folds()
    training, validation = _parts(pool, folds[0])
    model = problem.models.make(size, problem.model_seed(size))
    _start(model, training)
    steps = 0
    if _needs_training(problem, verdict, model):
        model.prior_strength.assign(rules.NEARLY_LINEAR)
        feed = Feed(pool, model.preprocessing, hides=True)
        trainer = handover.train(
            problem, model, feed, folds[0], rules.FINAL.steps, rules.FINAL_RATE
        )
        steps = trainer.step

    known = None
    if verdict.inputs is not None:
        loadings = verdict.count.fitted.model.loadings
        known = handover.Known(verdict.inputs, loadings, verdict.straight_liners)
    fields |= handover.columns(problem, model, size, known=known)
    handover.finish(problem, model, training, validation, _scores(problem, size, pool, folds[1:]))

    width = verdict.values.shape[1]
    widest = min(max(verdict.count.high, size + rules.SIZES_BEYOND), width)
    rng = generator(problem.settings.seed, "curve")
    curve, rows = loss_by_size(verdict.values, size, widest, rng)
    loss = held_out_terms(model, validation, problem.settings.seed).loss
    latents = represent(model, validation, 0)
    fit = dataclasses.replace(
        fit_of_posteriors(latents.mean, latents.variance),
        train_steps=steps,
        loss=loss,
        held_out_gain=baseline_loss(model, dense_sample(training, START_ROWS), validation) - loss,
    )
    fields["train_steps"] = fields.get("train_steps", 0) + steps
    fields["models_trained"] = fields.get("models_trained", 0) + bool(steps)
    result = SearchResult(
        "ok",
        latent_dim=size,
        decided_by="linear" if verdict.inputs is not None else "changes",
        loss_by_size=curve,
        fit=fit,
        checks=(Check(fields["train_steps"], size, None, loss),),
        stopped="pruned",
        model=model,
        **fields,
    )
    notes = sentences.linear(result, len(verdict.values), rows, verdict.trending)
    return dataclasses.replace(result, notes=tuple(notes))


def _parts(pool: Part, fold: Fold) -> tuple[Part, Part]:
    return Part(pool.data, pool.rows[fold.training]), Part(pool.data, pool.rows[fold.validation])


def _start(model: VAE, training: Part) -> None:
    """Set a model's weights so that it equals the factor analysis of the training rows."""
    schema: Any = model.preprocessing
    values, inputs = read_numbers(dense_sample(training, START_ROWS, schema), schema)
    noise = np.ones(schema.output_shape)
    if len(inputs) > model.latent_dim:
        sample = Sample(values)
        noise[inputs] = sample.fit(model.latent_dim, sample.independent()).model.noise
    model.encoder.start(model, training, noise)


def _needs_training(problem: Problem, verdict: Verdict, model: VAE) -> bool:
    """Tell whether the factor analysis falls short of the best model, or training was asked for.

    The posterior of a factor analysis is exact for complete rows of continuous values. With gaps or
    coarse ratings, the encoder must be trained to allow for the extra uncertainty.
    """
    if problem.callbacks or problem.settings.given & {*LENGTHS}:
        return True
    if verdict.why_not_enough or not isinstance(model.covariance, Diagonal):
        return True
    measured = 1 - np.isnan(verdict.values).mean(axis=0)
    kept = measured * np.square(ties.hermite_coefficients(verdict.values)[0])
    return bool(1 - kept.mean() > rules.LITTLE_LOST)


def _scores(problem: Problem, size: int, pool: Part, folds: list[Fold]) -> Iterator[float]:
    """Yield each fold's held-out outlier scores, under a factor analysis of its training rows."""
    model = problem.models.make(size, 0, covariance="diagonal", rank=None)
    for fold in folds:
        training, validation = _parts(pool, fold)
        _start(model, training)
        yield from fit_scores(model, training, validation).held_out
