"""Filling from a row's group and its neighbours in time, against truths that are known."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import ModelConfig, TrainConfig, evaluation, load_data, load_model, train
from fondue_tf.datasets.timeline import Timeline, timeline
from fondue_tf.detection.panels import find_panel
from fondue_tf.errors import DataWarning
from fondue_tf.evaluation.kriging import krige
from fondue_tf.evaluation.reconciling import reconcile
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.derived import Derived
from fondue_tf.preprocessing.derived.lookups import Lookup
from fondue_tf.preprocessing.derived.wholes import OneHot
from fondue_tf.preprocessing.panel import Panel
from fondue_tf.records.results import HeldOutBy

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

NUMBERS = ["sales", "costs", "staff", "prices", "luck"]


def firms(seed, count=30, years=20):
    """Each firm has levels that wander. Prices are nearly the same for all, and luck is noise."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(count, 1, 3)) + rng.normal(0, 0.15, (count, years, 3)).cumsum(axis=1)
    walks = walks.reshape(-1, 3)
    return pd.DataFrame(
        {
            "firm": np.repeat([f"f{seed}-{n}" for n in range(count)], years),
            "year": np.tile(2000 + np.arange(years), count),
            "sales": walks[:, 0],
            "costs": 0.6 * walks[:, 0] + 0.8 * walks[:, 1],
            "staff": np.exp(5 + walks[:, 2]).round(),
            "prices": np.tile(rng.normal(size=years), count) + rng.normal(0, 0.1, len(walks)),
            "luck": rng.normal(size=len(walks)),
            "sector": rng.choice(["food", "oil", "toys"], count).repeat(years),
        }
    )


def with_gaps(frame, names=(*NUMBERS, "sector")):
    is_gap = np.random.default_rng(0).random(frame.shape) < 0.2
    return frame.mask(is_gap & frame.columns.isin(names))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    with warnings.catch_warnings(action="ignore"):
        train(
            ModelConfig(2), firms(0), groups="firm", training=TrainConfig(steps=100), run_dir=folder
        )
    return load_model(folder)


def filled(model, frame, **options):
    values = evaluation.impute(model, frame, **options)
    return pd.DataFrame(values, frame.index, model.preprocessing.names)


def errors(made, truth, holed):
    squares = ((made[NUMBERS] - truth[NUMBERS]) / truth[NUMBERS].std()) ** 2
    return np.sqrt(squares.where(holed[NUMBERS].isna()).mean())


def test_new_firms_are_filled_as_well_as_by_interpolation_or_better(model):
    truth = firms(1)
    holed = with_gaps(truth)
    made = filled(model, holed)
    lines = holed.groupby("firm")[NUMBERS].transform(
        lambda x: x.interpolate(limit_direction="both")
    )
    ratios = errors(made, truth, holed) / errors(lines, truth, holed)
    assert ratios["staff"] < 1.1  # Nothing tells more about a walk than its two neighbours do.
    assert ratios[["sales", "costs"]].max() < 0.95  # They share their steps.
    assert ratios["luck"] < 0.9
    assert ratios["prices"] < 0.3  # The other firms have them.
    sectors = np.array(model.preprocessing.categories["sector"])[made["sector"].astype(int)]
    assert (sectors == truth["sector"]).all()
    assert (made["staff"] % 1 == 0).all()
    pd.testing.assert_frame_equal(made[NUMBERS].where(holed.notna()), holed[NUMBERS])


def test_the_order_comes_from_the_year_or_else_from_the_file(model):
    truth = firms(1)
    holed = with_gaps(truth)
    made = filled(model, holed)
    shuffled = filled(model, holed.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.sort_index(), made, atol=1e-3)
    by_year = holed.sort_values("year", kind="stable")
    wrong = np.random.default_rng(0).permuted(by_year["year"].to_numpy().reshape(20, -1), axis=0)
    for years in (np.nan, wrong.ravel(), with_gaps(by_year, ["year"])["year"]):
        found = errors(filled(model, by_year.assign(year=years)), truth, holed)
        assert (found < 1.1 * errors(made, truth, holed) + 0.01).all()


