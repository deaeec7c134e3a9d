"""What a model is fed."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Batch(NamedTuple):
    """Some preprocessed rows, as arrays or tensors that have the rows on their first axis.

    Attributes:
        inputs: What the encoder reads.
        targets: What the likelihood scores, or None if that is the inputs.
        mask: Which cells were measured, or None if all were.
        covariates: What the model is conditioned on, or None.
        projections: The rows' precomputed random projections, for an `rp` covariance, or None.
    """

    inputs: Any
    targets: Any = None
    mask: Any = None
    covariates: Any = None
    projections: Any = None

    def map(self, function: Callable[[Any], Any]) -> "Batch":
        """Apply a function to each array."""
        return Batch(*(None if array is None else function(array) for array in self))
