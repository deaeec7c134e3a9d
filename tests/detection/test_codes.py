"""A doubtful code or cell is settled by evidence, or refused with the flag that settles it."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 300
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
ITEMS = pd.DataFrame(RNG.integers(1, 6, (N, 6))).add_prefix("q")
GAPS = RNG.random(ITEMS.shape) < 0.06
SIZES = RNG.choice(["small", "large"], N)


def first(name, values):
    return pd.concat([pd.Series(values, name=name), FRAME], axis=1)


REFUSALS = {
    "'total' in data row 21.*--include=x": first(
        "x", np.where(FRAME.index % 40 == 20, "total", SIZES)
    ),
    "could be timestamps.*--include=x": first("x", RNG.integers(10**9, 14 * 10**8, N)),
    "could be ids.*--exclude=x": first("x", np.sort(RNG.lognormal(16, 1, N).astype(int))),
    "NA among other codes.*--na_values=NA.*--include=x": first("x", RNG.choice(["NA", "EU"], N)),
}

LEAD = RNG.lognormal(size=N).round(2)

LIMITED = FRAME.assign(lead=np.select([LEAD < 1.5, LEAD > 5], ["<1.5", "≥ 5"], LEAD.astype(str)))


@pytest.mark.parametrize(
    "codes",
    [[9], [98, 99], [-1, -8, -9], [7, 8, 9], [-999], [".a", ".b", "."], ["Refused", "Don't know"]],
    ids=str,
)
def test_a_surveys_codes_are_missing_and_the_same_numbers_elsewhere_are_not(read, schema_of, codes):
    others = {"years": RNG.integers(0, 21, N), "change": RNG.integers(-9, 100, N)}
    coded = ITEMS.astype(object).mask(GAPS, RNG.choice(codes, GAPS.shape)).assign(**others)
    data, expected = read(coded), ITEMS.mask(GAPS).assign(**others)
    np.testing.assert_array_equal(data.inputs, expected)
    np.testing.assert_array_equal(load_for(schema_of(data), coded).inputs, expected)


@pytest.mark.parametrize("code", [-200, -9999, 999.9, -999.25, 9.96921e36])
def test_a_sensors_code_is_missing(read, code):
    values = FRAME + 25
    np.testing.assert_array_equal(
        read(values.mask(GAPS[:, :3], code)).inputs, values.mask(GAPS[:, :3])
    )


def test_a_code_in_one_column_alone_is_refused(read):
    frame = FRAME.assign(sex=np.where(GAPS[:, 0], 9, RNG.integers(1, 3, N)), n=np.arange(N) % 12)
    with pytest.raises(DataError, match=r"'sex' has 9 .*--na_values=sex:9.*--include=sex"):
        read(frame)
    assert np.isnan(read(frame, na_values="sex:9").inputs).sum() == GAPS[:, 0].sum()
    np.testing.assert_array_equal(read(frame, include="sex").inputs, frame)
    with pytest.raises(DataError, match="--na_values=-9999"):
        load_data(FRAME.mask(GAPS[:, :3], -9999).to_numpy())


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.poisson(rng.uniform(0.2, 6, shape[1]), shape),
        lambda rng, shape: rng.negative_binomial(1, rng.uniform(0.05, 0.7, shape[1]), shape),
        lambda rng, shape: rng.normal(rng.uniform(0, 100, shape[1]), 8, shape).round(),
        lambda rng, shape: rng.choice([-2, -1, 1, 2], shape),
        lambda rng, shape: rng.choice([0, 1, 2, 3, 7], shape),
        lambda rng, shape: rng.choice([1, 3, 5, 7, 9], shape),
        lambda rng, shape: rng.integers(1, 10, shape),
    ],
)
def test_ordinary_whole_numbers_hold_no_code(draw):
    for seed in range(10):
        values = draw(np.random.default_rng(seed), (N, 40))
        np.testing.assert_array_equal(load_data(pd.DataFrame(values)).inputs, values)


def test_the_cap_of_a_long_tail_is_a_value(read):
    gains = np.where(GAPS[:, 0], 99_999, RNG.integers(0, 30_000, N) * (RNG.random(N) < 0.2))
    with pytest.warns(DataWarning, match="cap of its long tail"):
        np.testing.assert_array_equal(read(FRAME.assign(gain=gains)).inputs[:, 3], gains)


def test_na_is_a_code_where_the_table_marks_gaps_otherwise(read):
    frame = FRAME.mask(GAPS[:, :3]).assign(region=RNG.choice(["EU", "NA", "SA"], N))
    assert read(frame).categories == {"region": ("EU", "NA", "SA")}
    assert read(frame.to_csv(index=False, na_rep="NA")).categories == {"region": ("EU", "SA")}


def test_a_limit_is_its_number_and_its_side(read):
    data = read(LIMITED)
    np.testing.assert_array_equal(data.inputs[:, 3], LEAD.clip(1.5, 5))
    np.testing.assert_array_equal(data.censored[:, 3], 1 * (LEAD > 5) - (LEAD < 1.5))
    bands = read(FRAME.assign(pay=RNG.choice(["<=50K", ">50K"], N)))
    assert (bands.categories, bands.censored) == ({"pay": ("<=50K", ">50K")}, None)


@pytest.mark.parametrize("message", REFUSALS)
def test_a_doubt_about_a_column_is_settled_by_including_it(read, message):
    with pytest.raises(DataError, match=message):
        read(REFUSALS[message])
    data = read(REFUSALS[message], include="x")
    assert (data.inputs.shape, np.isnan(data.inputs).any()) == ((N, 4), False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME.assign(pay=[*RNG.integers(100, 900, N - 1), "5k"]), "'5k' in data row 300"),
        (FRAME.assign(pay=[f"{n}{'kM'[n % 2] * (n > 99)}" for n in range(N)]), "without that unit"),
        (first("size", SIZES).set_axis(["size", 10, 20, 50], axis=1), "--header_row=1"),
        (FRAME.assign(x=np.where(FRAME.a < 0.5, "ND", FRAME.a.astype(str))), "write the limit"),
        (FRAME.set_axis([10, 20, 50], axis=1), "--header_row=1"),
        (ITEMS.corr().to_csv(), "symmetric matrix.*one row for each sample"),
        (ITEMS.cov().where(np.tri(6, dtype=bool)).to_csv(), "symmetric matrix"),
    ],
    ids=["5k", "k and M", "a word and numbers", "mostly ND", "numbers", "correlations", "triangle"],
)
def test_what_nothing_settles_is_refused(read, table, message):
    with pytest.raises(DataError, match=message):
        read(table)


def test_na_among_ids_of_two_letters_is_one_of_them(read):
    codes = [first + second for first in "MNOP" for second in "ABCDEFGHIJ"]
    assert read(FRAME[:40].assign(iso=codes)).ids.tolist() == codes
