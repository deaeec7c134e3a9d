"""`evaluate`: what is worth knowing about a trained model, on some data."""

from typing import Any

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import ConfigError, DataError, collect_warnings
from fondue_tf.evaluation import disentanglement
from fondue_tf.evaluation.downstream import downstream_f1
from fondue_tf.evaluation.importance_sampling import log_likelihoods
from fondue_tf.evaluation.latents import represent
from fondue_tf.evaluation.layers import layer_dimensions
from fondue_tf.evaluation.losses import repeated_terms, warn_unless_bound
from fondue_tf.models import VAE, inference
from fondue_tf.records import Evaluation
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import EvaluationSettings, checked

_LATENT_ROWS = 100_000  # The most rows whose posteriors are held in memory at once.


def evaluate(
    model: VAE,
    data: Any,
    *,
    seed: int = 0,
    repeats: int = EvaluationSettings.repeats,
    importance_samples: int = EvaluationSettings.importance_samples,
    proposal: str = EvaluationSettings.proposal,
    max_samples: int | None = None,
    layers: bool = False,
    downstream: bool = False,
    factors: bool = False,
    labels: Any = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure a model's loss, its log-likelihood, and the use that it makes of its latents.

    Args:
        model: A trained `VAE`.
        data: Anything that `load_data` reads. Every row is used, so give rows held out.
        seed: Fixes the noise. Models evaluated with one seed get the same noise for each row.
        repeats: Monte Carlo repeats of the reconstruction term.
        importance_samples: Samples a row for the log-likelihood, or 0 to skip it.
        proposal: Where those come from: `posterior`, or `prior`, which is far looser but serves
            a posterior that has no density.
        max_samples: The most rows to use, drawn at random. By default all.
        layers: Whether to add `layer_dimensions`.
        downstream: Whether to add `downstream_f1`, on the data's own labels.
        factors: Whether to add `factor_scores`, taking the data's labels as its known factors.
        labels: Other labels for those two. Given with neither, they ask for `downstream`.
        progress: Told how the work is going.
    """
    if not isinstance(model, VAE):
        raise ConfigError(f"model must be a VAE; got {model!r}. `load_model` opens a saved one.")
    settings = EvaluationSettings(repeats, importance_samples, proposal, max_samples)
    seed, repeats, samples = checked("seed", seed), settings.repeats, settings.importance_samples
    from_prior, is_bound = proposal == "prior", model.covariance.is_bound
    with collect_warnings() as warnings:
        part = inference.rows(model, data).of_data()
        part = part.sample(settings.max_samples or len(part.rows), seed)
        warn_unless_bound(model)
        # These two come first, since bad labels can stop them.
        wants_f1 = downstream or (labels is not None and not factors)
        macro_f1 = downstream_f1(model, part, labels, seed=seed) if wants_f1 else None
        scores = _factor_scores(model, part, labels, seed, progress) if factors else {}
        reconstruction, kl = repeated_terms(model, part, seed, repeats)
        estimates = None
        if samples and (is_bound or from_prior) and model.covariance.has_prior:
            shown = progress or Progress()
            estimates = log_likelihoods(model, part, samples, seed, shown, from_prior)
        mean, variance, _ = represent(model, part.sample(_LATENT_ROWS, seed), seed, aligned=True)
        latent_kl = latent_statistics.latent_kl(mean, variance) if is_bound else None
        dimensions = layer_dimensions(model, part, seed=seed) if layers else None
    return Evaluation(
        loss=float(reconstruction.mean()) + kl,
        reconstruction=float(reconstruction.mean()),
        kl=kl,
        loss_sd=float(np.std(reconstruction, ddof=1)) if repeats > 1 else None,
        repeat_losses=tuple((reconstruction + kl).tolist()),
        is_bound=is_bound,
        log_likelihood=None if estimates is None else float(estimates.mean()),
        importance_samples=0 if estimates is None else samples,
        proposal=proposal,
        n_samples=len(part.rows),
        variable_types=latent_statistics.variable_types(variance),
        informative_dim=None if latent_kl is None else latent_statistics.informative_dim(latent_kl),
        latent_kl=None if latent_kl is None else tuple(latent_kl.tolist()),
        layer_dimensions=dimensions,
        macro_f1=macro_f1,
        warnings=tuple(warnings),
        **scores,
    )


def _factor_scores(
    model: VAE, part: Any, labels: Any, seed: int, progress: Progress | None
) -> dict[str, Any]:
    """Score the means of some rows against their factors, and encode no more rows than needed."""
    table = disentanglement.as_table(part.data.labels if labels is None else labels, len(part.data))
    is_known = table.notna().all(axis=1).to_numpy()
    known = part._replace(rows=part.rows[is_known[part.rows]])
    if not len(known.rows):
        raise DataError("No row has every factor. Check the labels.")
    used = known.sample(disentanglement.ROWS, seed)
    means = model.encode(used)
    scores = disentanglement.factor_scores(
        means, table.iloc[used.rows], seed=seed, progress=progress
    )
    return scores._asdict()
