"""Gives the linear count without building a VAE, for studies of many tables."""

from fondue_tf.data.dataset import Dataset
from fondue_tf.datasets.column_schemas import fit_columns
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.search.linear.verdict import judge


def linear_count(data: Dataset) -> tuple[int, int, int] | None:
    """Return the size and range that a search would give, or None if it needs the network."""
    splitter = Splitter.of(data, 0)
    verdict = judge(splitter, fit_columns(splitter.split()[0]))
    if verdict is None or verdict.why_not_enough:
        return None
    return verdict.count.size, verdict.count.low, verdict.count.high
