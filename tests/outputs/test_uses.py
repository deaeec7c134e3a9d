"""Scoring, filling and sampling, with the model that a search keeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fondue_tf import evaluation, load_data

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


@pytest.fixture
def fresh(people):
    return people[2000:].reset_index(drop=True)


def written(fondue, command, pruned, frame, *flags, **how):
    frame.to_csv("new.csv", index=False, **how)
    code, out, _ = fondue(command, pruned.run_dir, "new.csv", "--output=out.csv", *flags, "--json")
    assert code == 0, out
    return pd.read_csv("out.csv", dtype={"id": str}, **how)


def test_p_values_of_fresh_rows_are_uniform(pruned, fresh):
    found = evaluation.outliers(pruned.model, fresh).p_value
    for level in (0.05, 0.2, 0.5):  # Chance moves both the 400 held-out rows and the 1,000 fresh.
        error = np.sqrt(level * (1 - level) * (1 / 400 + 1 / 1000))
        assert np.mean(found < level) == pytest.approx(level, abs=3 * error)


def test_a_spoiled_cell_is_found_and_named(pruned, fresh):
    usual = evaluation.outliers(pruned.model, fresh).score
    found = evaluation.outliers(pruned.model, fresh.assign(b3=fresh["b3"] + 4))
    assert np.mean(found.why == "b3") > 0.9
    assert roc_auc_score(np.repeat([0, 1], len(fresh)), [*usual, *found.score]) > 0.95


def test_impossible_rows_are_odd_and_missing_cells_are_not(fondue, pruned, fresh):
    fresh.loc[0, "a3"], fresh.loc[1, "colour"], fresh.loc[2, "batch no"] = 1e300, "mauve", 8
    fresh = fresh.astype(object)
    fresh.iloc[3, 2:], fresh.iloc[4] = np.nan, np.nan
    found = written(fondue, "score", pruned, fresh, "--keep=side", "--exclude=side")
    assert list(found) == ["id", "reconstruction", "kl", "score", "p_value", "why", "side"]
    assert (len(found), found["id"][5], found["side"][5]) == (1000, "2005", fresh["side"][5])
    assert np.isfinite(found[["reconstruction", "kl", "score", "p_value"]]).all(axis=None)
    assert found["why"][:3].tolist() == ["a3", "colour", "batch no"]
    assert found["p_value"][:3].max() < 0.01
    assert found["p_value"][3:5].between(0.25, 0.75).all()


def test_a_repeated_name_in_new_data_is_refused(fondue, pruned, fresh):
    pd.concat([fresh, fresh["a3"]], axis=1).to_csv("new.csv", index=False)
    code, _, err = fondue("encode", pruned.run_dir, "new.csv")
    assert (code, "more than one column 'a3'" in err) == (2, True)


def test_a_default_output_that_is_replaced_draws_a_warning(fondue, pruned, fresh):
    fresh.to_csv("twice.csv", index=False)
    first, second = (fondue("encode", pruned.run_dir, "twice.csv")[2] for _ in range(2))
    assert ("is replaced" in first, "is replaced" in second) == (False, True)


@pytest.mark.parametrize("how", [{}, {"sep": ";", "decimal": ","}])
def test_impute_fills_only_the_gaps_with_valid_values(fondue, pruned, fresh, how):
    holed, names = fresh.copy(), ["a0", "b1", "b3", "c1"]
    holed[names] = holed[names].mask(np.random.default_rng(0).random((1000, 4)) < 0.3)
    filled = written(fondue, "impute", pruned, holed, **how)
    before, after = (
        pd.read_csv(name, dtype=str, sep=how.get("sep", ",")).replace("'@middle", "@middle")
        for name in ("new.csv", "out.csv")
    )
    pd.testing.assert_frame_equal(after.where(before.notna()), before)
    assert filled.notna().all(axis=None)
    assert set(filled["a0"]) <= {1, 2, 3, 4, 5}
    assert ((filled["b1"] >= 0) & (filled["b1"] % 1 == 0)).all()
    # The other four items know the trait well enough to leave an error of about 0.6.
    assert (filled["b3"] - fresh["b3"])[holed["b3"].isna()].std() < 0.68


def test_draws_are_as_spread_as_the_truth(fondue, pruned, fresh):
    draws = evaluation.impute(pruned.model, fresh.assign(b3=np.nan), draws=40)
    place = pruned.model.preprocessing.names.index("b3")
    low, high = np.quantile(draws[:, :, place], [0.1, 0.9], axis=0)
    assert fresh["b3"].between(low, high).mean() == pytest.approx(0.77, abs=0.05)
    stacked = written(fondue, "impute", pruned, fresh[:30], "--draws=3")
    assert stacked["draw"].tolist() == [0] * 30 + [1] * 30 + [2] * 30
    assert fondue("impute", pruned.run_dir, "new.csv", "--output=out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet")["a2"].dtype == float


def test_samples_are_valid_and_keep_shares_and_correlations(fondue, pruned, people):
    fondue("sample", pruned.run_dir, "--count=8000", "--output=new.parquet")
    new, old = pd.read_parquet("new.parquet"), people[:2000]
    numbers = new.select_dtypes("number")
    assert (numbers.min() >= old[numbers.columns].min()).all()
    assert (new["b1"] % 1 == 0).all()
    assert (new["b1"] == 0).mean() == pytest.approx((old["b1"] == 0).mean(), abs=0.03)
    for name in ("a0", "c1", "colour"):
        shares = new[name].value_counts(True).sub(old[name].value_counts(True), fill_value=0)
        assert shares.abs().sum() / 2 < 0.03
    difference = numbers.corr("spearman") - old[numbers.columns].corr("spearman")
    assert difference.abs().max(axis=None) < 0.09


def test_a_reconstruction_can_be_encoded(pruned, fresh):
    model = pruned.model
    again = model.encode(model.reconstruct(fresh))
    assert np.corrcoef(again.ravel(), model.encode(fresh).ravel())[0, 1] > 0.97


def test_an_array_is_filled_without_a_flag(fondue, table):
    holed = np.where(np.random.default_rng(0).random(table.shape) < 0.1, np.nan, table)
    np.save("t.npy", holed)
    flags = ["--missing=impute", "--likelihood=gaussian", "--steps=300", "--run_dir=run"]
    assert fondue("train", "t.npy", *flags)[0] == 0
    assert fondue("encode", "run", "t.npy")[0] == 0  # The model remembers --missing.
    fondue("impute", "run", "t.npy", "--output=out.npy")
    filled = np.load("out.npy")
    np.testing.assert_array_equal(filled[~np.isnan(holed)], table[~np.isnan(holed)])
    assert ((filled - table) / table.std(axis=0))[np.isnan(holed)].std() < 0.6


def test_images_are_scored_too(fondue):
    fondue("train", "digits", "--steps=300", "--run_dir=run")
    images = np.array(load_data("digits").inputs[:50])
    images[7] = 16 - images[7]
    np.save("new.npy", images)
    found = pd.read_csv(fondue("score", "run", "new.npy", "--json")[1]["output"])
    assert (found["score"].idxmax(), found["p_value"][7] < 0.01) == (7, True)
    fondue("score", "run", "new.npy", "--output=pair.npy")
    assert np.allclose(np.load("pair.npy"), found[["reconstruction", "kl", "score", "p_value"]])
    assert "for tables" in fondue("impute", "run", "new.npy")[2]
    assert not list(Path("run").glob("*impute*"))
