"""How much each latent carries, from the means and variances of some rows' posteriors."""

import numpy as np

INFORMATIVE_KL = 0.1  # nats

_TYPE_TOLERANCE = 0.1


def latent_kl(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The KL of each latent's marginal posterior from N(0, 1), averaged over the rows."""
    variance = np.maximum(variance, np.finfo(np.float32).tiny, dtype=np.float64)
    return 0.5 * np.mean(
        np.square(mean, dtype=np.float64) + variance - 1 - np.log(variance), axis=0
    )


def informative_dim(kl: np.ndarray) -> int:
    """How many latents are in use, judged by their mean KL."""
    return int(np.sum(kl > INFORMATIVE_KL))


def variable_types(variance: np.ndarray) -> dict[str, int]:
    """Count the active, mixed and passive latents, from each latent's variance over the rows.

    Where that varies little, a latent is active if it is near 0 and passive if it is near 1.
    Every other latent is mixed.
    """
    typical = variance.mean(axis=0, dtype=np.float64)
    steady = variance.var(axis=0, dtype=np.float64) < _TYPE_TOLERANCE
    active = int(np.sum(steady & (typical <= _TYPE_TOLERANCE)))
    passive = int(np.sum(steady & (np.abs(typical - 1) <= _TYPE_TOLERANCE)))
    return {"active": active, "mixed": len(typical) - active - passive, "passive": passive}
