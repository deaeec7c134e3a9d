"""Quotes, encodings and empty rows in a file of text."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.outputs.own_cells import own_cells

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 120
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
SIZES = RNG.choice(["small", "large"], N)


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


def test_blank_lines_and_empty_last_rows_are_no_rows(read):
    data = read("a,b\n,\n1,2\n\n,\n4,6\n,\n,\n\n")
    np.testing.assert_array_equal(data.inputs, [[np.nan] * 2, [1, 2], [np.nan] * 2, [4, 6]])