def test_a_row_that_comes_alone_is_filled_as_without_groups(model, monkeypatch):
    holed = with_gaps(firms(1))
    holed.loc[:9, "firm"] = [*"abcde", *[None] * 5]
    among_others = filled(model, holed)[:10]
    with pytest.warns(DataWarning, match="no column 'firm'"):
        without_names = filled(model, holed.drop(columns="firm"))[:10]
    single = filled(model, holed[:1])
    monkeypatch.setattr(
        model, "preprocessing", dataclasses.replace(model.preprocessing, panel=None)
    )
    expected = filled(model, holed)[:10]
    for found in (among_others, without_names, single):
        pd.testing.assert_frame_equal(found, expected[: len(found)], atol=1e-4)


def test_draws_are_as_spread_as_the_truth(model):
    truth = firms(2, count=100)
    holed = with_gaps(truth)
    draws = evaluation.impute(model, holed, draws=20)[..., model.preprocessing.names.index("sales")]
    misses = ((truth["sales"] - draws.mean(axis=0)) / draws.std(axis=0, ddof=1))[
        holed["sales"].isna()
    ]
    assert misses.std() == pytest.approx(1.08, abs=0.15)  # that of Student's t, with 20 draws
    assert draws.std(axis=0).max() < 0.5


@pytest.mark.parametrize("gap", [1, 30])
def test_kriging_is_nearly_as_good_as_knowing_the_process(gap):
    """Across a long gap an autoregression returns to its mean, as no straight line does."""
    rng = np.random.default_rng(0)
    times = np.arange(1200.0)
    covariance = 0.8 ** np.abs(times[:, None] - times)
    series = np.linalg.cholesky(covariance) @ rng.normal(size=len(times))
    is_gap = (rng.random(len(times) // gap) < 0.25).repeat(gap)
    weights = np.linalg.solve(covariance[~is_gap][:, ~is_gap], covariance[~is_gap][:, is_gap])
    least = np.std(series[~is_gap] @ weights - series[is_gap])
    line = Timeline(np.arange(len(times)), np.zeros(len(times), int), times)
    targets = np.where(is_gap, np.nan, series)[:, None]
    found = krige(line, targets, rng.normal(size=(len(times), 1, 4)), np.flatnonzero(is_gap))
    misses = found.means[:, 0] - series[is_gap]
    assert misses.std() < 1.05 * least
    assert np.std(misses / found.deviations) == pytest.approx(1, abs=0.15)


def test_dates_give_the_order_and_the_lengths_of_the_steps():
    days = np.array([0, 1, 2, 3, 10, 11, 12, 13, 14, 15])
    dates = (pd.Timestamp("2024-01-25") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    frame = pd.DataFrame({"date": dates, "a": np.sqrt(days), "b": np.cos(days / 9)})
    data = load_data(frame.sample(frac=1, random_state=0), exclude=["date"])
    line = timeline(Panel(clocks=("date",)), data.whole(), data.inputs)
    np.testing.assert_allclose(line.times, days)
    np.testing.assert_allclose(data.inputs[line.order, 0], frame["a"])


def test_one_hot_years_are_filled_from_the_year():
    frame = firms(0, count=150, years=4)[["year", *NUMBERS]]
    frame[["y1", "y2", "y3"]] = (frame[["year"]].to_numpy() == [2001, 2002, 2003]).astype(int)
    part = load_data(frame).whole()
    one_hot = OneHot("y", ("y1", "y2", "y3"), ((0, 1),) * 3, is_complete=False)
    levels = (*one_hot.sources, "(none)")
    bands = Lookup("y", ("year",), (), (2000.5, 2001.5, 2002.5), (3, 0, 1, 2), levels)
    schema = ColumnSchema.fit(part, Derived.of(tuple(frame), [one_hot, bands]))
    is_filled = np.broadcast_to(frame.columns.isin(["y1", "y2", "y3"]), frame.shape)
    guess = np.where(is_filled, 0, part.read())
    np.testing.assert_array_equal(reconcile(schema, guess, is_filled), part.read())


def test_what_is_held_out_together_gives_the_panel():
    data = load_data(firms(0))
    assert find_panel(data, HeldOutBy("groups", "firm", 30)) == Panel("firm", ("year",))
    assert find_panel(data, HeldOutBy("time", "year", 20)) == Panel(None, ("year",))
    assert find_panel(data, HeldOutBy("time", None, 20)).group is None
    assert find_panel(data, HeldOutBy("groups", None, 30)) is None
    assert find_panel(data, HeldOutBy("rows", None, 600)) is None
