"""What every schema offers."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import DataError
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.records.base import Record

_SAMPLE_VALUES = 2**24


class Linear(NamedTuple):
    """Rows of plain numbers.

    Attributes:
        owners: The column that each value belongs to.
        shares: For a category's level, the share of the rows that have it; otherwise 0.
    """

    values: np.ndarray
    owners: np.ndarray
    shares: np.ndarray


class Schema(Record):
    """Turns rows into a `Batch`, and a model's outputs back into rows.

    Attributes:
        kind: Its name in a saved model. An unfitted schema has none, and is falsy.
        is_image: Whether the rows are images.
        background: The median intensity of images, as the model sees it.
        maskable: How many cells of a row can be left out of the loss, if any can.
        covariate_width: The width of a batch's covariates.
        derived: The rules of the columns that are computed from others, if there are any.
        spec: How a table's cells are read and written.
        ranges: For each of a table's columns, the range that new data should overlap, or None.
    """

    kind: ClassVar[str] = ""
    is_image = False
    background = 0.0
    maskable = 0
    covariate_width = 0
    derived: Any = None
    spec: TableSpec | None = None
    ranges: tuple[tuple[float, float] | None, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.kind)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one datum as the model sees it."""
        raise NotImplementedError

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one datum as given, before any reduction of an image to components."""
        return self.output_shape

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each of a row's values."""
        stem = "pixel" if self.is_image else "x"
        return tuple(f"{stem}{number}" for number in range(math.prod(self.input_shape)))

    @property
    def has_names(self) -> bool:
        """Whether new data's columns are found by their names."""
        return False

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The levels of each column that is a category."""
        return {}

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kind of each column whose noise is learned."""
        return ()

    @property
    def writers(self) -> dict[str, ColumnSpec]:
        """The spec of each column that has words or a spelling of its own, by `names`."""
        if self.spec is None:
            return {}
        specs = zip(self.names, map(self.spec.__getitem__, self.spec.inputs), strict=True)
        return {name: own for name, own in specs if own.holds_words or own.format.is_spelled}

    @property
    def rules(self) -> tuple[dict[str, Any], ...]:
        """Each derived column's `name`, its `rule` in words, and the columns that it is `from`."""
        rows = self.derived.summary() if self.derived else ()
        return tuple(row | {"from": tuple(row["from"])} for row in rows)

    @property
    def skip_rules(self) -> tuple[dict[str, Any], ...]:
        """For each skip rule: the `columns` it empties, its `rule` in words, its gate as `from`."""
        return ()

    @property
    def modelled(self) -> "Schema":
        """The layout of the columns that the model sees, which leaves out any derived ones."""
        return self

    def reduce(self, part: Part) -> np.ndarray:
        """Return some rows' values of the modelled columns."""
        return part.read()

    def breaches(self, part: Part) -> dict[str, np.ndarray]:
        """Return, by column, how far each row is from that column's rule. Over 1 breaks it."""
        return {}

    def read_options(self, source: Any, **options: Any) -> ReadOptions:
        """Return the options with which new data is read from a source."""
        return ReadOptions(**options)

    def align(self, data: Dataset) -> Dataset:
        """Check new data that has been read, and give it the training data's category codes."""
        return data

    def apply(self, batch: np.ndarray) -> np.ndarray:
        """The model's input: float32, or for images uint8 in which 255 stands for 1."""
        return batch

    def batch(self, part: Part, hidden: np.ndarray | None = None) -> Batch:
        """Read and preprocess some rows. Cells marked `hidden` count as missing, if any can."""
        return Batch(self.apply(np.asarray(part.data.inputs[part.rows])))

    def undo(self, batch: np.ndarray) -> np.ndarray:
        """The model's output, in the data's own units."""
        return batch

    def shown(self, images: np.ndarray) -> np.ndarray:
        """Return images in their own units as a picture shows them, from 0 to 1."""
        return np.clip(images / (255 if images.dtype == np.uint8 else 1), 0, 1).astype(np.float32)

    def undo_draws(self, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draws from the likelihood, as rows that the data could hold."""
        return self.undo(batch)

    def linear(self, batch: Batch) -> Linear:
        """Return a batch as a linear method would read it."""
        values = batch.inputs.reshape(len(batch.inputs), -1).astype(np.float32)
        return Linear(values, np.arange(values.shape[1]), np.zeros(values.shape[1]))

    def residuals(self, batch: Batch, redrawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each input's error when redrawn, and its value. NaN marks a missing one."""
        values = batch.inputs.reshape(len(redrawn), -1)
        return values - redrawn.reshape(values.shape), values

    def describe(self) -> str:
        """What it does, in a few words."""
        return "values left as they are"

    def to_config(self) -> dict[str, Any]:
        """The JSON form that `restore` reads."""
        return {"kind": self.kind, **self.to_dict()}


@dataclass(frozen=True)
class Unscaled(Schema):
    """Leaves data as it is, for a model that was built by hand."""

    shape: tuple[int, ...]

    @property
    def is_image(self) -> bool:  # type: ignore[override]
        return len(self.shape) == 3

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.shape


def dense_sample(part: Part, most: int, schema: Schema | None = None) -> Part:
    """Return at most `most` rows, and fewer of data so wide that they would fill the memory."""
    width = math.prod(schema.output_shape if schema and schema.is_image else part.data.input_shape)
    return part.sample(min(most, max(_SAMPLE_VALUES // width, 200)), 0)


def check_varies(varies: bool, part: Part) -> None:
    """Refuse data in which nothing varies."""
    if not varies:
        raise DataError(
            f"{part.data.name} is constant, so there is nothing to learn or measure. Check that "
            "the right array or columns were given."
        )
