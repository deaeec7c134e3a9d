"""Reading a table's file, however it was saved."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fondue_tf import (
    load_data,
    preprocessing,
)
from fondue_tf.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

RNG = np.random.default_rng(0)
N = 150
NAMES = ("température", "mass [kg]", "price", "depth")
VALUES = (RNG.normal(size=(N, 4)) * [1, 30, 4000, 0.1] + [0, 0, 9000, 0]).round(3)
FRAME = pd.DataFrame(VALUES, columns=NAMES)
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
LINES = BODY.splitlines(keepends=True)


def spelled(spell, **options):
    return FRAME.map(spell).to_csv(index=False, **options)


def by_numpy(**options):
    file = io.StringIO()
    np.savetxt(file, VALUES, **options)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def load(content, name="t.csv", **options):
        content = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(content)
        data = load_data(tmp_path / name, **options)
        assert (tmp_path / name).read_bytes() == content
        return data

    return load


SWAP = str.maketrans(".,", ",.")
AS_SAVED = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": spelled("{:,}".format),
    "thousands points": spelled(lambda x: f"{x:,}".translate(SWAP), sep=";"),
    "thousands spaces": spelled(lambda x: f"{x:,}".replace(",", "\u202f")),
    "minus signs": CLEAN.replace("-", "−"),
    "brackets": spelled(lambda x: f"({-x})" if x < 0 else x),
    "trailing minus": spelled(lambda x: f"{-x}-" if x < 0 else x),
    "units": spelled("{} kg".format),
    "currency": spelled("${:,}".format),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "space after separator": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "utf-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "excel's hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "title": f'Survey 2024\n"Made by us,\nfor you"\n\n{CLEAN}',
    "padded title": f"Survey,,,\nVersion,3,,\n,,,\n{CLEAN}",
    "comments": f"# exported\n{CLEAN}# end\n",
    "units row": f"{HEADER}\n°C,kg,EUR,m\n{BODY}",
    "sparse units row": f"{HEADER}\n-,kg,,\n{BODY}",
    "no units": f"{HEADER}\n-,-,-,-\n{BODY}",
    "group row": f"site,site,sale,sale\n{CLEAN}",
    "empty rows": f"\n{HEADER}\n\n{''.join(LINES[:9])}\n  \n{''.join(LINES[9:])}\n,,,\n\n",
    "empty column": "".join(f",{line}" for line in CLEAN.splitlines(keepends=True)),
    "trailing separator": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "header again": f"{HEADER}\n{''.join(LINES[:120])}{HEADER}\n{''.join(LINES[120:])}",
    "total": f"{CLEAN}Total,1,2,3\n",
    "note": f"{CLEAN}\nSource: our own survey\n",
    "pandas's index": FRAME.to_csv(),
    "a filtered index": FRAME.set_axis(RNG.permutation(10**5)[:N]).to_csv(),
    "R's row names": FRAME.set_axis([f"r{i}" for i in range(N)]).to_csv(index_label=False),
    "rule": f"{HEADER}\n{''.join(LINES[:9])}---,---,---,---\n{''.join(LINES[9:])}",
    "numpy's header": by_numpy(delimiter=",", header=HEADER),
}


@pytest.mark.parametrize("kind", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, kind):
    data = read(AS_SAVED[kind])
    np.testing.assert_array_equal(data.inputs, VALUES)
    assert data.columns == NAMES


@pytest.mark.parametrize(
    "content",
    [BODY, f"A title\n{BODY}", by_numpy(), by_numpy(fmt="%12.3f"),
     BODY.replace(",", ";").replace(".", ","), pd.DataFrame(VALUES).to_csv(),
     pd.DataFrame(VALUES).to_csv(index=False)],
    ids=["none", "title", "numpy", "aligned", "decimal commas", "numbered, index", "numbered"],
)  # fmt: skip
def test_without_names_no_row_is_lost_or_added(read, content):
    np.testing.assert_array_equal(read(content, "T.TXT").inputs, VALUES)


@pytest.mark.parametrize("top", ["a,b,c,d\n", '\ufeff"Made by us,\nfor you"\n"a\nx",b,c,d\n'])
def test_a_file_large_enough_to_be_split_among_threads(read, top):
    data = read(f"{top}{BODY * 2000}Total,1,2,3\n")
    np.testing.assert_array_equal(data.inputs, np.tile(VALUES, (2000, 1)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_after_megabytes_of_ascii(read, encoding):
    content = "x,town\n" + "1.5,Oslo\n2.5,Bern\n" * 130_000 + "3.5,Malmö\n"
    assert read(content.encode(encoding)).categories == {"town": ("Bern", "Malmö", "Oslo")}


def test_a_numbered_header_keeps_its_names_beside_an_index(read):
    data = read(pd.DataFrame(VALUES).to_csv(), columns=[0, 1])
    np.testing.assert_array_equal(data.inputs, VALUES[:, :2])


def test_names_with_units_are_a_header(read):
    data = read(f"400nm,450nm,500nm,550nm\n{BODY}")
    assert (len(data), data.columns[0]) == (N, "400nm")
    assert len(read(spelled("{} kg".format, header=False))) == N


def test_utf_8_minus_signs_among_words_are_not_read_as_windows_text(read):
    rows = (f"S{i:04},south,{x},{y},checked {i} times\n" for i, (x, y, *_) in enumerate(VALUES))
    data = read("sample_id,site,temp,mass,notes\n" + "".join(rows).replace("-", "−"))
    np.testing.assert_array_equal(data.inputs, VALUES[:, :2])


def test_wavelengths_are_a_header(read):
    spectra = pd.DataFrame(RNG.normal(size=(40, 12)).round(2), columns=np.geomspace(400, 700, 12))
    np.testing.assert_array_equal(read(spectra.to_csv(index=False)).inputs, spectra)


@given(
    seed=st.integers(0, 999),
    width=st.integers(2, 6),
    form=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("|", ".")]),
    header=st.booleans(),
    gaps=st.sampled_from([0, 0.1]),
)
def test_any_table_comes_back(tmp_path_factory, seed, width, form, header, gaps):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, width)) * 10.0 ** rng.integers(-6, 6, width)
    values[:, 1:][rng.random((40, width - 1)) < gaps] = np.nan
    path = tmp_path_factory.mktemp("any") / "t.csv"
    frame = pd.DataFrame(values).add_prefix("x")
    frame.to_csv(path, sep=form[0], decimal=form[1], header=header, index=False)
    np.testing.assert_array_equal(load_data(path).inputs, values)


def test_what_is_ambiguous_names_the_flag_that_settles_it(read):
    content = "a;b\n" + "".join(
        f"{1 + i % 9},{i * 37 % 900 + 100};{i * i % 17}\n" for i in range(30)
    )
    with pytest.raises(DataError, match=r"'a' has '1,100' in data row 1.*--decimal"):
        read(content)
    assert read(content, decimal=",").inputs[0, 0] == 1.1
    assert read(content, decimal=".").inputs[0, 0] == 1100
    assert len(read(f"5,1,4,2\n{BODY}", header_row=1)) == N
    assert read("温度,b\n1,2\n3,5\n".encode("cp932"), encoding="cp932").columns == ("温度", "b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN.replace(".", ","), "both separator and decimal mark"),
        (CLEAN + "1.5,2.5\n", "Row 152 of the file has 2 cells"),
        (CLEAN + "1,2,3,4,5\n", "Row 152 of the file has 5 cells"),
        (f"{CLEAN}1,2,oops,4\n", "'price' has 'oops' in data row 151.*--na_values"),
        (f"{CLEAN}1,2,inf,4\n", "'price' has infinity in data row 151"),
        ("a,b\n" + "".join(f"x {i},y {i}\n" for i in range(30)), "no column of numbers"),
    ],
)
def test_a_broken_table_is_refused_by_name(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv", "t.xls"])
def test_a_file_of_another_kind_is_refused(read, name):
    with pytest.raises(DataError):
        read(RNG.bytes(3000), name)


def test_a_workbook(tmp_path):
    path, book = tmp_path / "T.XLSX", openpyxl.Workbook()
    book.active.append(["Read me, version", 2])
    sheet = book.create_sheet("data")
    for row in [["Survey"], [], NAMES, *VALUES[:5].tolist(), *VALUES[5:].astype(str).tolist(), []]:
        sheet.append([None, *row])
    book.save(path)
    data = load_data(path)
    np.testing.assert_array_equal(data.inputs, VALUES)
    assert "sheet 'data'" in data.describe()
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(DataError, match=r"several sheets of data: data, data Copy.*--sheet"):
        load_data(path)
    assert load_data(path, sheet="data").columns == NAMES


def test_missing_values_and_ids(read):
    frame = FRAME.astype(object).assign(id=[f"{i:03}" for i in range(N)])
    frame.iloc[[0, 5, 6], 1] = ["", "N/A", "#DIV/0!"]
    content = frame.to_csv(index=False)
    with pytest.warns(DataWarning, match=r"has 3 missing values.* 3 in 'mass \[kg\]'"):
        data = read(content)
    filled = preprocessing.fit(data.whole()).transform(data.inputs)
    assert filled[[0, 5, 6], 1].tolist() == [0, 0, 0]
    dropped = read(content, missing="drop")
    assert (dropped.id_column, dropped.ids[:5].tolist()) == (
        "id",
        ["001", "002", "003", "004", "007"],
    )
    np.testing.assert_array_equal(dropped.inputs[4], VALUES[7])
    with pytest.raises(DataError, match="--missing=impute"):
        read(content, missing="error")
    assert read(content, id_column="price").columns == ("température", "mass [kg]", "depth")
    assert load_data(FRAME[10:]).ids[0] == 10
