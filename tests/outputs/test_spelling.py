"""Cells that are written look like their column, and measured ones stay as they were."""

import csv
import decimal
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fondue_tf import load_data
from fondue_tf.data.strings import as_cell
from fondue_tf.datasets import load_for
from fondue_tf.outputs import tables
from fondue_tf.outputs.filled import write_filled

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 200
SWAP = str.maketrans(".,", ",.")
# Each writes a number of about 1 as some table would.
STYLES = {
    "price": lambda x: f"{25 + 5 * x:.2f}",
    "trimmed": lambda x: f"{round(x, 3):g}",
    "whole": lambda x: f"{round(4e9 + 1e9 * x)}",
    "percent": lambda x: f"{10 * x:.1f}%",
    "unit": lambda x: f"{70 + 9 * x:.1f} kg",
    "area": lambda x: f"{70 + 9 * x:.1f} m2",
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x) * 3000:,.2f}",
    "brackets": lambda x: f"({-x:.3f})" if x < 0 else f"{x:.3f}",
    "signed": lambda x: f"{x:+.3f}",
    "exponent": lambda x: f"{x:.2E}",
    "padded": lambda x: f"{50 + 15 * x:06.2f}",
    "truth": lambda x: "TRUE" if x > 0 else "FALSE",
}
WORDS = {
    "code": lambda x: ("002", "010", "135")[int(np.digitize(x, [-0.5, 0.5]))],
    "phone": lambda x: "+44 7700 900" if x > 0 else "+1 (555) 0100",
}


def rows_of(path, separator=","):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return np.array(list(csv.reader(file, delimiter=separator)), object)


def write_table(path, seed, commas, **more):
    """Write a table with gaps in many spellings. Return its cells with the gaps, and without."""
    rng, styles = np.random.default_rng(seed), STYLES | WORDS
    values = 0.8 * rng.normal(size=(N, 1)) + 0.5 * rng.normal(size=(N, len(styles)))
    values = np.where(np.abs(values) < 0.01, 0.01, values).clip(-3, 3)
    whole = pd.DataFrame(
        {n: map(f, x.tolist()) for (n, f), x in zip(styles.items(), values.T, strict=True)}
    )
    whole = whole.map(lambda cell: cell.translate(SWAP)) if commas else whole
    gaps = rng.random(whole.shape) < 0.1
    gapped = whole.mask(gaps, rng.choice(["", "NA", "?"], gaps.shape)).assign(**more)
    gapped.to_csv(path, sep=";" if commas else ",", index=False)
    return gapped, whole


def form(cell):
    """Return what follows a cell's whole part, with every digit as 0."""
    rest = re.sub(r"^\D*\d+([.,]\d{3}(?=[.,]))*", "", cell)
    return re.sub(r"\d", "0", rest).replace("+", "-").rstrip(")")


@pytest.mark.parametrize("commas", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_true_values_are_filled_in_as_they_were_written(tmp_path, schema_of, seed, commas):
    _, whole = write_table(path := tmp_path / "t.csv", seed, commas)
    separator = ";" if commas else ","
    whole.to_csv(tmp_path / "whole.csv", sep=separator, index=False)
    schema = schema_of(path)
    data, truth = load_for(schema, path), load_data(tmp_path / "whole.csv")
    nearly = np.where([n in WORDS for n in whole], truth.inputs, truth.inputs * (1 + 1e-11))
    write_filled(data, nearly[None], [], ".csv", tmp_path / "out.csv")
    rows = tables.Rows(iter([nearly]), N, data.columns, schema.writers)
    tables.write_csv(rows, tmp_path / "new.csv")
    expected = np.vectorize(as_cell, [object])(rows_of(tmp_path / "whole.csv", separator))
    assert not any(cell.startswith("'") for cell in expected.flat)
    for name in ("out.csv", "new.csv"):
        np.testing.assert_array_equal(rows_of(tmp_path / name, separator), expected)


def test_a_limit_lends_a_filled_cell_no_sign():
    spec = load_data(pd.DataFrame({"lead": ["<0.61", "1.25"]})).spec
    assert spec["lead"].write(np.array([2.0])) == ["2.00"]


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "+SUM(A1)", "@x", "-A1", " =A1", "-1|cmd!A0"])
def test_what_a_spreadsheet_would_run_is_escaped(text):
    assert as_cell(text) == f"'{text}"


