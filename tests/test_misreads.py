"""Ordinary tables that are easy to read wrongly without a sign."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import ConfigError, DataError, DataWarning
from fondue_tf.outputs.own_cells import own_cells

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 120
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
SIZES = RNG.choice(["small", "large"], N)


@pytest.fixture
def read(tmp_path):
    def load(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load_data(tmp_path / "t.csv", **options)

    return load


@pytest.mark.parametrize(
    "cells",
    [{29: '"large', 69: '"large'}, {29: '"large', 31: '12"'}, {29: '"large'}],
    ids=["twice", "closed by inches", "once"],
)
@pytest.mark.parametrize("copies", [1, 100])
def test_a_quote_that_swallows_rows_is_refused_by_line(read, cells, copies):
    rows = enumerate(FRAME.to_numpy().tolist() * copies)
    lines = (f"{a},{b},{c},{cells.get(i, 'small')}\n" for i, (a, b, c) in rows)
    with pytest.raises(DataError, match="quote opens on line 31"):
        read("a,b,c,size\n" + "".join(lines))


def test_a_quoted_line_break_is_part_of_its_cell(read):
    notes = np.where(SIZES == "small", 'one, two,\n"three", four, five, six', "none")
    data = read(FRAME.assign(note=notes))
    np.testing.assert_array_equal(data.inputs[:, :3], FRAME)
    assert data.categories["note"] == tuple(np.unique(notes))


def test_a_table_of_words_may_have_no_header(read):
    words = pd.DataFrame({"size": SIZES, "colour": RNG.choice(["red", "blue"], N)})
    assert len(read(words.to_csv(index=False, header=False))) == N
    assert (read(words).columns, len(read(words))) == (("size", "colour"), N)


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


SPECTRA = pd.DataFrame(np.cumsum(RNG.random((60, 12)), axis=1).round(3))
WAVELENGTHS = list(map(str, range(1100, 1124, 2)))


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


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("width", [1, 3])
def test_an_empty_row_keeps_its_place_and_is_not_trained_on(tmp_path, suffix, width):
    frame, path = FRAME.iloc[:, :width].copy(), tmp_path / f"t.{suffix}"
    frame.iloc[[0, 7]] = np.nan
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    data = load_data(path)
    np.testing.assert_array_equal(data.inputs, frame)
    training, held_out = Splitter.of(data, 0).split()
    assert set(range(N)) - {*training.rows, *held_out.rows} == {0, 7}


def test_a_first_row_of_missing_values_is_a_row(read):
    assert len(read("NA,NA,NA\n" + FRAME.to_csv(index=False, header=False))) == N + 1


def test_own_cells_line_up_with_the_rows_that_were_kept(read, tmp_path, schema_of):
    text = ";x;Kind;x\n007;1,50;cat;1\n\n008;;dog;2\n009;2,0;cat;5\n010;1e3;dog;3\n"
    options = {"missing": "drop", "label": "kind"}
    data = load_for(schema_of(read(text, **options)), tmp_path / "t.csv", **options)
    whole = own_cells(data)
    assert whole.to_numpy().tolist() == [
        ["007", "1,50", "cat", "1"], ["009", "2,0", "cat", "5"], ["010", "1e3", "dog", "3"]
    ]  # fmt: skip
    assert [column.header for column in data.table.grid.columns] == ["", "x", "Kind", "x"]
    assert set(data.columns) <= set(whole.columns)
    assert data.labels.tolist() == ["cat", "cat", "dog"]
    typed = FRAME.assign(size=pd.Categorical(SIZES))
    kept = own_cells(load_for(schema_of(typed), typed), ["SIZE"])
    pd.testing.assert_frame_equal(kept, typed[["size"]])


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF16", "latin1", "mac_roman"])
def test_any_encoding_can_be_named(tmp_path, encoding):
    FRAME.add_prefix("é").to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
    assert load_data(tmp_path / "t.csv", encoding=encoding).columns == ("éa", "éb", "éc")
    with pytest.raises(ConfigError, match="no encoding 'klingon'"):
        load_data(tmp_path / "t.csv", encoding="klingon")


def test_a_stray_quote_is_found_among_missing_values_and_quoted_cells(read):
    frame = FRAME.assign(size=np.where(np.isin(FRAME.index, [20, 40]), "Qsmall", SIZES))
    frame.loc[21, list("abc")] = np.nan
    frame.insert(0, "place", "Oslo, east, old town")
    with pytest.raises(DataError, match="quote opens on line 22"):
        read(frame.to_csv(index=False).replace("Q", '"'))


BODY = FRAME.to_csv(index=False, header=False)
DOUBTS = {
    "Read row 1, '1, 2, 3', as names": f"1,2,3\n{BODY}",
    "Left out row 1 and 1 more, '1.5'": f"1.5\n2.5\n{BODY}",
    "Left out 1 of the lines, '#f00'": "colour\nred\n#f00\nblue\nred\nblue\n",
    "no value in 1 of the rows, such as data row 1": f"a,b,c\n-,,-\n{BODY}",
    "same name.*'a' as 'a.1'": FRAME.set_axis(list("aab"), axis=1),
    "different categories: 'AA', 'Aa'": FRAME.assign(gene=RNG.choice(["AA", "Aa"], N)),
}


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


def test_blank_lines_and_empty_last_rows_are_no_rows(read):
    data = read("a,b\n,\n1,2\n\n,\n4,6\n,\n,\n\n")
    np.testing.assert_array_equal(data.inputs, [[np.nan] * 2, [1, 2], [np.nan] * 2, [4, 6]])


def test_a_common_category_named_total_is_no_subtotal(read):
    frame = FRAME.assign(a=np.where(SIZES == "small", "partial", "total"))
    with warnings.catch_warnings(action="error"):
        assert read(frame).categories == {"a": ("partial", "total")}
