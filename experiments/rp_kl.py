"""Two checks of the random-projection paper's Table 5. They use only its published numbers.

The first asks whether its KL subtracts J, as equation 5 does, or n. The second asks whether its two
terms add up to the loss in Table 4.
"""

import numpy as np
import pandas as pd

from experiments.lab import runner, writing
from experiments.lab.runner import Done, Experiment, Lab

# The two tables come from different Monte Carlo runs, whose spreads reach 21 nats. A cell that is
# further off than twice the largest spread is not explained by that.
_SPREADS = 2


def published() -> pd.DataFrame:
    """Return Tables 4 and 5 side by side."""
    return pd.merge(*(pd.read_csv(writing.PUBLISHED / f"rp_table{n}.csv") for n in (4, 5)))


def regression(table: pd.DataFrame) -> pd.DataFrame:
    """Fit the KL of the `rp` rows by least squares, as a constant plus multiples of n and J."""
    rows = table[table.covariance == "rp"]
    terms = np.column_stack([np.ones(len(rows)), rows["rank"] * rows.latent_dim, rows.latent_dim])
    fitted, squares, *_ = np.linalg.lstsq(terms, rows.published_kl)
    variance = squares[0] / (len(rows) - len(fitted))
    errors = np.sqrt(variance * np.diag(np.linalg.inv(terms.T @ terms)))
    return pd.DataFrame(
        {"term": ["constant", "n", "J"], "coefficient": fitted, "standard_error": errors}
    )


def sums(table: pd.DataFrame) -> pd.DataFrame:
    """Compare each loss of Table 4 with the sum of its terms in Table 5."""
    excess = table.published_reconstruction + table.published_kl - table.published_loss
    return table.assign(
        loss_less_reconstruction=table.published_loss - table.published_reconstruction,
        excess=excess,
        adds_up=excess.abs() <= _SPREADS * table.published_sd.max(),
    )


def write(lab: Lab, done: Done) -> None:
    lab.table(
        "rp_kl",
        regression(published()),
        "Random projections, Table 5: the 15 published KLs of rp, regressed on n and J. The "
        "constant term of equation 5 alone would give J a coefficient of −0.5.",
    )
    lab.table(
        "rp_kl_sums",
        sums(published()),
        "Random projections: whether the published terms of Table 5 add up to Table 4.",
    )


EXPERIMENT = Experiment(lambda lab: [], write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
