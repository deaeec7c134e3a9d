"""What the splitter holds out together, and what it leaves alone."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets as bundled

from fondue_tf.datasets.loading import load_data
from fondue_tf.datasets.splitting import Splitter, standard_error
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.records.results import HeldOutBy
from fondue_tf.records.seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(rng, rows=1200, columns=12, factors=3, noise=0.5):
    values = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))
    return pd.DataFrame(values + noise * rng.normal(size=values.shape)).add_prefix("x")


def ratings(rng, rows, columns, levels=5):
    values = table(rng, rows, columns, 2, 1.0)
    return (values * levels / 7 + levels / 2).round().clip(1, levels)


def machines(rng, count=30, rows=1200, offset=0.6):
    machine = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 5)))
    return table(rng, rows) + offset * rng.normal(size=(count, 12))[machine], machine


def drifting(rng, rows=1500, memory=0.99, columns=10):
    values = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return pd.DataFrame(values + 0.3 * rng.normal(size=values.shape)).add_prefix("x")


def splitter(frame, covariates=None, **options):
    data = load_data(frame.reset_index(drop=True), covariates=covariates)
    return Splitter.of(data, 1, **options)


def found(frame, **options):
    by = splitter(frame, **options).held_out_by
    return by.kind, by.column, by.copies


NOTHING = ("rows", None, 0)


@pytest.mark.parametrize("rows", [40, 700, 30_000])
def test_independent_rows_are_split_as_saved_runs_were(rng, rows):
    made = splitter(table(rng, rows, 4))
    order = generator(1, "held out").permutation(rows)
    training = np.sort(order[rows // 10 :])
    stopping = generator(1, "validation").permutation(training)[: min(len(training) // 9, 1000)]
    assert [list(part.rows) for part in made.split()] == [
        list(training),
        sorted(order[: rows // 10]),
    ]
    assert list(made.split_validation()[1].rows) == sorted(stopping)
    assert list(made.split_validation()[0].rows) == sorted(set(training) - set(stopping))
    assert made.held_out_by == HeldOutBy("rows", None, rows)
    assert len(made.folds()[1]) == (5 if rows < 1000 else 1)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("machine_id", lambda number: 100 + number),
        ("subject", lambda number: [f"s{n}" for n in number]),
        ("press", lambda number: [f"P-{n}" for n in number]),
        ("lot", lambda number: 7 * number + 1000),
    ],
)
@pytest.mark.parametrize("count", [20, 200])
def test_an_id_that_repeats_is_held_out_whole_and_is_no_input(rng, name, label, count):
    frame, machine = machines(rng, count)
    made = splitter(frame.assign(**{name: label(machine)}))
    assert made.held_out_by == HeldOutBy("groups", name, len(set(machine)))
    assert made.data.columns == tuple(frame.columns)
    parts = [set(machine[part.rows]) for part in (*made.split_validation(), made.split()[1])]
    assert sum(map(len, parts)) == len(set(machine))
    pool, folds = made.folds()
    for fold in folds:
        assert not set(machine[pool.rows[fold.training]]) & set(machine[pool.rows[fold.validation]])
    assert sorted(np.concatenate([fold.validation for fold in folds])) == list(range(1200))


def test_classes_measurements_and_covariates_are_no_ids(rng):
    frame = table(rng)
    logits = frame.to_numpy()[:, :3] @ rng.normal(size=(3, 25)) + 3 * rng.gumbel(size=(1200, 25))
    frame = frame.assign(
        job=[f"job {n}" for n in logits.argmax(axis=1)],
        age=(40 + 6 * frame.x0 + rng.normal(size=1200)).round(),
        survey_id=rng.integers(30, size=1200),
    )
    assert found(frame) == NOTHING
    frame, machine = machines(rng)
    assert found(frame.assign(label=machine).sort_values("label")) == NOTHING
    assert found(frame.assign(site=machine).sort_values("site"), covariates=["site"]) == NOTHING


@pytest.mark.parametrize("noise", [0.02, 1.0])
@pytest.mark.parametrize("factors", [1, 3])
def test_a_sorted_table_is_like_a_shuffled_one(rng, noise, factors):
    frame, label = table(rng, factors=factors, noise=noise), rng.integers(8, size=1200)
    classes = (frame + 2 * rng.normal(size=(8, 12))[label]).assign(kind=label)
    for ordered in (
        frame.sort_values("x3"),
        frame.iloc[np.argsort(frame.sum(axis=1))],
        classes.sort_values("kind"),
        classes.sort_values("kind").drop(columns="kind"),
        classes.sort_values(["kind", "x0"]),
        classes.sort_values(["kind", "x0"]).drop(columns="kind"),
    ):
        assert found(ordered) == NOTHING


def test_sorted_ratings_grids_and_bundled_sets_have_no_order(rng):
    survey = ratings(rng, 3000, 10)
    assert found(survey.sort_values(list(survey))) == NOTHING
    grid = np.array(list(itertools.product(range(12), range(12), range(9)))) / [6, 6, 2]
    outputs = np.sin(grid @ rng.normal(size=(3, 10))) + 0.01 * rng.normal(size=(len(grid), 10))
    assert found(pd.DataFrame(outputs).add_prefix("x")) == NOTHING
    for name in ("iris", "wine", "breast_cancer", "diabetes"):
        assert found(getattr(bundled, f"load_{name}")(as_frame=True).data) == NOTHING


def test_a_drift_is_held_out_in_long_stretches(rng):
    made = splitter(drifting(rng))
    assert made.held_out_by == HeldOutBy("time", None, 20)
    assert list(made.split()[1].rows) == list(range(1350, 1500))
    assert list(made.split_validation()[1].rows) == list(range(1200, 1350))
    assert [(np.ptp(f.validation), len(f.validation)) for f in made.folds()[1]] == [(299, 300)] * 5


def test_a_clock_among_the_inputs_is_no_input(rng):
    made = splitter(drifting(rng).assign(seconds=rng.exponential(size=1500).cumsum()))
    assert made.held_out_by == HeldOutBy("time", "seconds", 20)
    assert "seconds" not in made.data.columns


def test_a_short_memory_gives_many_stretches(rng):
    made = splitter(drifting(rng, 3000, 0.6))
    assert made.held_out_by.kind == "time"
    assert 50 <= made.held_out_by.units <= 150
    assert np.ptp(made.split()[1].rows) > 1500


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"])
def test_timestamps_order_a_shuffled_file(rng, spelling):
    stamps = pd.date_range("2024-01-01", periods=1500, freq="h").strftime(spelling)
    frame = drifting(rng).assign(at=stamps).sample(frac=1, random_state=0)
    made = splitter(frame)
    assert made.held_out_by == HeldOutBy("time", "at", 20)
    assert sorted(frame.index[made.split()[1].rows]) == list(range(1350, 1500))
    assert found(table(rng, 1500).assign(at=stamps)) == NOTHING


def test_a_few_machines_are_series(rng):
    stamps = pd.date_range("2024-01-01", periods=400, freq="h").astype(str)
    frame = pd.concat([drifting(rng, 400, 0.9).assign(line=n, at=stamps) for n in range(4)])
    assert found(frame.sort_values(["at", "line"])) == ("time", "at", 0)
    assert found(frame.assign(at=frame.index))[0] == "time"


@pytest.mark.parametrize("columns", [6, 25])
def test_a_table_given_three_times_is_the_table(rng, columns):
    survey = ratings(rng, 800, columns)
    assert found(survey) == NOTHING
    for thrice in (pd.concat([survey] * 3), survey.loc[survey.index.repeat(3)]):
        made = splitter(thrice)
        assert made.held_out_by == HeldOutBy("rows", None, 800, 1600)
        assert sorted(made.data.inputs[made.rows].tolist()) == sorted(survey.to_numpy().tolist())
        assert sum(len(part.rows) for part in made.split()) == 2400


def test_copies_count_once(rng):
    frame, survey = table(rng, 600), ratings(rng, 600, 25).mask(rng.random((600, 25)) < 0.02)
    assert found(pd.concat([frame, frame.iloc[[5] * 600]])) == ("rows", None, 600)
    assert found(pd.concat([survey, survey[:100]])) == ("rows", None, 100)
    jittered = [frame[:rows] + 0.02 * rng.normal(size=(rows, 12)) for rows in (600, 200)]
    assert list(splitter(pd.concat([frame, *jittered])).rows) == list(range(600))
    assert found(pd.concat([frame, frame[:100].round(2)])) == ("rows", None, 100)


def test_copies_are_held_out_together_and_none_is_lost(rng):
    frame = table(rng, 600)
    source = rng.permutation(np.append(np.arange(600), rng.integers(100, size=400)))
    made = splitter(frame.iloc[source])
    parts = (*made.split_validation(), made.split()[1])
    assert sorted(np.concatenate([part.rows for part in parts])) == list(range(1000))
    assert sum(len(set(source[part.rows])) for part in parts) == 600
    pool, folds = made.folds()
    assert len(pool.rows) == 1000
    for fold in folds:
        assert not set(source[pool.rows[fold.training]]) & set(source[pool.rows[fold.validation]])


def test_each_part_follows_the_weights_and_shares_no_row(rng):
    frame = table(rng, 2000)
    weights = np.exp(frame.x0 / frame.x0.std()) * (frame.index >= 10)
    made = Splitter.of(load_data(frame.assign(w=weights), weights="w"), 0)
    assert (made.data.columns, made.held_out_by.units) == (tuple(frame), 1990)
    training, held_out = made.split()
    assert not set(training.rows) & {*held_out.rows, *range(10)}
    for part, rows in ((training, ~frame.index.isin(held_out.rows)), (made.folds()[0], ...)):
        expected = np.average(frame.x0[rows], weights=weights[rows])
        assert part.read()[:, 0].mean() == pytest.approx(expected, abs=0.05 * frame.x0.std())
    with pytest.raises(DataError, match="negative weight in data row 1"):
        load_data(frame.assign(w=weights - 1), weights="w")


@pytest.mark.parametrize(("columns", "levels"), [(3, 5), (8, 3), (16, 2), (5, 10)])
def test_rows_that_are_equal_by_chance_stay(rng, columns, levels):
    survey = ratings(rng, 4000, columns, levels)
    assert survey.duplicated().mean() > 0.05
    assert found(survey) == found(survey.assign(total=survey.sum(axis=1))) == NOTHING


def test_the_options_overrule_the_detection(rng):
    frame, machine = machines(rng)
    assert found(frame.assign(unit=machine), groups="none") == NOTHING
    assert found(drifting(rng), time="none") == NOTHING
    assert found(table(rng), time="rows") == ("time", None, 0)
    assert found(frame, groups=machine) == ("groups", None, 0)
    assert found(frame.assign(Side=machine % 4), groups="side") == ("groups", "Side", 0)
    made = splitter(frame, time="x0")
    assert "x0" not in made.data.columns
    assert frame.x0[made.split()[1].rows].min() > frame.x0[made.split()[0].rows].max()


def test_bad_options_are_refused(rng):
    frame = table(rng).assign(side=["left", "right"] * 600)
    with pytest.raises(DataError, match="no column 'who', which --groups names"):
        splitter(frame, groups="who")
    with pytest.raises(DataError, match="2 of the 3 groups"):
        splitter(frame, groups="side")
    with pytest.raises(DataError, match="neither numbers nor dates"):
        splitter(frame, time="side")
    with pytest.raises(ConfigError, match="one value for each of the 1,200 rows"):
        splitter(frame, groups=[1, 2, 3])
    with pytest.raises(ConfigError, match="Give one of them"):
        splitter(frame, groups="side", time="rows")


def test_copies_of_images_count_once_unless_groups_are_none(rng):
    images = np.repeat(rng.integers(255, size=(50, 8, 8, 1), dtype=np.uint8), 3, axis=0)
    assert Splitter.of(load_data(images), 0).held_out_by == HeldOutBy("rows", None, 50, 100)
    assert Splitter.of(load_data(images), 0, "none").held_out_by == HeldOutBy("rows", None, 150)


def test_the_standard_error_counts_units(rng):
    values = rng.normal(size=(2, 50))
    usual = values.std(axis=1, ddof=1) / np.sqrt(50)
    assert standard_error(values, np.arange(50)) == pytest.approx(usual)
    assert standard_error(np.tile(values, 7), np.tile(np.arange(50), 7)) == pytest.approx(usual)
    assert standard_error(values[0], np.zeros(50)) == np.inf


@pytest.mark.parametrize(
    ("name", "expected"),
    [("panas_panel", ("groups", "subject", 0))]
    + [(name, NOTHING) for name in ("bfi", "ocir", "ability", "naval", "energy", "adult")],
)
def test_real_tables(real_data, name, expected):
    assert found(pd.read_csv(real_data(f"tables/{name}.csv"))) == expected


def test_a_part_is_read_in_its_own_order():
    part = load_data(np.eye(3)).whole()._replace(rows=np.array([2, 2, 0]))
    np.testing.assert_array_equal(part.read(), np.eye(3)[[2, 2, 0]])


def test_the_rows_to_count_on_follow_the_weights_and_never_repeat():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 3)), columns=list("abc"))
    table["w"] = np.exp(0.6 * table["a"])
    rows = Splitter.of(load_data(table, weights="w"), 0).evidence
    assert len(set(rows)) == len(rows) > 700
    expected = np.average(table["a"], weights=table["w"])
    assert table["a"][rows].mean() == pytest.approx(expected, abs=0.15)
