"""What every preprocessing offers."""

import abc
from typing import Any, ClassVar

import numpy as np

from fondue_tf.datasets.dataset import Dataset, Part
from fondue_tf.datasets.preprocessing.batch import Batch
from fondue_tf.errors import DataError
from fondue_tf.records.base import Record


class Preprocessing(Record, abc.ABC):
    """A transformation fitted on the training part."""

    kind: ClassVar[str]  # its name in a saved model

    @abc.abstractmethod
    def load(self, source: Any, **options: Any) -> Dataset:
        """Read new data into the layout of the training data, ready for `apply`.

        The options are those of `load_data`.
        """

    @property
    @abc.abstractmethod
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one datum as the model sees it."""

    @abc.abstractmethod
    def apply(self, batch: np.ndarray) -> np.ndarray:
        """The model's input: float32, or for images uint8 in which 255 stands for 1."""

    def batch(self, part: Part) -> Batch:
        """Read and preprocess some rows."""
        return Batch(self.apply(np.asarray(part.data.inputs[part.rows])))

    @abc.abstractmethod
    def undo(self, batch: np.ndarray) -> np.ndarray:
        """The model's output, in the data's own units."""

    @abc.abstractmethod
    def describe(self) -> str:
        """What it does, in a few words."""

    def to_config(self) -> dict[str, Any]:
        """The JSON form that `restore` reads."""
        return {"kind": self.kind, **self.to_dict()}


def check_varies(varies: bool, part: Part) -> None:
    """Refuse data in which nothing varies."""
    if not varies:
        raise DataError(
            f"{part.data.name} is constant, so there is nothing to learn or measure. Check that "
            "the right array or columns were given."
        )
