"""A doubtful table is settled by its own evidence, or refused with the flag that settles it."""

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


@pytest.fixture
def read(tmp_path):
    def load(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load_data(tmp_path / "t.csv", **options)

    return load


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


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "SUB-TOTAL:", "Total {}"])
def test_subtotals_that_add_up_are_left_out(read, label):
    frame = FRAME.set_axis(pd.Index(np.repeat(["N", "S", "W"], N // 3), name="region"))
    blocks = [
        pd.concat([block, block.sum().round(3).to_frame(label.format(name)).T])
        for name, block in frame.groupby("region")
    ]
    with pytest.warns(DataWarning, match="add up others: 3, from data row 101"):
        data = read(pd.concat(blocks).rename_axis("region").reset_index())
    assert data.fingerprint == read(frame.reset_index()).fingerprint
    assert data.positions[99:101].tolist() == data.ids[99:101].tolist() == [99, 101]


def test_a_last_row_of_sums_needs_no_label(read):
    np.testing.assert_array_equal(read(pd.concat([FRAME, FRAME.sum().to_frame().T])).inputs, FRAME)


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


def test_na_is_a_code_where_the_table_marks_gaps_otherwise(read):
    frame = FRAME.mask(GAPS[:, :3]).assign(region=RNG.choice(["EU", "NA", "SA"], N))
    assert read(frame).categories == {"region": ("EU", "NA", "SA")}
    assert read(frame.to_csv(index=False, na_rep="NA")).categories == {"region": ("EU", "SA")}


@pytest.mark.parametrize("name", ["respid", "case", "order no"])
def test_sorted_distinct_whole_numbers_in_the_first_column_are_ids(read, name):
    data = read(first(name, np.sort(RNG.choice(10**6, N, replace=False))))
    assert (data.columns, data.id_column) == (tuple("abc"), name)


def test_several_choices_in_a_cell_are_a_category_and_half_points_are_not(read):
    options = ("1", "2", "3", "1,2", "1,3", "2,3")
    assert read(ITEMS.assign(x=RNG.choice(options, N))).categories == {"x": options}
    stars = RNG.integers(2, 11, N) / 2
    data = read(ITEMS.assign(x=[f"{star:g}".replace(".", ",") for star in stars]))
    np.testing.assert_array_equal(data.inputs[:, -1], stars)


@pytest.mark.parametrize("has_ids", [True, False])
def test_two_header_rows_above_words(read, has_ids):
    words = ITEMS.map(["", "No", "Seldom", "At times", "Often", "Yes"].__getitem__)
    text = "Topic A,,,Topic B,,\n" + words.to_csv(index=False)
    if has_ids:
        ids = ["Respondent ID", "", *map(str, RNG.integers(10**10, 10**11, N))]
        text = "".join(f"{n},{line}\n" for n, line in zip(ids, text.splitlines(), strict=True))
    data = read(text)
    assert data.fingerprint == read(words).fingerprint
    assert data.id_column == ("Respondent ID" if has_ids else None)


LEAD = RNG.lognormal(size=N).round(2)
LIMITED = FRAME.assign(lead=np.select([LEAD < 1.5, LEAD > 5], ["<1.5", "≥ 5"], LEAD.astype(str)))


def test_a_limit_is_its_number_and_its_side(read):
    data = read(LIMITED)
    np.testing.assert_array_equal(data.inputs[:, 3], LEAD.clip(1.5, 5))
    np.testing.assert_array_equal(data.censored[:, 3], 1 * (LEAD > 5) - (LEAD < 1.5))
    bands = read(FRAME.assign(pay=RNG.choice(["<=50K", ">50K"], N)))
    assert (bands.categories, bands.censored) == ({"pay": ("<=50K", ">50K")}, None)


@pytest.mark.parametrize("sites", [3, 30, 600])
def test_a_covariate_that_numbers_batches_is_a_category(sites):
    rows = np.arange(3000)
    frame = pd.DataFrame({"x": RNG.normal(size=3000), "site": rows % sites, "age": 20 + rows % 47})
    told = load_data(frame, covariates="site,age").covariates
    assert told.categories == {"site": tuple(map(str, range(sites)))}
    np.testing.assert_array_equal(told.inputs, frame[["site", "age"]])


@pytest.mark.parametrize(
    "labels", [(2, 10, 30), ("1.1", "1.10"), ("2024-01", "2024-02"), ("-", "EU", "NA")], ids=str
)
def test_a_categorical_is_a_category_whatever_its_labels(labels):
    codes = RNG.integers(0, len(labels), N)
    data = load_data(FRAME.assign(x=pd.Categorical.from_codes(codes, labels)))
    assert data.categories == {"x": tuple(map(str, labels))}
    np.testing.assert_array_equal(data.inputs[:, 3], codes)


def test_codes_with_leading_zeros_are_a_category(read):
    codes = ("002", "010", "135")
    assert read(FRAME.assign(x=RNG.choice(codes, N))).categories == {"x": codes}


def test_only_a_label_is_kept_and_no_single_note_is_a_constant(read):
    frame = FRAME.assign(size=SIZES, unit="kg", note=["rang her mother", *[None] * (N - 1)])
    data = read(frame, exclude="size")
    assert (data.labels, data.spec.constants) == (None, {"unit": "kg"})
    assert data.aside["size"].tolist() == SIZES.tolist()
    data = read(frame, label="size")
    assert (data.columns, data.labels.tolist()) == (tuple("abc"), SIZES.tolist())
