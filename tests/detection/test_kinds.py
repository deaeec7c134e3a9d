"""Columns that are easy to take for another kind."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 120
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
SIZES = RNG.choice(["small", "large"], N)


@pytest.mark.parametrize(
    "levels", [("AA", "Aa", "aa"), ("high", "low", "none"), ("+", "++", "-")], ids=str
)
def test_categories_that_look_alike_or_missing_are_kept(read, levels):
    codes = RNG.integers(0, 3, N)
    data = read(FRAME.assign(kind=np.array(levels)[codes]))
    assert data.categories == {"kind": levels}
    np.testing.assert_array_equal(data.inputs[:, 3], codes)


def test_merged_spellings_and_dropped_rows_are_named(read):
    with pytest.warns(DataWarning, match="one category: 'Small' as 'small'"):
        read(FRAME.assign(size=[*SIZES[:-1], "Small"]))
    text = FRAME.to_csv(index=False)
    with pytest.warns(DataWarning, match="repeat the header: 1, from data row 121"):
        assert len(read(text * 2)) == 2 * N
    with pytest.warns(DataWarning, match="Left out row 2, 'kg, m, s'"):
        read(text.replace("\n", "\nkg,m,s\n", 1))


def test_points_between_thousands_are_not_taken_for_fractions(read):
    rents = RNG.integers(500, 2500, N)
    text = "rooms;rent\n" + "".join(f"{r % 5};{r:,}\n".replace(",", ".") for r in rents)
    with pytest.raises(DataError, match=r"'rent'.*--decimal"):
        read(text)
    np.testing.assert_array_equal(read(text, decimal=",").inputs[:, 1], rents)
    with pytest.raises(DataError, match=r"'1\.250'.*--decimal"):
        read("rooms;rent\n1;1.250\n3;2.100\n2;1.900\n")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("NO", RNG.integers(20, 60, N)),
        ("index", RNG.integers(0, 9, N)),
        ("reaction_time", RNG.integers(21_000, 39_000, N)),
        ("salary", RNG.integers(40_000, 43_000, N)),
        ("salary", np.sort(RNG.integers(40_000, 43_000, N))),
    ],
)
def test_a_name_or_a_range_alone_sets_no_column_aside(name, values):
    with warnings.catch_warnings(action="error"):
        data = load_data(FRAME.assign(**{name: values}))
    np.testing.assert_array_equal(data.inputs[:, 3], values)


def test_an_index_that_restarts_and_ids_that_repeat_are_set_aside(read):
    joined = pd.concat([FRAME[:40]] * 3)
    assert read(joined.to_csv()).columns == read(joined.reset_index()).columns == tuple("abc")
    patients = FRAME.assign(PatientID=RNG.integers(0, 30, N))
    assert read(patients).columns == tuple("abc")
    assert read(patients, include="patient_id").columns == (*"abc", "PatientID")


def test_one_column_of_decimal_commas_is_not_two_columns(read):
    text = FRAME[["a"]].to_csv(index=False, sep=";", decimal=",")
    with pytest.raises(DataError, match="--separator=';'"):
        read(text)
    np.testing.assert_array_equal(read(text, separator=";").inputs, FRAME[["a"]])


@pytest.mark.parametrize(
    ("levels", "kinds"),
    [
        (("1", "2", "2a"), "kind:category"),
        (("Market 1", "Market 2"), None),
        (("1:100", "1:200"), None),
    ],
)
def test_categories_that_resemble_numbers_or_dates_keep_their_text(read, levels, kinds):
    data = read(FRAME.assign(kind=RNG.choice(levels, N)), kinds=kinds)
    assert data.categories == {"kind": levels}


def test_a_decimal_comma_leaves_a_workbooks_true_numbers_alone(tmp_path):
    frame = pd.DataFrame({"true": [1.125, 2.375, 1.625], "typed": ["1,250", "3,500", "2,125"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    data = load_data(tmp_path / "t.xlsx", decimal=",")
    assert data.inputs.tolist() == [[1.125, 1.25], [2.375, 3.5], [1.625, 2.125]]


def test_a_column_of_bytes_is_set_aside():
    assert load_data(FRAME.assign(blob=[RNG.bytes(9) for _ in range(N)])).columns == tuple("abc")
