"""Checks that samples keep a table's rules of skipping, and follow a value that is given."""

import numpy as np
import pandas as pd

import fondue_tf
from fondue_tf.sklearn import VAETransformer

# What the tables' makers describe: an answer, and the start of the names of the columns it skips.
_SKIPS = {
    "employed": ("no", ("job", "hours")),
    "Fireplaces": (0, ("Fireplace.Qu",)),
    "Pool.Area": (0, ("Pool.QC",)),
    "Garage.Cars": (0, ("Garage.Type", "Garage.Yr", "Garage.Finish", "Garage.Qual", "Garage.Cond")),
    "Garage.Area": (0, ("Garage.Type", "Garage.Yr", "Garage.Finish", "Garage.Qual", "Garage.Cond")),
    "Total.Bsmt.SF": (0, ("Bsmt.Qual", "Bsmt.Cond", "Bsmt.Exposure", "BsmtFin.Type")),
}
_LATENTS = 4  # The size isn't what is measured here.
_SAMPLES = 4_000
_NEAR = 0.1  # deviations
_ROWS = (100, 500)  # With 100 rows, the real mean is itself 0.1 deviations off by chance.


def jobs_survey(count: int = 1_000) -> pd.DataFrame:
    """Return ratings of three traits, of which those about the job are asked only of workers."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(count, 3))
    ratings = np.digitize(
        traits.repeat(5, axis=1) + rng.normal(0, 0.8, (count, 15)), [-1.5, -0.5, 0.5, 1.5]
    )
    names = [f"{trait}{n}" for trait in ("home", "health", "job") for n in range(5)]
    table = pd.DataFrame(ratings + 1.0, columns=names).assign(
        hours=rng.normal(37, 6, count).round()
    )
    is_employed = traits[:, 1] + rng.normal(size=count) > -0.4
    table.loc[~is_employed, "job0":"hours"] = np.nan
    return table.assign(employed=np.where(is_employed, "yes", "no"))


def skip_questions(table: pd.DataFrame, seed: int, peer: object) -> dict[str, float]:
    """Return the share of rows that skip a question, and that answer one which they should skip."""
    fitted = VAETransformer(_LATENTS, random_state=seed).fit(table)
    model = fitted.model_
    filled = pd.DataFrame(
        fondue_tf.evaluation.impute(model, table), columns=model.preprocessing.names
    )
    samples = fitted.sample(_SAMPLES)
    gates = table[[gate for gate in _SKIPS if gate in table]]
    skipping, broken = _skips(samples)
    return {
        "skip, real": _skips(table)[0],
        "skip, sampled": skipping,
        "break a rule, real": _skips(table)[1],
        "break a rule, sampled": broken,
        "break a rule, filled": _skips(filled.assign(**gates))[1],
    }


def _skips(table: pd.DataFrame) -> tuple[float, float]:
    is_skipping = np.zeros(len(table), bool)
    is_broken = np.zeros(len(table), bool)
    for gate, (answer, starts) in _SKIPS.items():
        if gate in table:
            is_answered = table.loc[:, table.columns.str.startswith(starts)].notna().any(axis=1)
            is_broken |= (table[gate] == answer) & is_answered
            is_skipping |= (table[gate] == answer) & (
                gate != "Pool.Area"
            )  # Nearly none has a pool.
    return is_skipping.mean(), is_broken.mean()


def sample_given(table: pd.DataFrame, seed: int, peer: object) -> dict[str, float]:
    """Give each common value in turn, and compare the other numbers' means with the real rows'."""
    fitted = VAETransformer(random_state=seed).fit(table)
    numbers = table.select_dtypes("number")
    plain = fitted.sample(_SAMPLES)[numbers.columns].mean()
    misses = []
    for name, cells in table.items():
        for value, rows in cells.value_counts().loc[lambda n: n >= min(_ROWS)].items():
            real = numbers[cells == value].mean()
            given = fitted.sample(_SAMPLES, given={name: value})[numbers.columns].mean()
            both = pd.DataFrame({"given": given - real, "not given": plain - real})
            both = both.abs().div(numbers.std(), axis=0).drop(index=name, errors="ignore")
            misses.append(both.assign(rows=rows))
    every = pd.concat(misses)
    found: dict[str, float] = {}
    for least in _ROWS:
        some = every[every["rows"] >= least]
        found[f"{least} rows: means"] = len(some)
        for how in ("given", "not given"):
            found[f"{least} rows: within {_NEAR}, {how}"] = (some[how] <= _NEAR).mean()
            found[f"{least} rows: mean miss, {how}"] = some[how].mean()
            found[f"{least} rows: worst, {how}"] = some[how].max()
    return found
