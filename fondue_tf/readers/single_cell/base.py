"""What every reader of single-cell data returns."""

from typing import Any, NamedTuple

import pandas as pd

from fondue_tf.data.grid import Grid
from fondue_tf.data.options import COLUMNS
from fondue_tf.readers.tables.frames import columns_of

OPTIONS = (
    *(name for name in COLUMNS if name not in ("missing", "na_values", "weights")),
    "genes",
    "transpose",
)


class Cells(NamedTuple):
    """A matrix of cells by genes, with what is known of each cell and each gene.

    Attributes:
        matrix: An array or a SciPy sparse matrix.
        obs: A row for each cell. Its index holds the barcodes.
        var: A row for each gene. Its index holds the names.
        layer: The layer that `matrix` is, or None for `X`.
    """

    matrix: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    name: str
    layer: str | None = None

    def annotations(self) -> Grid:
        """Return `obs` as a grid."""
        return Grid(columns_of(self.obs), self.name, frame=self.obs)

    def turned(self, transpose: bool | None) -> "Cells":
        """Swap cells and genes if `transpose` says so."""
        return (
            self._replace(matrix=self.matrix.T, obs=self.var, var=self.obs) if transpose else self
        )
