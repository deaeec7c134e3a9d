"""The base class of the table schemas whose likelihood learns its noise."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.errors import ConfigError
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.preprocessing.factors import FEWEST_COMPONENTS
from fondue_tf.preprocessing.layout import TableLayout, layout_of
from fondue_tf.preprocessing.tables import Covariates


@dataclass(frozen=True, kw_only=True)
class ConditionalSchema(TableLayout):
    """A table's schema whose batches may have a mask and covariates.

    Attributes:
        covariates: The schema of the columns that the model is conditioned on, or None.
        components: How many principal components the encoder of a wide table reads.
    """

    covariates: Covariates | None = None
    components: int = FEWEST_COMPONENTS

    @property
    def covariate_width(self) -> int:  # type: ignore[override]
        return self.covariates.output_shape[0] if self.covariates else 0

    def prepare(self, values: np.ndarray, censored: np.ndarray | None, hidden: Any) -> Batch:
        """Preprocess the values of some rows, without their covariates."""
        raise NotImplementedError

    def apply(self, batch: np.ndarray) -> np.ndarray:
        return self.prepare(batch, None, None).inputs

    def batch(self, part: Part, hidden: np.ndarray | None = None) -> Batch:
        data, rows = part
        censored = None if data.censored is None else data.censored[rows]
        batch = self.prepare(np.asarray(data.inputs[rows]), censored, hidden)
        if self.covariates is None or data.covariates is None:
            return batch
        return batch._replace(covariates=self.covariates.apply(data.covariates.inputs[rows]))

    def align(self, data: Dataset) -> Dataset:
        # Data without covariates, such as an array, is read at the average covariates.
        if not (self.covariates and data.covariates):
            return dataclasses.replace(super().align(data), covariates=None)
        given = self.covariates.align(data.covariates)
        return dataclasses.replace(super().align(data), covariates=given)

    @staticmethod
    def _fields(part: Part) -> dict[str, Any]:
        if part.data.is_image:
            raise ConfigError(
                "That `likelihood` is for tables, and the data is images. Leave it out, or add "
                "`series` if the axes are times and sensors."
            )
        given = part.data.covariates
        fitted = None
        if given:  # The table's own spec says how its covariates are read.
            fitted = Covariates.fit(Part(given, part.rows), standardise=True)
            fitted = dataclasses.replace(fitted, spec=None)
        return layout_of(part.data) | {"covariates": fitted}
