"""Questions that another answer skips: finding the rules, and keeping them."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import ModelConfig, TrainConfig, evaluation, load_data, load_model, train
from fondue_tf.datasets.inspection import inspect
from fondue_tf.detection.skips import find_skips
from fondue_tf.errors import ConfigError
from fondue_tf.sklearn import VAEImputer

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

JOB = ["hours", "manager", "team"]


def survey(seed, count=800):
    """Only workers are asked about their job, managers about their team, and owners about a car."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(count, 1))
    frame = pd.DataFrame((trait + rng.normal(size=(count, 4))).round(2), columns=[*"abcd"])
    frame["work"] = rng.choice(["employed", "retired", "student"], count, p=[0.6, 0.2, 0.2])
    frame["hours"] = rng.normal(37, 5, count).round()
    frame["manager"] = rng.choice(["yes", "no"], count)
    frame["team"] = rng.integers(2, 30, count)
    frame["cars"] = rng.choice(4, count, p=[0.4, 0.4, 0.1, 0.1])
    frame["fuel"] = rng.choice(["petrol", "diesel"], count)
    frame["team"] = frame["team"].where(frame["manager"] == "yes")
    frame[JOB] = frame[JOB].where(frame["work"] == "employed")
    frame["fuel"] = frame["fuel"].where(frame["cars"] > 0)
    frame["hours"] = frame["hours"].mask(rng.random(count) < 0.1)  # Some don't say.
    return frame


def assert_just_the_skipped_are_empty(frame):
    is_working = frame["work"] == "employed"
    asked = {"hours": is_working, "manager": is_working, "fuel": frame["cars"] > 0}
    asked["team"] = frame["manager"] == "yes"
    for name in frame:
        assert (frame[name].notna() == asked.get(name, True)).all(), name


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skips")
    with warnings.catch_warnings(action="ignore"):
        train(ModelConfig(2), survey(0), training=TrainConfig(steps=100), run_dir=folder)
    return folder


def test_the_rules_are_named(fondue, run):
    found = {row["rule"]: row["columns"] for row in fondue("inspect", run, "--json")[1]["skipped"]}
    assert found == {
        "empty where work is 'retired' or 'student'": JOB,
        "empty where cars is 0": ["fuel"],
        "empty where manager is 'no'": ["team"],
    }
    assert "empty where cars is 0" in fondue("inspect", run)[1]
    assert "empty where cars is 0" in (run / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["hours", "year_hired", "weeks", "pay"])
def test_a_skipped_question_that_is_named_like_a_time_hides_no_rule(name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "effort", "benefit"])
    frame["employed"] = rng.choice(["yes", "no"], 600)
    frame[name] = rng.integers(20, 50, 600)
    frame[["effort", name]] = frame[["effort", name]].where(frame["employed"] == "yes")
    frame["benefit"] = frame["benefit"].where(frame["employed"] == "no")
    assert {row["rule"]: row["columns"] for row in inspect(load_data(frame)).skipped} == {
        "empty where employed is 'no'": ("effort", name),
        "empty where employed is 'yes'": ("benefit",),
    }


def test_a_limit_is_a_rule_and_one_exception_refutes_it():
    frame = survey(0)[[*"abcd"]].assign(age=np.random.default_rng(0).integers(10, 60, 800))
    frame["votes"] = frame["a"].add(frame["b"] ** 2).where(frame["age"] >= 18)
    assert [row["rule"] for row in inspect(load_data(frame)).skipped] == [
        "empty where age is at most 17"
    ]
    frame.loc[frame["age"].eq(14).idxmax(), "votes"] = 1
    assert not find_skips(load_data(frame))


