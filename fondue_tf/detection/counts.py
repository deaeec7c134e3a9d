"""Recognising a matrix of counts, and keeping its most variable columns."""

import dataclasses
from typing import Any

import numpy as np

from fondue_tf.data.counts import are_counts, as_csr, row_blocks, row_totals, take_columns
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.errors import ConfigError, DataError, listing, warn

DEFAULT_GENES = 2_000

_OVERDISPERSION = 100  # θ of Lause, Berens and Kobak (2021), "Analytic Pearson residuals"
_DEPTHS = 256
_SAMPLE_VALUES = 2**19
_FEWEST_GENES = 200  # A narrower table of whole numbers is more likely a survey.


def looks_like_counts(inputs: Any) -> bool:
    """Tell whether a table looks like gene counts: wide, whole numbers, very unequal columns."""
    if inputs.shape[1] < _FEWEST_GENES:
        return False
    count = min(len(inputs), max(_SAMPLE_VALUES // inputs.shape[1], 2), 200)
    sample = inputs[np.linspace(0, len(inputs) - 1, count).astype(int)]
    # A maximum of 255 suggests pixels.
    if not are_counts(sample) or sample.max() < 10 or sample.max() == 255:
        return False
    means = sample.mean(axis=0)
    return bool(means.max() > 10 * np.median(means[means > 0]))


def _looks_like_genes_by_samples(data: Dataset) -> bool:
    """Tell whether a tall table of counts has named rows, and columns of like totals."""
    if data.ids.dtype != object or len(data) < 10 * data.inputs.shape[1]:
        return False
    turned = data.inputs[: 10 * DEFAULT_GENES].T
    totals = turned.sum(axis=1)
    return looks_like_counts(turned) and bool(totals.max() < 10 * totals.min())


def from_table(data: Dataset, options: ReadOptions) -> Dataset:
    """Read a table as counts if `genes` is given, or if its named columns look like genes."""
    if options.shape or options.series:
        return data
    if options.genes is None:
        if data.categories or data.kinds or options.include or options.scale:
            return data
        if options.transpose is None and _looks_like_genes_by_samples(data):
            raise DataError(
                f"{data.name} looks like counts with a row for each gene. If its columns are the "
                "samples, pass --transpose. If its rows are, pass --no_transpose."
            )
        if not looks_like_counts(data.inputs):
            return data
        # Only warn for a bare array, whose caller relies on its columns staying in place.
        if not (options.transpose or data.columns):
            warn(
                f"{data.name} looks like counts. To model them as counts, so that a row's total is "
                f"not taken for a factor, pass --genes={DEFAULT_GENES}, or --genes=0 for all."
            )
            return data
    from scipy import sparse

    inputs = data.inputs
    values = inputs.matrix.data if isinstance(inputs, SparseRows) else inputs
    if data.test:
        raise ConfigError("--genes can't be used with a test split. Add --split=train.")
    if data.categories or not are_counts(values):
        if options.genes is None:
            return data
        cause = f"text in {next(iter(data.categories))!r}" if data.categories else "other values"
        raise DataError(
            f"--genes needs whole counts of at least 0, with none missing, and {data.name} has "
            f"{cause}. Give raw counts, --exclude the other columns, or leave out --genes."
        )
    matrix = as_csr(inputs.matrix if isinstance(inputs, SparseRows) else sparse.csr_array(inputs))
    names = data.columns or tuple(map(str, range(inputs.shape[1])))
    totals = row_totals(matrix, data.ids)
    count = 0 if options.genes is None and options.columns else options.genes
    kept = choose_genes(matrix, totals, names, count)
    return dataclasses.replace(
        data,
        inputs=SparseRows(take_columns(matrix, kept)),  # type: ignore[arg-type]
        columns=tuple(names[j] for j in kept),
        notes=(*data.notes, describe_choice(len(kept), len(names), True)),
        is_counts=True,
        totals=totals,
        mapped=None,
    )


def choose_genes(
    matrix: Any, totals: np.ndarray | None, names: Any, count: int | None, excluded: Any = ()
) -> np.ndarray:
    """Return the positions of the most variable columns, in their order.

    Counts, whose `totals` are given, are ranked by their Pearson residuals. Other values are
    ranked by their variance. A `count` of 0 keeps every column that is not `excluded`.
    """
    count = DEFAULT_GENES if count is None else count
    scores = _variances(matrix) if totals is None else residual_variances(matrix, totals)
    allowed = np.delete(np.arange(len(scores)), list(excluded))
    varying, empty = allowed[scores[allowed] > 0], allowed[scores[allowed] <= 0]
    if len(empty) and not 0 < count <= len(varying):
        what = "are constant" if totals is None else "have no counts"
        fate = "They are left out." if count else "Without --genes=0 they are left out."
        warn(f"{len(empty):,} genes {what}: {listing([names[j] for j in empty], 5)}. {fate}")
    if not count:
        return allowed
    return np.sort(varying[np.argsort(-scores[varying], kind="stable")[:count]])


def describe_choice(kept: int, width: int, is_counts: bool) -> str:
    """Say in a few words which columns were kept."""
    what = "counts" if is_counts else "not counts"
    return f"{what}; the most variable of {width:,} genes" if kept < width else what


def residual_variances(matrix: Any, totals: np.ndarray) -> np.ndarray:
    """Return each column's mean squared Pearson residual, given only the depth of each row.

    A gene that varies with sequencing depth alone scores about 1, however abundant it is. Only the
    nonzero values are visited. The zeros' contribution is a smooth function of depth, so it is
    approximated over groups of rows with similar totals.
    """
    count, width = matrix.shape
    shares = sum(block.sum(axis=0) for _, block in row_blocks(matrix)) / totals.sum()
    largest = max(count, 1_000)  # One wild cell must not make a gene the most variable.

    def of_zero(means: np.ndarray) -> np.ndarray:
        return means / (1 + means / _OVERDISPERSION)

    groups = np.array_split(np.sort(totals), min(count, _DEPTHS))
    squares = sum(len(group) * of_zero(group.mean() * shares) for group in groups)
    for rows, block in row_blocks(matrix):
        block.eliminate_zeros()
        means = np.repeat(totals[rows], np.diff(block.indptr)) * shares[block.indices]
        actual = (block.data - means) ** 2 / (means + means**2 / _OVERDISPERSION)
        squares += np.bincount(block.indices, np.minimum(actual, largest) - of_zero(means), width)
    return np.where(shares > 0, np.maximum(squares / count, 1e-12), 0)


def _variances(matrix: Any) -> np.ndarray:
    sums, squares = np.zeros((2, matrix.shape[1]))
    for _, block in row_blocks(matrix):
        sums += block.sum(axis=0)
        squares += block.power(2).sum(axis=0)
    means, squares = sums / matrix.shape[0], squares / matrix.shape[0]
    return np.where(squares - means**2 > 1e-12 * squares, squares - means**2, 0)
