"""How well a linear classifier does on the mean representation: FONDUE's section 3."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fondue_tf.data.dataset import Part
from fondue_tf.errors import DataError
from fondue_tf.models import VAE, inference
from fondue_tf.records.seeds import generator
from fondue_tf.records.settings import checked

_TEST_FRACTION = 0.2


def downstream_f1(
    model: VAE, data: Any, labels: Any = None, *, max_samples: int = 50_000, seed: int = 0
) -> float:
    """The macro-F1 of a logistic regression on the means, fitted on 80% of the rows.

    Args:
        model: A trained `VAE`.
        data: Anything that `load_data` reads. For a fair score, rows that the model never saw.
        labels: A class for each row, or a row of attributes that are 0 or 1 (or −1 and 1), which
            get a regression each. By default the data's own. A row whose label is NaN is left out.
        max_samples: The most rows to use.
        seed: Fixes those rows and their split.
    """
    part = inference.rows(model, data)
    targets = _targets(part.data.labels if labels is None else labels, len(part.data))
    rows = part.rows[(targets == targets).reshape(len(targets), -1).all(axis=1)[part.rows]]
    rng = generator(checked("seed", seed), "downstream")
    rows = np.sort(rng.permutation(rows)[: checked("max_samples", max_samples)])
    if len(rows) < 10:
        raise DataError(f"Only {len(rows)} rows have a label. A downstream score needs 10 or more.")
    means, targets = model.encode(Part(part.data, rows)), targets[rows]
    test = rng.permutation(len(rows)) < len(rows) * _TEST_FRACTION

    def predict(target: np.ndarray) -> np.ndarray:
        if len(np.unique(target[~test])) == 1:  # a rare attribute, in a small sample
            return np.full(test.sum(), target[~test][0])
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return classifier.fit(means[~test], target[~test]).predict(means[test])

    if targets.ndim == 2:
        targets = targets > 0
        predicted = np.stack([predict(attribute) for attribute in targets.T], axis=1)
    else:
        classes, targets = np.unique(targets, return_inverse=True)
        if not 2 <= len(classes) <= len(rows) / 2:
            raise DataError(
                f"The labels have {len(classes):,} distinct values in {len(rows):,} rows. A "
                "downstream score needs two or more classes, each with several rows."
            )
        predicted = predict(targets)
    return float(f1_score(targets[test], predicted, average="macro", zero_division=0))


def _targets(labels: Any, count: int) -> np.ndarray:
    if labels is None:
        raise DataError("The data has no labels. For a table, name their column with --label.")
    targets = np.asarray(labels)
    if targets.shape[:1] != (count,) or targets.ndim > 2:
        raise DataError(
            f"The labels have shape {targets.shape}. Give one for each of {count:,} rows."
        )
    if targets.shape[1:] == (1,):
        return targets[:, 0]
    if targets.ndim == 2 and not np.isin(targets[targets == targets], (-1, 0, 1)).all():
        raise DataError(
            f"Each row has {targets.shape[1]} labels, and they aren't attributes of 0 or 1. Choose "
            "one by its position, as in --label=0."
        )
    return targets