def typed_table(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=N)

    def gapped(values, kind=None):
        return pa.array(values, kind, mask=rng.random(N) < 0.1)

    cents = [decimal.Decimal(int(n)) / 100 for n in 900 * x + 9000]
    return pa.table(
        {
            "id": gapped(2**60 + rng.permutation(N)),
            "single": gapped(x.astype(np.float32)),
            "small": gapped((10 * x).astype(np.int8)),
            "flag": gapped(x + rng.normal(size=N) > 0),
            "money": gapped(cents, pa.decimal128(8, 2)),
            "kind": gapped(np.where(x > 0, "up", "down")).dictionary_encode(),
            "text": gapped([f"{n:.1f}%" for n in x + rng.normal(size=N)]),
        }
    )


def assert_only_gaps_changed(before, after):
    for name in before.column_names:
        old, new = before[name].to_pylist(), after[name].to_pylist()
        assert [n for o, n in zip(old, new, strict=True) if o is not None] == [
            o for o in old if o is not None
        ]
        assert {*map(type, new)} == {*map(type, old)} - ({type(None)} if name != "id" else set())


@pytest.mark.parametrize("seed", range(3))
def test_parquet_keeps_its_types(tmp_path, schema_of, seed):
    pq.write_table(table := typed_table(seed), path := tmp_path / "t.parquet")
    data = load_for(schema_of(path), path)
    means = np.where(np.isnan(data.inputs), np.nanmean(data.inputs, axis=0), data.inputs)
    write_filled(data, means[None], [], ".parquet", tmp_path / "out.parquet")
    filled = pq.read_table(tmp_path / "out.parquet")
    assert_only_gaps_changed(table, filled)
    assert (filled["single"].type, filled["small"].type) == (pa.float32(), pa.int8())


def test_the_commands_keep_long_ids_and_fill_other_types_than_in_training(fondue):
    pq.write_table(table := typed_table(0), "t.parquet")
    fractions = table["small"].to_numpy() + np.random.default_rng(0).random(N)
    pq.write_table(table.set_column(2, "small", pa.array(fractions)), "train.parquet")
    fondue("train", "train.parquet", "--steps=50", "--run_dir=run")
    assert fondue("impute", "run", "t.parquet", "--output=out.parquet")[0] == 0
    assert_only_gaps_changed(table, pq.read_table("out.parquet"))
    assert fondue("encode", "run", "t.parquet", "--keep=id,flag", "--output=z.parquet")[0] == 0
    found = pq.read_table("z.parquet")
    assert found["id"] == found["id_input"] == table["id"]
    assert found["flag"] == table["flag"]


@pytest.mark.slow
def test_impute_changes_no_measured_cell(fondue):
    secrets = {
        "diagnosis": np.where(np.arange(N) % 3, "SECRET-A", "SECRET-B"),
        "name": [f"SECRET{number}" for number in range(N)],
        "note": ["SECRET remark", *[""] * (N - 1)],
    }
    write_table("t.csv", 0, commas=False, **secrets)
    fondue("train", "t.csv", "--exclude=diagnosis", "--steps=200", "--run_dir=run")
    for seed in range(1, 7):
        separator = ";" if (commas := bool(seed % 2)) else ","
        gapped, whole = write_table("new.csv", seed, commas, **secrets)
        assert fondue("impute", "run", "new.csv", "--output=out.csv")[0] == 0
        found = pd.read_csv("out.csv", sep=separator, dtype=str, na_filter=False)
        is_gap = gapped.isin(["", "NA", "?"]) & gapped.columns.isin(whole)
        pd.testing.assert_frame_equal(found.mask(is_gap, gapped), gapped, check_dtype=False)
        for name in whole:
            assert {*map(form, found[name])} - {""} <= {*map(form, whole[name]), ".0", ",0"}
        assert not np.isnan(load_data("out.csv", columns=list(whole)).inputs).any()
