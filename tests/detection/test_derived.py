"""Which columns are set aside as derived, and how they are rebuilt."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets as bundled

from fondue_tf.datasets.loading import load_data
from fondue_tf.detection.derived import find_derived
from fondue_tf.errors import DataError
from fondue_tf.preprocessing.derived import Derived

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def measurements(rng, rows=800, columns=10, factors=2, noise=0.5):
    values = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))
    values = values / values.std(axis=0) + noise * rng.normal(size=values.shape)
    return pd.DataFrame(values).add_prefix("x")


def survey(rng, rows=800, columns=21):
    traits = rng.normal(size=(rows, 3))[:, np.arange(columns) * 3 // columns]
    values = np.clip(np.rint(3 + 0.8 * traits + 0.8 * rng.normal(size=traits.shape)), 1, 5)
    return pd.DataFrame(values).add_prefix("q")


def scales(frame):
    return [frame.iloc[:, start : start + 7] for start in (0, 7, 14)]


def fit(frame, include=()):
    """Return the rules as a saved model would have them."""
    derived = find_derived(load_data(frame, include=include or None))
    restored = Derived.from_dict(json.loads(json.dumps(derived.to_dict(), allow_nan=False)))
    assert restored == derived
    return restored


def rules(frame, include=()):
    return {row["name"]: row["rule"] for row in fit(frame, include).summary()}


def as_frame(data):
    frame = pd.DataFrame(data.inputs, columns=data.columns)
    for name, levels in data.categories.items():
        frame[name] = frame[name].map(dict(enumerate(levels)))
    return frame


def round_trip(frame):
    derived = fit(frame)
    return as_frame(derived.restore(derived.reduce(load_data(frame))))


def test_totals_are_set_aside_wherever_they_stand(rng):
    items = survey(rng)
    a, b, c = (part.sum(axis=1) for part in scales(items))
    keyed = c - 2 * items[["q14", "q15", "q16", "q17", "q18"]].sum(axis=1) + 30
    frame = items.assign(a=a, b=b / 7, c=keyed, g=a + b + c, r=6 - items.q2)
    found = rules(frame)
    assert found["a"] == "the sum of q0, q1, q2, q3, q4, q5, q6"
    assert found["b"] == "the mean of q7, q8, q9, q10, q11, q12, q13"
    assert found["c"] == "30 − q14 − q15 − q16 − q17 − q18 + q19 + q20"
    assert found["r"] == "6 − q2"
    assert set(rules(frame[["g", "a", "b", "c", *items, "r"]])) == set(found) == set("abcgr")
    pd.testing.assert_frame_equal(round_trip(frame), frame)


@pytest.mark.parametrize("decimals", [0, 1, 2])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_means_that_are_rounded_or_skip_gaps(rng, decimals, gaps):
    items = survey(rng).mask(rng.random((800, 21)) < gaps)
    means = {f"s{n}": part.mean(axis=1).round(decimals) for n, part in enumerate(scales(items))}
    found = fit(items.assign(**means))
    assert [(row["name"], row["from"]) for row in found.summary()] == [
        (name, list(part)) for name, part in zip(means, scales(items), strict=True)
    ]
    assert found.breaches(load_data(items.assign(**means))).max() <= 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_formulas_among_rounded_measurements(seed, noise):
    x = measurements(np.random.default_rng(seed), columns=14, noise=noise)
    weight, height = 70 * np.exp(0.15 * x.x0), 1.7 * np.exp(0.05 * x.x1)
    frame = x.assign(
        x0=weight,
        x1=height,
        bmi=weight / height**2,
        f=32 + 1.8 * x.x2,
        gain=x.x3 - x.x4,
        both=x.x5 * x.x6,
        s=x[["x7", "x8", "x9", "x10"]].sum(axis=1),
    ).round(3)
    found = rules(frame)
    assert found == {
        "bmi": "x0 / x1^2",
        "f": "32 + 1.8 × x2",
        "gain": "x3 − x4",
        "both": "x5 × x6",
        "s": "the sum of x7, x8, x9, x10",
    }
    np.testing.assert_allclose(round_trip(frame), frame, rtol=1e-3, atol=0.01)
    assert np.mean(fit(frame).breaches(load_data(frame)) > 1) < 0.003


def test_a_sum_of_every_column_and_a_few_typos(rng):
    frame = measurements(rng, columns=8)
    frame.insert(0, "s", frame.sum(axis=1))
    frame.loc[[3, 50, 400], "s"] += [5, -2, 300]
    assert list(rules(frame)) == ["s"]
    assert list(np.flatnonzero(fit(frame).breaches(load_data(frame)) > 1)) == [3, 50, 400]


def test_more_columns_than_rows(rng):
    x = measurements(rng, 120, 400, 4, 0.7)
    frame = x.assign(s=x[["x3", "x90", "x200", "x333"]].sum(axis=1), f=2 * x.x7, e=np.exp(x.x9))
    assert list(rules(frame)) == ["s", "f", "e"]


def test_monotone_copies_bands_and_codes(rng):
    x = measurements(rng).round(3)
    town = rng.integers(12, size=800)
    frame = x.assign(
        rank=x.x0.rank(),
        squashed=np.tanh(-x.x1).round(4),
        band=pd.cut(x.x2, [-9, -1, 0, 1, 9], labels=["low", "mid", "high", "top"]).astype(str),
        flag=(x.x3 > 0.5) * 1.0,
        region=[f"region {'abc'[n % 3]}" for n in town],
        town=[f"town {'abcdefghijkl'[n]}" for n in town],
        size=rng.permutation(12)[town] * 100.0,
    )
    frame.loc[rng.random(800) < 0.05, "x2"] = np.nan
    found = {row["name"]: row["from"] for row in fit(frame).summary()}
    sources = {"rank": "x0", "squashed": "x1", "band": "x2", "flag": "x3"}
    assert found == {k: [v] for k, v in (sources | {"region": "town", "size": "town"}).items()}
    back, whole = round_trip(frame), frame.x2.notna()
    exact = ["band", "flag", "region", "size"]
    assert back[exact][whole].equals(frame[exact][whole])
    assert np.abs(back.squashed - frame.squashed).max() < 0.02
    assert fit(frame).breaches(load_data(frame)).max() <= 1
    odd = frame[whole].assign(rank=801 - frame["rank"], flag=1 - frame.flag, region="region z")
    names = [rule.name for rule in fit(frame).rules]
    broken = (fit(frame).breaches(load_data(odd, include=["region"])) > 1).mean(axis=0)
    assert {n for n, share in zip(names, broken, strict=True) if share > 0.9} == {
        "rank",
        "flag",
        "region",
    }


def test_bands_of_a_total_and_of_a_rounded_number(rng):
    items, age = survey(rng), rng.uniform(18, 80, 800)
    total = scales(items)[0].sum(axis=1)
    frame = items.assign(t=total, level=np.digitize(total, [15, 22, 28]), age=age.round())
    frame["decade"] = age // 10
    found = rules(frame)
    assert found["level"] == "bands of t, cut at 14.5, 21.5, 27.5"
    assert list(found) == ["t", "level", "decade"]
    assert round_trip(frame).level.equals(frame.level.astype(float))


def test_no_rule_holds_a_rare_category_or_one_row(rng):
    x = measurements(rng)
    job = rng.choice(list("abcde"), 800).astype(object)
    job[:2] = "astronaut"
    frame = x.assign(job=job, code=[f"code of {name}" for name in job], e=np.exp(x.x0) + x.x0)
    derived = fit(frame)
    assert {rule.name for rule in derived.rules} == {"code", "e"}
    assert "astronaut" not in json.dumps(derived.to_dict())
    assert np.abs(np.subtract.outer(derived.curves[0].knots, x.x0.to_numpy())).min() > 1e-9


@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_columns_become_a_category(rng, drop_first):
    labels = {
        "region": rng.choice(["east", "north", "south", "west"], 800),
        "job": rng.choice(["a", "b", "c", "d"], 800, p=[0.5, 0.3, 0.195, 0.005]),
    }
    dummies = pd.get_dummies(pd.DataFrame(labels), drop_first=drop_first, dtype=float)
    frame = pd.concat([measurements(rng), (measurements(rng) > 1).add_prefix("y") * 1.0], axis=1)
    frame = pd.concat([dummies, frame], axis=1)
    derived = fit(frame)
    reduced = derived.reduce(load_data(frame))
    assert {name: len(levels) for name, levels in reduced.categories.items()} == {
        "region": 4,
        "job": 4,
    }
    assert reduced.inputs.shape == (800, 22)
    pd.testing.assert_frame_equal(round_trip(frame), frame)
    frame.loc[7, ["region_north", "region_west"]] = 1
    assert list(np.flatnonzero(derived.breaches(load_data(frame)).max(axis=1) > 1)) == [7]


@pytest.mark.parametrize("others", [0, 5])
def test_shares_have_independent_noise_again(rng, others):
    factor, noise = rng.normal(size=(3000, 1)), rng.uniform(0.1, 0.3, 10)
    amounts = np.exp(factor * np.linspace(-0.4, 0.4, 10) + noise * rng.normal(size=(3000, 10)))
    frame = (
        pd.DataFrame(100 * amounts / amounts.sum(axis=1, keepdims=True)).add_prefix("p").round(2)
    )
    frame = pd.concat([frame, measurements(rng, 3000).iloc[:, :others]], axis=1)
    reduced = as_frame(fit(frame).reduce(load_data(frame))).filter(like="p").to_numpy()
    assert reduced.shape == (3000, 9)
    own = reduced - factor @ np.linalg.lstsq(factor, reduced)[0]
    assert np.abs(np.corrcoef(own.T) - np.eye(9)).max() < 0.08
    np.testing.assert_allclose(round_trip(frame), frame, atol=0.02)
    frame.loc[5, "p0"] += 1
    assert list(np.flatnonzero(fit(frame).breaches(load_data(frame)) > 1)) == [5]


@pytest.mark.parametrize("noise", [0, 0.02, 0.1, 1])
@pytest.mark.parametrize(("rows", "columns", "factors"), [(800, 6, 1), (800, 8, 5), (60, 80, 3)])
def test_a_table_of_measurements_loses_nothing(rng, noise, rows, columns, factors):
    x = measurements(rng, rows, columns, factors, noise)
    assert rules(x) == rules(np.exp(x).round(2)) == {}
    if rows > columns or noise >= 0.1:  # Otherwise rounding makes some columns equal.
        assert rules(x.round()) == {}


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes", "digits"])
def test_bundled_sets_lose_nothing(name):
    assert rules(getattr(bundled, f"load_{name}")(as_frame=True).frame) == {}


def test_include_keeps_a_column_and_new_data_need_not_have_the_others(rng):
    items = survey(rng)
    frame = items.assign(a=scales(items)[0].sum(axis=1), b=scales(items)[1].sum(axis=1))
    assert list(rules(frame, include=["A"])) == ["b"]
    derived, new = fit(frame), load_data(items.iloc[:, ::-1])
    assert derived.optional == ("a", "b")
    assert as_frame(derived.reduce(new)).equals(items)
    assert not derived.breaches(new).any()
    with pytest.raises(DataError, match="no column 'q0', which the model needs"):
        derived.reduce(load_data(frame.drop(columns="q0")))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ames", ["area", "Total.Bsmt.SF"]), ("adult", ["education-num"])]
    + [(name, []) for name in ("naval", "meats", "nir_ternary", "bfi", "epi", "credit_data")],
)
def test_real_tables(real_data, name, expected):
    assert list(rules(real_data(f"tables/{name}.csv"))) == expected


def test_a_limit_stays_with_its_column_and_breaks_no_rule(rng):
    frame = measurements(rng)
    frame.insert(0, "s", frame.x0 + frame.x1 + frame.x2)
    data = load_data(frame.assign(x1=frame.x1.clip(lower=-1)))
    data = dataclasses.replace(
        data, censored=-np.outer(frame.x1 < -1, frame.columns == "x1").astype(np.int8)
    )
    derived = find_derived(data)
    assert derived.optional == ("s",)
    assert derived.breaches(data).max() <= 1
    np.testing.assert_array_equal(derived.reduce(data).censored, data.censored[:, 1:])


def test_a_column_that_is_often_zero_is_no_copy(rng):
    x = np.exp(measurements(rng))
    assert rules(x.assign(paid=x.x0 * (rng.random(800) < 0.6))) == {}


def test_tables_of_categories_or_extreme_values(rng):
    assert rules(pd.DataFrame(rng.choice(list("abc"), (200, 4))).add_prefix("x")) == {}
    x = measurements(rng)
    assert list(
        rules(x.assign(x0=1e9 * x.x0, r=-1e9 * x.x0, big=1e200 * x.x1.abs() ** x.x2.clip(-1, 1)))
    ) == ["r"]
