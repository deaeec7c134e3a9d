"""What stands in for a value that few rows have, so that nothing saved gives a row away."""

import numpy as np

LEAST_ROWS = 5  # The fewest rows on which any value that a model stores may be based.
RARE = "(rare)"  # Replaces the name of a category that has fewer than LEAST_ROWS rows.


def named_levels(codes: np.ndarray, levels: tuple[str, ...]) -> tuple[str, ...]:
    """Return a column's categories in their places, without the names of the rare ones."""
    rows = np.bincount(codes[codes >= 0].astype(int), minlength=len(levels))
    return tuple(level if n >= LEAST_ROWS else RARE for level, n in zip(levels, rows, strict=True))


def named_labels(labels: np.ndarray) -> np.ndarray:
    """Return each row's label as text, without the names of the rare ones."""
    levels, codes = np.unique(labels.astype(str), return_inverse=True)
    return np.array(named_levels(codes, tuple(levels)))[codes]


def run_means(ordered: np.ndarray) -> np.ndarray:
    """Replace each of some sorted values by the mean of its run of six or more.

    Six is used rather than five, because the mean of five evenly spaced values equals the middle
    one, and would reveal it.
    """
    runs = np.arange(len(ordered)) * max(len(ordered) // (LEAST_ROWS + 1), 1) // len(ordered)
    return np.bincount(runs, ordered / np.bincount(runs)[runs])[runs]
