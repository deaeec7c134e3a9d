"""How much each latent carries, from the means and variances of some rows' posteriors."""

import numpy as np

INFORMATIVE_KL = 0.1  # nats; a latent with less is never in use

_SURE_KL = 1.0  # A latent with more always is.
_QUIET_KL = 0.05  # Differences below this mean nothing.
_TYPE_TOLERANCE = 0.1


def latent_kl(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The KL of each latent's marginal posterior from N(0, 1), averaged over the rows."""
    variance = np.maximum(variance, np.finfo(np.float32).tiny, dtype=np.float64)
    return 0.5 * np.mean(
        np.square(mean, dtype=np.float64) + variance - 1 - np.log(variance), axis=0
    )


def ranking(kl: np.ndarray) -> np.ndarray:
    """The latents in order of falling KL."""
    return np.argsort(-kl, kind="stable")


def informative_dim(kl: np.ndarray) -> int:
    """How many latents are in use: those before the steepest fall in the ranked KL.

    No fixed cut serves, since a convolutional network's idle latents go quiet slowly.

    >>> informative_dim(np.array([4, 3, 1.2, 0.3, 0.25, 0.2, 0.12, 0.08]))
    3
    >>> informative_dim(np.array([4, 1, 0.4, 0.002, 0.001]))
    3
    """
    ranked = kl[ranking(kl)]
    following = np.maximum(np.append(ranked[1:], 0), _QUIET_KL)
    falls = np.where((ranked > INFORMATIVE_KL) & (following < _SURE_KL), ranked / following, 0)
    return int(np.argmax(falls)) + 1 if falls.any() else 0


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
