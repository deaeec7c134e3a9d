"""The schema of a table of counts."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fondue_tf.data.counts import are_counts
from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.privacy import run_means
from fondue_tf.errors import DataError
from fondue_tf.preprocessing.base import Linear, check_varies, dense_sample
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.preprocessing.conditional import ConditionalSchema

_FITTED_ROWS = 4_000


@dataclass(frozen=True, kw_only=True)
class CountSchema(ConditionalSchema):
    """Leaves counts as they are, and refuses anything else.

    Attributes:
        width: The number of columns.
        totals: Evenly spaced quantiles of a row's total.
    """

    kind = "counts"

    width: int = 0
    totals: tuple[float, ...]

    @classmethod
    def fit(cls, part: Part) -> Self:
        """Measure the totals of a sample of the rows."""
        fields, values = cls._fields(part), dense_sample(part, _FITTED_ROWS).read()
        if part.data.categories:
            name = next(iter(part.data.categories))
            raise DataError(f"{name!r} is text, not counts. Give it to --covariates or --exclude.")
        _check_counts(values)
        check_varies(bool(np.ptp(values, axis=0).any()), part)
        totals = run_means(np.sort(values.sum(axis=1, dtype=float)))
        totals = np.quantile(totals, np.linspace(0, 1, 101))
        return cls(width=values.shape[1], totals=tuple(totals.tolist()), **fields)

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("count",) * self.width

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.width,)

    @property
    def typical_total(self) -> float:
        """The median of a row's total."""
        return max(float(np.median(self.totals)), 1.0)

    def align(self, data: Dataset) -> Dataset:
        data = super().align(data)
        if data.table is None or not isinstance(data.inputs, np.ndarray):
            return data
        is_empty = np.isnan(data.inputs).all(axis=1)  # A row of a file may hold no counts at all.
        if not is_empty.any():
            return data
        inputs = np.where(is_empty[:, None], 0, data.inputs)
        return dataclasses.replace(data, inputs=inputs, is_other=is_empty)

    def prepare(self, values: np.ndarray, censored: np.ndarray | None, hidden: Any) -> Batch:
        _check_counts(values)
        return Batch(values.astype(np.float32, copy=False))

    def linear(self, batch: Batch) -> Linear:
        """Return log(1 + counts), with each row first scaled to the typical total."""
        totals = np.maximum(batch.inputs.sum(axis=1, keepdims=True), 1)
        return super().linear(Batch(np.log1p(batch.inputs * (self.typical_total / totals))))

    def residuals(self, batch: Batch, redrawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = batch.inputs  # Square roots give counts a roughly constant variance (Anscombe).
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return np.sqrt(counts + 0.375) - np.sqrt(redrawn + 0.375), np.sqrt(1e3 * shares)

    def describe(self) -> str:
        return f"counts, with a median total of {self.typical_total:,.0f} in a row"


def _check_counts(values: np.ndarray) -> None:
    if not are_counts(values):
        raise DataError(
            "A model of counts needs whole numbers of at least 0, with none missing. Give raw "
            "counts, with --layer if they aren't in X, or train with --likelihood=columns."
        )
