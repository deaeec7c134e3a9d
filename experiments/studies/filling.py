"""What the studies of filling share."""

from typing import Any

import numpy as np
import pandas as pd

_HIDDEN = 0.2


def with_holes(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Hide a fifth of the cells, at random."""
    return table.mask(np.random.default_rng(seed).random(table.shape) < _HIDDEN)


def error(filled: pd.DataFrame, truth: pd.DataFrame, holed: pd.DataFrame) -> float:
    """Return the root-mean-square error on the hidden cells of `truth`, in deviations."""
    errors = (filled[truth.columns] - truth) / truth.std()
    is_hidden = holed[truth.columns].isna() & truth.notna()
    return float(np.sqrt(np.mean(errors.to_numpy()[is_hidden] ** 2)))


def one_hot(imputer: Any, holed: pd.DataFrame) -> pd.DataFrame:
    """Fill a table with an imputer that takes only numbers."""
    parts = {
        name: pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0)
        if cells.dtype == object
        else ((cells - cells.mean()) / cells.std()).to_frame()
        for name, cells in holed.items()
    }
    wide = pd.concat(parts, axis=1)
    wide[:] = imputer.fit_transform(wide.to_numpy())
    return pd.DataFrame(
        {
            name: wide[name].idxmax(axis=1)
            if cells.dtype == object
            else wide[name, name] * cells.std() + cells.mean()
            for name, cells in holed.items()
        }
    )
