"""Evidence decides what a column is, and a wrong guess loses nothing."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.datasets.inspection import inspect
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def measured(rng, rows=N, trait=None):
    trait = rng.normal(size=rows) if trait is None else trait
    return pd.DataFrame(trait[:, None] + 0.7 * rng.normal(size=(rows, 4))).add_prefix("m").round(2)


def panel(rng, units, times):
    offsets = rng.normal(size=(units, 4)).repeat(times, axis=0)
    frame = measured(rng, units * times) + offsets.round(2)
    return frame.assign(year=np.tile(np.arange(times) + 1990, units)), np.arange(units).repeat(
        times
    )


def roles(frame, **options):
    found = inspect(load_data(frame, **options))
    return {each.name: each.role for each in found.columns if each.role != "input"}


@pytest.mark.parametrize("name", ["x_per_unit", "school", "subject", "unit", "site_no_x"])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("shape", [lambda x: 12 + 3 * x, lambda x: 40 * np.exp(x / 2)])
def test_a_measurement_is_modelled_whatever_its_name(rng, name, is_sorted, shape):
    trait = np.sort(rng.normal(size=N)) if is_sorted else rng.normal(size=N)
    assert roles(measured(rng, trait=trait).assign(**{name: shape(trait).round()})) == {}


@pytest.mark.parametrize(("units", "times"), [(10, 20), (150, 4)])
@pytest.mark.parametrize("spelling", [lambda n: n + 1, lambda n: 1010 + n * n + 7 * n])
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_panels_id_gives_the_groups_whatever_its_name(rng, units, times, spelling, gaps):
    frame, unit = panel(rng, units, times)
    frame = frame.assign(v9=spelling(unit))
    assert roles(frame.mask(rng.random(frame.shape) < gaps)) == {"v9": "group"}


def test_an_ids_twins_leave_with_it_and_its_traits_stay(rng):
    frame, unit = panel(rng, 50, 12)
    frame = frame.assign(fip=unit + 1, place=[f"S{n * 7 % 50}x" for n in unit])
    frame["m4"] = rng.permutation(50)[unit] * 37 + 500
    assert roles(frame) == {"fip": "group", "place": "id"}
    assert roles(frame, include="place") == {"fip": "group"}


def test_small_shuffled_groups_are_found_in_a_long_table(rng):
    frame, unit = panel(rng, 3000, 5)
    frame = frame.drop(columns="year").assign(mrn=rng.choice(10**7, 3000, replace=False)[unit])
    assert roles(frame.sample(frac=1, random_state=0, ignore_index=True)) == {"mrn": "group"}


def test_a_counter_of_visits_does_not_beat_the_household(rng):
    frame, unit = panel(rng, 60, 10)
    frame = frame.rename(columns={"year": "purchase.id"}).assign(hid=unit)
    assert roles(frame) == {"purchase.id": "id", "hid": "group"}


def test_sorted_case_numbers_are_ids_in_any_column(rng):
    numbers = np.sort(rng.choice(10**6, N, replace=False))
    assert roles(measured(rng).assign(docket=numbers)) == {"docket": "id"}


def test_ages_durations_and_seasons_are_modelled(rng):
    ages = np.arange(1, 101)
    frame = measured(rng, 100, trait=-ages / 30).assign(
        age=ages,
        finish=[f"02:{n // 60:02}:{n % 60:02}" for n in rng.integers(3600, size=100)],
        season=rng.choice(["Oct 1 - Dec 31", "Jan 1 - Mar 31", "Apr 1 - Jun 30"], 100),
    )
    assert roles(frame) == {}
    data = load_data(frame)
    seconds = pd.to_timedelta(frame["finish"]).dt.total_seconds()
    np.testing.assert_array_equal(data.cells_of("finish"), seconds)
    assert data.spec["finish"].write(data.cells_of("finish")) == frame["finish"].tolist()


def test_what_only_looks_odd_is_read(rng, tmp_path):
    frame = measured(rng).assign(siblings=np.where(np.arange(N) < 8, 8, rng.integers(6, size=N)))
    frame.insert(0, "name", ["Total" if row == 16 else f"Firm {row}" for row in range(N)])
    frame.insert(1, "family", [f"{row // 4:03}{'A' * (row // 4 == 36)}" for row in range(N)])
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = load_data(tmp_path / "t.csv")
    assert (len(data), data.cells_of("siblings").max()) == (N, 8)


def test_a_close_fit_is_no_rule(rng):
    people = rng.lognormal(10, 1.5, N).round()
    planned = rng.integers(300, 1300, N)
    delay = rng.integers(-10, 40, N)
    site = rng.integers(80, size=N)
    flag = rng.random(N) < 0.1
    frame = measured(rng).assign(
        people=people,
        adults=(people * rng.normal(0.63, 0.02, N)).round(),
        planned=planned // 60 * 100 + planned % 60,
        delay=delay,
        left=(planned + delay) // 60 * 100 + (planned + delay) % 60,
        before=site,
        after=np.where(rng.random(N) < 0.02, rng.integers(80, size=N), site),
        flag=flag * 1,
        later=(flag ^ (rng.random(N) < 0.01)) * 1,
    )
    assert roles(frame) == {}


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (np.log, "the logarithm of salary"),
        (np.log10, "the logarithm to base 10 of salary"),
        (lambda x: np.log1p(x), "the logarithm of 1 + salary"),
    ],
)
def test_a_logarithm_is_named(rng, function, words):
    salary = rng.lognormal(5, 0.3, N).round(2)
    found = inspect(load_data(measured(rng).assign(salary=salary, z=function(salary).round(6))))
    assert [(rule["name"], rule["rule"]) for rule in found.derived] == [("z", words)]


def test_a_series_is_known_by_its_year_beside_dummies_and_with_gaps(rng):
    months = np.arange(108)
    frame = pd.DataFrame({"claims": rng.normal(size=108).cumsum(), "year": 1980 + months // 12})
    frame = frame.join(pd.get_dummies(months % 12, prefix="m", dtype=int))
    assert inspect(load_data(frame)).held_out_by.describe().startswith("stretches of time")
    walks = pd.DataFrame(rng.normal(0.5, 1, (200, 8)).cumsum(axis=0)).add_prefix("x")
    by = inspect(load_data(walks.mask(rng.random(walks.shape) < 0.1))).held_out_by
    assert (by.kind, by.describe().startswith("blocks of neighbouring rows")) == ("time", True)


@pytest.mark.parametrize(
    ("steps", "given"),
    [
        (["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], None),
        (["NEVER", "Rarely", "sometimes", "Often", "Always"], None),
        (["1 - Very poor", "2 - Poor", "3 - Fair", "4 - Good", "5 - Excellent"], None),
        (["nie", "selten", "manchmal", "oft", "immer"], "nie,selten,manchmal,oft,immer"),
    ],
)
def test_answers_in_words_read_as_their_steps(rng, steps, given):
    numbers = pd.DataFrame(rng.integers(1, 6, (N, 3)), dtype=float).add_prefix("q")
    numbers["q2"] = numbers["q2"].clip(3, 4)
    numbers.loc[:9, "q0"] = np.nan
    answers = numbers.map(lambda step: "Don't know" if step != step else steps[int(step) - 1])
    for kinds in (None, "q0:ordered"):
        np.testing.assert_array_equal(load_data(answers, levels=given, kinds=kinds).inputs, numbers)
    assert list(load_data(answers, levels=given, kinds="q1:category").categories) == ["q1"]
    with pytest.raises(DataError, match="No column has only the answers in --levels"):
        load_data(answers, levels="low,high")


def test_a_step_that_nobody_chose_in_training_is_read_as_the_nearest(rng, schema_of):
    frame = measured(rng).assign(q=rng.choice(["Disagree", "Neutral", "Agree"], N))
    data = load_for(schema_of(frame), frame[:2].assign(q=["Strongly agree", "strongly disagree"]))
    assert data.cells_of("q").tolist() == [3, 1]


def test_replicate_weights_are_refused_until_a_flag_names_them(rng):
    weight = rng.lognormal(3, 0.5, N)
    replicates = pd.DataFrame(weight[:, None] * rng.choice([0.5, 1.5], (N, 8))).add_prefix("wgt")
    frame = measured(rng).assign(final_weight=weight).join(replicates)
    with pytest.raises(DataError, match=r"--weights=final_weight.*--exclude=final_weight,wgt\*"):
        load_data(frame)
    for options in ({"weights": "final_weight"}, {"exclude": "final_weight,wgt*"}):
        assert load_data(frame, **options).columns == ("m0", "m1", "m2", "m3")
    visits = pd.DataFrame(70 + 9 * rng.normal(size=(N, 1)) + rng.normal(size=(N, 8)))
    assert len(load_data(visits.add_prefix("weight")).columns) == 8


def test_spectra_in_columns_and_a_long_table_are_refused_with_the_way_to_reshape_them(rng):
    axis = np.arange(1100, 1700, 4)
    spectra = pd.DataFrame(rng.normal(size=(150, 30)).cumsum(axis=0)).add_prefix("sample_")
    spectra.insert(0, "wavelength_nm", axis)
    with pytest.raises(DataError, match=r"--transpose.*--no_transpose"):
        load_data(spectra)
    assert load_data(spectra, transpose=True).columns == tuple(map(str, axis))
    assert len(load_data(spectra, transpose=False)) == 150
    long = measured(rng).rename_axis("id").reset_index().melt("id", var_name="item")
    with pytest.raises(DataError, match=r"pivot\(index='id', columns='item', values='value'\)"):
        load_data(long)
    assert len(load_data(long, include="item")) == 4 * N


@pytest.mark.parametrize("name", ["mass", "school"])
def test_a_sorted_measurement_with_ties_is_no_id_beside_its_bands_and_a_rare_flag(rng, name):
    mass = np.sort(rng.normal(3000, 700, 190) // 14 * 14)
    frame = pd.DataFrame(rng.normal(size=(190, 3))).add_prefix("x")
    frame = frame.assign(low=mass < 2500, **{name: mass})
    is_single = ~frame[name].duplicated(keep=False)
    frame["rare"] = is_single & (is_single.cumsum() % 9 == 0)
    assert name in Splitter.of(load_data(frame), 0).data.columns
