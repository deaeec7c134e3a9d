"""Times the cross-validation of a scikit-learn pipeline that searches for its latent size."""

import functools

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from experiments.benchmarks.timing import header, row, seconds, under
from fondue_tf.sklearn import VAETransformer


def cross_validation(rounds: int) -> None:
    """Time it once, since a second round would find its programs compiled."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(1_000, 5))
    values = factors @ rng.normal(size=(5, 30)) + rng.normal(size=(1_000, 30))
    pipeline = make_pipeline(VAETransformer(random_state=0), LogisticRegression())
    work = functools.partial(
        cross_val_score, pipeline, values, factors[:, 0] > 0, error_score="raise"
    )
    header("Five folds of a `Pipeline`", "Time", "Goal")
    row("1,000 × 30", f"{(took := seconds(work)):.0f} s", under(took, 90, " s"))
