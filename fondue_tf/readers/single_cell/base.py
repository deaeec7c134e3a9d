"""What every reader of single-cell data returns."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fondue_tf.data.grid import Grid
from fondue_tf.data.options import COLUMNS
from fondue_tf.errors import listing, warn
from fondue_tf.readers.tables.frames import columns_of

OPTIONS = (
    *(name for name in COLUMNS if name not in ("missing", "na_values", "weights")),
    "genes",
    "transpose",
)
_TYPE_COLUMNS = ("feature_types", "feature_type")  # as scanpy and Cell Ranger name it
_GENE_TYPES = ("Gene Expression", "GEX")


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

    def with_features(self, kept: np.ndarray) -> "Cells":
        """Keep the features that a mask marks. Keeping them all copies nothing."""
        if kept.all():
            return self
        matrix = self.matrix.tocsr() if hasattr(self.matrix, "tocsr") else self.matrix
        return self._replace(matrix=matrix[:, np.flatnonzero(kept)], var=self.var[kept])

    def genes_only(self) -> "Cells":
        """Leave out the features that `var` declares as antibodies, guides, peaks and so on."""
        for name in self.var.columns.intersection(_TYPE_COLUMNS):
            types = self.var[name]
            # With no genes at all, the other features are the data, so keep them.
            if not types.isin(_GENE_TYPES).any():
                continue
            is_other = (types.notna() & ~types.isin(_GENE_TYPES)).to_numpy()
            if is_other.any():
                kinds = listing(sorted(set(map(str, types[is_other]))))
                warn(f"Left out {is_other.sum():,} features that are not genes: {kinds}.")
            return self.with_features(~is_other)
        return self

    def turned(self, transpose: bool | None) -> "Cells":
        """Swap cells and genes if `transpose` says so."""
        return (
            self._replace(matrix=self.matrix.T, obs=self.var, var=self.obs) if transpose else self
        )
