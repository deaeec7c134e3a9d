"""What a model is fed."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Batch(NamedTuple):
    """Some preprocessed rows, as arrays or tensors that have the rows on their first axis.

    Attributes:
        inputs: What the encoder reads.
        targets: What the likelihood scores, or None if that is the inputs.
        mask: Which cells were measured, or None if all were.
        covariates: What the model is told about each row, or None.
        projections: Each row's stored random projection, or None for the model to compute it.
    """

    inputs: Any
    targets: Any = None
    mask: Any = None
    covariates: Any = None
    projections: Any = None

    @classmethod
    def of(cls, inputs: Any) -> "Batch":
        """Return a batch as it is, or a batch of these inputs alone."""
        return inputs if isinstance(inputs, Batch) else cls(inputs)

    def map(self, function: Callable[[Any], Any]) -> "Batch":
        """Apply a function to each array."""
        return Batch(*(None if array is None else function(array) for array in self))

    def unwrap(self) -> Any:
        """Return the inputs if there is nothing else, since a user's model expects a tensor."""
        return self.inputs if all(array is None for array in self[1:]) else self
