"""Where the header is, and what the reader says of its decisions."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 120
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
SIZES = RNG.choice(["small", "large"], N)

SPECTRA = pd.DataFrame(np.cumsum(RNG.random((60, 12)), axis=1).round(3))

WAVELENGTHS = list(map(str, range(1100, 1124, 2)))

BODY = FRAME.to_csv(index=False, header=False)

DOUBTS = {
    "Read row 1, '1, 2, 3', as names": f"1,2,3\n{BODY}",
    "Left out row 1 and 1 more, '1.5'": f"1.5\n2.5\n{BODY}",
    "Left out 1 of the lines, '#f00'": "colour\nred\n#f00\nblue\nred\nblue\n",
    "no value in 1 of the rows, such as data row 1": f"a,b,c\n-,,-\n{BODY}",
    "same name.*'a' as 'a.1'": FRAME.set_axis(list("aab"), axis=1),
    "different categories: 'AA', 'Aa'": FRAME.assign(gene=RNG.choice(["AA", "Aa"], N)),
}


def test_a_table_of_words_may_have_no_header(read):
    words = pd.DataFrame({"size": SIZES, "colour": RNG.choice(["red", "blue"], N)})
    assert len(read(words.to_csv(index=False, header=False))) == N
    assert (read(words).columns, len(read(words))) == (("size", "colour"), N)


@pytest.mark.parametrize(
    "names", [[*WAVELENGTHS[:-1], "sugar"], ["sugar", "fat", *WAVELENGTHS[2:]], WAVELENGTHS]
)
def test_wavelengths_beside_words_are_a_header(read, names):
    data = read(SPECTRA.set_axis(names, axis=1))
    assert (data.columns, len(data)) == (tuple(names), 60)


def test_years_above_whole_numbers_are_a_header(read):
    table = pd.DataFrame(RNG.integers(0, 9000, (N, 3)), columns=["2019", "2020", "2021"])
    np.testing.assert_array_equal(read(table).inputs, table)


def test_a_row_of_axis_values_under_the_header_is_no_sample(read):
    text = SPECTRA.add_prefix("band").to_csv(index=False)
    text = text.replace("\n", f"\n{','.join(WAVELENGTHS)}\n", 1)
    with pytest.warns(DataWarning, match="Left out row 2, '1100, 1102"):
        np.testing.assert_array_equal(read(text).inputs, SPECTRA)
    assert len(read(text, header_row=1)) == 61


def test_a_first_row_of_missing_values_is_a_row(read):
    assert len(read("NA,NA,NA\n" + FRAME.to_csv(index=False, header=False))) == N + 1


def test_transposing_gives_named_columns_and_ids(read):
    genes = FRAME[:40].set_axis([f"gene{i}" for i in range(40)])
    described = genes.assign(about="a protein").rename_axis("symbol")
    for data in (
        read(genes.to_csv(sep="\t"), transpose=True),
        read(described.to_csv(sep=";", decimal=","), transpose=True),
        load_data(genes, transpose=True),
    ):
        np.testing.assert_array_equal(data.inputs, genes.T)
        assert (data.columns, data.ids.tolist()) == (tuple(genes.index), list("abc"))
    np.testing.assert_array_equal(load_data(genes.to_numpy(), transpose=True).inputs, genes.T)
    mixed = FRAME.assign(size=SIZES).rename("s{}".format)
    assert read(mixed.T.to_csv(), transpose=True).fingerprint == read(mixed).fingerprint


@pytest.mark.parametrize("message", DOUBTS)
def test_what_the_reader_decides_is_said(read, message):
    with pytest.warns(DataWarning, match=message):
        read(DOUBTS[message])


def test_a_plain_file_draws_no_doubt(read):
    with warnings.catch_warnings(action="error"):
        read(BODY)
        read(FRAME.assign(size=SIZES).to_csv(index=False, header=False))
        read(FRAME.set_axis(range(3), axis=1))
        read(FRAME.assign(fee=RNG.choice(["0", "$5", "$20"], N)))


def test_a_common_category_named_total_is_no_subtotal(read):
    frame = FRAME.assign(a=np.where(SIZES == "small", "partial", "total"))
    with warnings.catch_warnings(action="error"):
        assert read(frame).categories == {"a": ("partial", "total")}