@pytest.mark.parametrize("seed", range(5))
def test_gaps_that_only_grow_likelier_or_fall_in_some_years_are_no_rule(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.normal(size=(3000, 4)), columns=["chance", "likelier", "early", "lost"]
    )
    frame["age"] = rng.integers(18, 90, 3000)
    frame["year"] = rng.integers(2000, 2010, 3000)
    frame["rate"] = frame["year"] % 7 / 10
    frame["site"] = rng.choice([*"abcdefghij"], 3000)
    frame["chance"] = frame["chance"].mask(rng.random(3000) < 0.9)
    frame["likelier"] = frame["likelier"].mask(frame["age"] + rng.normal(0, 5, 3000) > 65)
    frame["early"] = frame["early"].mask(frame["year"] < 2002)
    frame["lost"] = frame["lost"].mask((frame["site"] == "a") | (rng.random(3000) < 0.45))
    assert not find_skips(load_data(frame))
    frame["year"] = frame["year"].mask(rng.random(3000) < 0.05)
    assert not find_skips(load_data(frame))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_impute_and_sample_leave_just_the_skipped_cells_empty(fondue, run, suffix):
    read = getattr(pd, f"read_{suffix}")
    getattr(survey(1), f"to_{suffix}")(f"new.{suffix}", index=False)
    said = fondue("impute", run, f"new.{suffix}", f"--output=out.{suffix}")[2]
    assert f"Left {read(f'out.{suffix}').isna().sum().sum():,} cells empty" in said
    assert_just_the_skipped_are_empty(read(f"out.{suffix}"))
    fondue("impute", run, f"new.{suffix}", f"--output=out.{suffix}", "--fill_skipped")
    assert read(f"out.{suffix}").notna().all(axis=None)
    fondue("sample", run, "--count=2000", f"--output=out.{suffix}")
    assert_just_the_skipped_are_empty(read(f"out.{suffix}"))
    assert read(f"out.{suffix}")["hours"].isna().mean() == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("flags", [(), ("--draws=2",)])
def test_a_missing_gate_is_filled_to_suit_its_rows_gaps(fondue, run, flags):
    truth = survey(1)
    truth.assign(work=None, cars=np.nan).to_csv("new.csv", index=False)
    fondue("impute", run, "new.csv", "--output=out.csv", *flags)
    filled = pd.read_csv("out.csv")[:800]
    assert_just_the_skipped_are_empty(filled)
    assert ((filled["work"] == "employed") == (truth["work"] == "employed")).mean() > 0.99
    assert ((filled["cars"] > 0) == (truth["cars"] > 0)).all()


def test_a_row_that_answers_a_skipped_question_is_odd(run):
    frame = survey(1)
    row = frame["work"].eq("retired").idxmax()
    frame.loc[row, "hours"] = 37
    found = evaluation.outliers(load_model(run), frame)
    assert (found.score.argmax(), found.why[row]) == (row, "hours")


def test_a_given_answer_opens_its_gate(run):
    model = load_model(run)
    rows = pd.DataFrame(model.sample(200, given={"team": 9}), columns=model.preprocessing.names)
    assert rows[JOB].notna().all(axis=None)
    with pytest.raises(ConfigError, match="or none"):
        model.sample(5, given={"work": "retired", "hours": 37})


def test_the_imputer_of_a_pipeline_fills_them_unless_told_not_to():
    frame = survey(0).astype({"team": "Int64", "fuel": "category"})
    imputer = VAEImputer(2, steps=100, random_state=0).fit(frame)
    assert imputer.transform(frame).notna().all(axis=None)
    for table in (imputer.set_params(fill_skipped=False).transform(frame), imputer.sample(300)):
        assert_just_the_skipped_are_empty(table)
        pd.testing.assert_series_equal(table.dtypes, frame.dtypes)


@pytest.mark.slow
def test_a_derived_column_can_be_skipped():
    frame = survey(0)[[*"abcd", "work"]]
    frame["pays"] = frame["work"].map({"employed": "tax", "student": "fees"})
    imputer = VAEImputer(1, steps=1, random_state=0).fit(frame)
    assert imputer.transform(frame).notna().all(axis=None)
    rows = imputer.sample(1000)
    assert rows["pays"].isna().equals(rows["work"] == "retired")
    assert rows["pays"].isna().mean() == pytest.approx(0.2, abs=0.07)


def test_the_houses_of_ames_skip_what_they_lack(real_data):
    rules = inspect(load_data(real_data("tables/ames.csv"))).skipped
    gates = {"Fireplaces", "Pool.Area", "Total.Bsmt.SF", "Garage.Cars", "Garage.Area"}
    assert {rule["rule"] for rule in rules} == {f"empty where {gate} is 0" for gate in gates}
