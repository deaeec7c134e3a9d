"""Rules between columns, in filling, sampling and scoring, against truths that are known."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import ModelConfig, TrainConfig, evaluation, load_data, load_model, train
from fondue_tf.datasets import load_for
from fondue_tf.errors import FondueError

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

# Each column follows the one before it, which one latent can't describe.
CHAIN = 0.8 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
STEPS = [f"s{n}" for n in range(8)]


def households(count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.multivariate_normal(np.zeros(8), CHAIN, count), columns=STEPS)
    frame["sex"] = rng.choice(["female", "male"], count)
    spouse = np.where(frame["sex"] == "male", "husband", "wife")
    frame["role"] = np.where(
        rng.random(count) < 0.4, spouse, rng.choice(["child", "lodger"], count)
    )
    frame["town"] = rng.choice(["Ayr", "Bonn", "Cork", "Dole", "Ely", "Fulda"], count)
    lands = {"Ayr": "UK", "Ely": "UK", "Bonn": "DE", "Fulda": "DE", "Cork": "IE", "Dole": "FR"}
    frame["land"] = frame["town"].map(lands)
    for name in ("rent", "food", "fuel"):
        frame[name] = rng.normal(50, 9, count).round(2)
    frame["total"] = (frame["rent"] + frame["food"] + frame["fuel"]).round(2)
    frame[["by_a", "by_b", "by_c"]] = np.eye(3)[rng.integers(3, size=count)]
    return frame


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    with warnings.catch_warnings(action="ignore"):
        train(ModelConfig(1), households(2500, 0), training=TrainConfig(steps=200), run_dir=folder)
    return load_model(folder)


def as_frame(model, values):
    frame = pd.DataFrame(values, columns=model.preprocessing.names)
    for name, levels in model.preprocessing.categories.items():
        frame[name] = np.array(levels)[frame[name].astype(int)]
    return frame


def assert_rules_hold(frame):
    assert frame.notna().all(axis=None)
    np.testing.assert_allclose(frame[["rent", "food", "fuel"]].round(2).sum(axis=1), frame["total"])
    assert (frame[["by_a", "by_b", "by_c"]].sum(axis=1) == 1).all()
    assert frame.groupby("town")["land"].nunique().max() == 1


def test_numbers_are_filled_nearly_as_well_as_their_true_covariance_would(model):
    truth = households(1500, 1)
    holed = truth[STEPS].mask(np.random.default_rng(0).random((1500, 8)) < 0.2)
    best = holed.to_numpy(copy=True)
    for row, lost in zip(best, holed.isna().to_numpy(), strict=True):
        known = np.linalg.solve(CHAIN[np.ix_(~lost, ~lost)], row[~lost])
        row[lost] = CHAIN[np.ix_(lost, ~lost)] @ known
    ours = evaluation.impute(model, truth.assign(**holed))[:, :8]
    assert np.linalg.norm(ours - truth[STEPS]) < 1.03 * np.linalg.norm(best - truth[STEPS])


def test_every_wife_is_filled_as_female(model):
    truth = households(500, 1)
    filled = as_frame(model, evaluation.impute(model, truth.assign(sex=None)))
    is_married = truth["role"].isin(["husband", "wife"])
    assert (filled["sex"] == truth["sex"])[is_married].all()


@pytest.mark.parametrize("draws", [None, 1])
def test_filled_rows_keep_the_rules_and_their_measured_cells(model, draws):
    truth = households(600, 2)
    holed = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.25)
    filled = as_frame(model, evaluation.impute(model, holed, draws=draws).reshape(truth.shape))
    assert_rules_hold(filled)
    pd.testing.assert_frame_equal(filled.where(holed.notna()), holed)


def test_samples_keep_the_rules_and_what_neighbours_share(model):
    new = as_frame(model, model.sample(4000))
    assert_rules_hold(new)
    assert (new["sex"] + new["role"]).isin(["malewife", "femalehusband"]).mean() < 0.003
    np.testing.assert_allclose(new[STEPS].corr(), CHAIN, atol=0.07)


def test_a_row_is_odd_if_only_a_pair_of_its_cells_is(model):
    wives = households(500, 3).query("role == 'wife'")
    found = evaluation.outliers(model, wives.assign(sex="male"))
    assert (found.score > evaluation.outliers(model, wives).score).all()
    assert np.mean(found.why == "role") > 0.9


def test_new_data_may_lack_its_derived_columns(model):
    fresh = households(50, 4)
    lacking = fresh.drop(columns=["total", "land"])
    np.testing.assert_array_equal(model.encode(lacking), model.encode(fresh))
    np.testing.assert_allclose(*(evaluation.outliers(model, x).score for x in (lacking, fresh)))


def test_a_cell_under_a_limit_is_filled_under_it(model):
    truth = households(400, 5)
    is_low = truth["s3"] < -0.5
    data = load_for(
        model.preprocessing, truth.assign(s3=truth["s3"].astype(str).mask(is_low, "<-0.5"))
    )
    filled = evaluation.impute(model, data)[:, 3]
    assert (filled[is_low] < -0.5).all()
    assert (filled - truth["s3"])[is_low].mean() == pytest.approx(0, abs=0.1)
    assert np.corrcoef(filled[is_low], truth["s3"][is_low])[0, 1] > 0.5


@pytest.mark.slow
def test_a_row_without_its_covariate_is_no_outlier():
    rng = np.random.default_rng(0)
    site = rng.integers(4, size=2000)
    values = rng.normal(size=(2000, 1)) + 3 * rng.normal(size=(4, 10))[site]
    frame = pd.DataFrame(values + 0.4 * rng.normal(size=(2000, 10))).add_prefix("x")
    data = load_data(frame.assign(site=site)[:1500], covariates="site")
    model = train(ModelConfig(1), data, training=TrainConfig(steps=300)).model
    for fresh in (frame[1500:].assign(site=np.nan), frame[1500:].to_numpy()):
        assert np.mean(evaluation.outliers(model, fresh).p_value < 0.05) < 0.1


def test_a_given_number_moves_the_columns_on_both_sides_as_their_covariance_says(model):
    rows = as_frame(model, model.sample(4000, given={"s4": 1.5}))
    assert_rules_hold(rows)
    assert not rows.duplicated().any()
    np.testing.assert_allclose(rows[STEPS].mean(), 1.5 * CHAIN[4], atol=0.1)
    np.testing.assert_allclose(rows[STEPS].std(), np.sqrt(1 - CHAIN[4] ** 2), atol=0.07)


def test_a_category_a_derived_column_and_a_one_hot_column_can_be_given(model):
    given = {"Role": "Wife", "land": "UK", "by_b": 1}
    rows = as_frame(model, model.sample(300, given=given))
    assert_rules_hold(rows)
    assert (rows[["role", "land", "by_b"]] == ["wife", "UK", 1]).all(axis=None)
    assert (rows["sex"] == "female").mean() > 0.97
    assert (rows["town"] == "Ayr").mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"age": 3}, "no column 'age'"),
        ({"role": "aunt"}, "one of 'child', 'husband'"),
        ({"rent": "cheap"}, "Give a number"),
        ({"rent": "<40"}, "Give a number"),
        ({"rent": np.nan}, "Give a number"),
        ({"rent": [40, 50]}, "one value"),
        ({"rent": 5000}, "nothing like 5000"),
    ],
)
def test_a_value_that_cannot_be_given_is_refused(model, given, said):
    with pytest.raises(FondueError, match=said):
        model.sample(5, given=given)
