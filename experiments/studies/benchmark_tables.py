"""The tables of Haslbeck and van Bork's benchmark (Psychological Methods, 2024)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.studies.tables import rate

FORMS = ("normal", "ratings")

_LEVELS = 5
_MISSING = 0.1


class Cell(NamedTuple):
    """One cell of the design: so many factors, each with so many items, that correlate alike."""

    factors: int
    items: int
    correlation: float
    rows: int

    def make(self, draw: int, form: str = "normal") -> pd.DataFrame:
        """Generate a table. As `ratings`, it is cut into five steps, with a tenth missing."""
        key = [draw, self.factors, self.items, round(10 * self.correlation), self.rows]
        rng = np.random.default_rng(key)
        own = np.sqrt(1 - self.correlation) * rng.normal(size=(self.rows, self.factors))
        scores = own + np.sqrt(self.correlation) * rng.normal(size=(self.rows, 1))
        loadings = rng.uniform(0.3, 1, self.factors * self.items)
        values = loadings * scores.repeat(self.items, axis=1)
        values += rng.normal(size=values.shape)
        if form == "ratings":
            values = rate(rng, values / np.sqrt(1 + loadings**2), _LEVELS)
            values = np.where(rng.random(values.shape) < _MISSING, np.nan, values)
        return pd.DataFrame(values).add_prefix("x")


CELLS = tuple(
    Cell(factors, items, correlation, round(rows))
    for factors in (1, 2, 4, 6)
    for items in (3, 6, 12)
    for correlation in (0.0, 0.4, 0.8)
    for rows in np.geomspace(100, 5000, 12)
    if (factors, items) != (1, 3)
)
