"""log p(x), by importance sampling (Burda, Grosse and Salakhutdinov, 2016)."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from keras import ops
from scipy.special import logsumexp

from fondue_tf.data.dataset import Part
from fondue_tf.models import VAE, inference
from fondue_tf.preprocessing import Batch
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import generator

# Maps noise to a z for each row and to its −2 log q(z), without the constant that q shares with the
# prior.
Proposal: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def log_likelihoods(
    model: VAE, part: Part, samples: int, seed: int, progress: Progress, from_prior: bool = False
) -> np.ndarray:
    """log (1/K) Σₖ p(x | zₖ) p(zₖ) / q(zₖ) for each row, with K samples from q.

    Its expectation is below log p(x), and rises to it with K. q is the posterior, or the prior,
    which is far looser but needs no posterior density. Memory grows with neither K nor the batches.
    """
    covariance, rng = model.covariance, generator(seed, "importance samples")
    width = model.latent_dim if from_prior else covariance.noise_dim
    whitens = width != model.latent_dim
    estimates = np.full(len(part.rows), -np.inf)
    progress.advance("Log-likelihood", 0, len(estimates))
    for span, batch in inference.batches(model, part, model.latent_dim * width * whitens):
        size = span.stop - span.start
        propose = _prior if from_prior else _posterior(model, batch, whitens)
        for group in inference.spans(samples, size * max(math.prod(model.datum_shape), 256)):
            count = group.stop - group.start
            draws = rng.standard_normal((count, size, width), np.float32)
            latents, under_q = map(np.concatenate, zip(*map(propose, draws), strict=True))
            copies = batch.map(lambda x, n=count: ops.concatenate([x] * n))  # type: ignore[misc]
            outputs = model.generate(latents, copies.covariates)
            fits = ops.sum(model.likelihood.log_prob(copies, outputs), axis=1)
            weights = 0.5 * (under_q - _squares(latents)) + ops.convert_to_numpy(fits)
            total = logsumexp(weights.reshape(count, -1), axis=0)
            estimates[span] = np.logaddexp(estimates[span], total)
        progress.advance("Log-likelihood", span.stop, len(estimates))
    return estimates - math.log(samples)


def _prior(noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return noise, _squares(noise)


def _posterior(model: VAE, batch: Batch, whitens: bool) -> Proposal:
    covariance = model.covariance
    mean, parameters = model.infer(batch)
    log_determinant = ops.convert_to_numpy(covariance.log_determinant(parameters))
    basis = None
    # With more noise dimensions than latents, only the noise in the scale matrix's row space moves
    # z.
    if whitens:
        scale = ops.convert_to_numpy(covariance.scale(parameters)).astype(np.float64)
        basis = np.linalg.qr(scale.transpose(0, 2, 1)).Q

    def propose(noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latents = mean + covariance.deviation(parameters, ops.convert_to_tensor(noise))
        white = noise if basis is None else (noise[:, None, :] @ basis)[:, 0]
        return ops.convert_to_numpy(latents), _squares(white) + log_determinant

    return propose


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.square(rows, dtype=np.float64).sum(axis=1)
