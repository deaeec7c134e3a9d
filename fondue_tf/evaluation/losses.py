"""The terms of the loss, over some rows or for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from fondue_tf.data.dataset import Part
from fondue_tf.errors import BoundWarning, warn
from fondue_tf.models import VAE, inference
from fondue_tf.preprocessing import Batch
from fondue_tf.records.seeds import generator

_NOISE_ROWS = 256
_SCORE_PAIRS = 4
_OVERFLOW = 1e37  # the loss of a row whose values overflow the networks
_HELD_OUT_DRAWS = 2_000


class LossTerms(NamedTuple):
    """In nats: means over the rows, or an array with a value for each."""

    reconstruction: Any
    kl: Any

    @property
    def loss(self) -> Any:
        """The negative ELBO: no β weighs the KL."""
        return self.reconstruction + self.kl

    def objective(self, beta: float) -> Any:
        """What training lowers."""
        return self.reconstruction + beta * self.kl


def warn_unless_bound(model: VAE) -> None:
    """Warn if the model's loss isn't a bound on the likelihood, and so can't be compared."""
    if model.covariance.is_bound:
        return
    cause = "It has no true KL term"
    if model.covariance.has_prior:
        cause = (
            "Below full rank, the published rp covariance has an infinite KL, and `kl` is the "
            "paper's stand-in, which can be negative. --covariance=rp_diagonal is the valid variant"
        )
    warn(
        "This model's loss is not a bound on the likelihood, and can't be compared with that of "
        f"another covariance. {cause}.",
        BoundWarning,
    )


def paired_noise(seed: int, repeat: int, span: slice, width: int) -> np.ndarray:
    """Return standard normal noise for some rows, the same for any latent size and batching."""
    blocks = range(span.start // _NOISE_ROWS, (span.stop - 1) // _NOISE_ROWS + 1)
    streams = (generator(seed, "paired noise", repeat, block) for block in blocks)
    noise = np.hstack([rng.standard_normal((width, _NOISE_ROWS), np.float32) for rng in streams])
    return noise.T[span.start % _NOISE_ROWS :][: span.stop - span.start]


def loss_terms(model: VAE, part: Part, seed: int) -> LossTerms:
    """Estimate the terms with one sample of z for each row."""
    reconstruction, kl = repeated_terms(model, part, seed, 1)
    return LossTerms(float(reconstruction[0]), kl)


def held_out_terms(model: VAE, part: Part, seed: int) -> LossTerms:
    """`loss_terms`, with more samples of z where the rows are few.

    With one sample for each of, say, twenty rows, Monte Carlo noise would hide the differences
    between sizes.
    """
    draws = max(_HELD_OUT_DRAWS // len(part.rows), 1)
    return loss_terms(model, Part(part.data, part.rows.repeat(draws)), seed)


def baseline_losses(model: VAE, known: Part, part: Part) -> np.ndarray:
    """Return each row's loss with no latent, for a model that has seen only the `known` rows."""
    inputs = (ops.convert_to_numpy(batch.inputs) for _, batch in inference.batches(model, known))
    mean = np.asarray(sum(np.nansum(each, axis=0) for each in inputs) / len(known.rows), np.float32)
    fits = (model.likelihood.baseline(batch, mean) for _, batch in inference.batches(model, part))
    return -np.concatenate([ops.convert_to_numpy(each).sum(axis=1, dtype=float) for each in fits])


def baseline_loss(model: VAE, known: Part, part: Part) -> float:
    """Return the mean of `baseline_losses`."""
    return float(baseline_losses(model, known, part).mean())


def why_no_better(model: VAE) -> str:
    """Name a mistake that keeps a model from beating the mean, if it has one that we can see."""
    outputs = ops.convert_to_numpy(
        model.generate(5 * paired_noise(0, 0, slice(0, 64), model.latent_dim))
    )
    if model.architecture != "custom" or outputs.min() < 0:
        return ""
    return (
        f"Its decoder seems to end in a {'sigmoid' if outputs.max() <= 1 else 'ReLU'}, but must "
        "give logits or means that are free to be negative. Remove that last activation."
    )


def repeated_terms(model: VAE, part: Part, seed: int, repeats: int) -> LossTerms:
    """The reconstruction term of each Monte Carlo repeat, and the KL, which is exact."""
    totals, width = np.zeros(repeats + 1), model.covariance.noise_dim
    for span, batch in inference.batches(model, part):
        draws = (paired_noise(seed, repeat, span, width) for repeat in range(repeats))
        with np.errstate(invalid="ignore"):  # A diverged model may give infinities of both signs.
            totals += _by_row(model, batch, draws).sum(axis=1, dtype=np.float64)
    means = totals / len(part.rows)
    return LossTerms(means[:-1], float(means[-1]))


def score(model: VAE, data: Any, *, seed: int = 0) -> LossTerms:
    """Each row's `reconstruction` and `kl`, in nats. An odd row has a large sum.

    Every row gets the same eight draws of the noise, so its score depends neither on its position
    in the data nor on luckier draws than another row's.
    """
    return LossTerms(*np.concatenate(list(score_batches(model, data, seed))).T)


def score_batches(model: VAE, data: Any, seed: int) -> Iterator[np.ndarray]:
    """`score`, a batch at a time, as two columns."""
    warn_unless_bound(model)
    size = (_SCORE_PAIRS, 1, model.covariance.noise_dim)
    half = generator(seed, "score").standard_normal(size, np.float32)
    part = inference.rows(model, data)
    for span, batch in inference.batches(model, part):
        draws = (noise.repeat(span.stop - span.start, axis=0) for noise in (*half, *-half))
        terms = _by_row(model, batch, draws)
        with np.errstate(over="ignore", invalid="ignore"):
            pair = np.stack([terms[:-1].mean(axis=0), terms[-1]], axis=1)
        yield part.blanked(np.nan_to_num(pair, nan=_OVERFLOW, posinf=_OVERFLOW), span)


def _by_row(model: VAE, batch: Batch, draws: Iterator[np.ndarray]) -> np.ndarray:
    """A row of reconstruction terms for each draw of the noise, and a last row of KLs."""
    posterior, terms = model.infer(batch), []
    for noise in draws:
        found = model.terms(batch, ops.convert_to_tensor(noise), posterior=posterior)
        terms.append(found["reconstruction"])
    return ops.convert_to_numpy(ops.stack([*terms, found["kl"]]))
