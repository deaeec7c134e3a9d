"""ARFF files, against what was written and against SciPy's reader."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import arff as scipy_arff

from fondue_tf import load_data
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, DataWarning
from fondue_tf.readers.tables import arff


def frame_of(path, **options):
    """Return the DataFrame that the reader hands on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arff, "from_frame", lambda frame, *_: frame)
        return arff.read_arff(path, ReadOptions(**options))


def written(folder, declarations, rows, encoding="utf-8"):
    header = [f"@attribute {each}" for each in declarations]
    text = "\n".join(["% it's a comment", "@RELATION 't'", *header, "@DATA", *rows])
    (folder / "t.arff").write_text(text, encoding)
    return folder / "t.arff"


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("comma", [",", ", ", " , ", "\t,"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_nominals_are_categories_however_they_are_spelled(tmp_path, comma, encoding):
    levels = {"code": ["1", "2", "3"], "città": ["Zürich", "'São Paulo, SP'", "Århus"]}
    declarations = [f"{name} {{ {comma.join(words)} }}" for name, words in levels.items()]
    sizes = np.random.default_rng(0).normal(size=60).round(3)
    rows = [
        comma.join([levels["code"][n % 3], levels["città"][n // 20], str(size)])
        for n, size in enumerate(sizes)
    ]
    data = load_data(written(tmp_path, [*declarations, "size REAL"], rows, encoding))
    assert data.categories["code"] == ("1", "2", "3")
    towns = np.array(data.categories["città"])[data.inputs[::20, 1].astype(int)]
    assert towns.tolist() == ["Zürich", "São Paulo, SP", "Århus"]
    np.testing.assert_array_equal(data.inputs[:, 2], sizes)


def test_another_encoding_can_be_named(tmp_path):
    path = written(tmp_path, ["город {Омск,Тула}"], ["Омск", "Тула"] * 20, "cp1251")
    assert load_data(path, encoding="cp1251").categories == {"город": ("Омск", "Тула")}


WORDS = st.text(st.sampled_from("ab1 ,'\"\\%{}?\t\né東"), min_size=1, max_size=5)


@given(st.lists(WORDS, min_size=1, max_size=4, unique=True), st.sampled_from("'\""), st.booleans())
def test_any_word_that_is_quoted_as_weka_does_reads_back(tmp_path_factory, words, mark, is_sparse):
    escapes = {"\\": r"\\", "'": r"\'", '"': r"\"", "\t": r"\t", "\n": r"\n"}
    quoted = [mark + word.translate(str.maketrans(escapes)) + mark for word in words]
    declarations = [f"{quoted[0]} {{{', '.join(quoted)}}}", "text string"]
    form = "{{0 {0}, 1 {0}}} % a note" if is_sparse else "{0} , {0} % it's a note"
    rows = [form.format(word) for word in [*quoted, "?"]]
    frame = frame_of(written(tmp_path_factory.mktemp("arff"), declarations, rows))
    assert list(frame) == [words[0], "text"]
    assert list(frame[words[0]].cat.categories) == words
    assert cells(frame[words[0]]) == cells(frame["text"]) == [*words, None]


@pytest.mark.parametrize(
    ("declared", "cell", "expected"),
    [
        ("date", "2021-03-04T15:06:07", "2021-03-04 15:06:07"),
        ('DATE "yyyy-MM-dd HH:mm"', '"2021-03-04 15:06"', "2021-03-04 15:06"),
        ("date dd/MM/yy", "04/03/21", "2021-03-04"),
        ("date 'd MMM yyyy, h:mm a'", "'4 Mar 2021, 3:06 PM'", "2021-03-04 15:06"),
        ("date \"yyyy-MM-dd'T'HH:mmZ\"", "2021-03-04T15:06+0100", "2021-03-04 14:06Z"),
    ],
)
def test_dates_follow_their_format(tmp_path, declared, cell, expected):
    frame = frame_of(written(tmp_path, [f"day {declared}"], [cell, "?"]))
    assert frame["day"].dtype.kind == "M"
    assert cells(frame["day"]) == [pd.Timestamp(expected), None]


def test_each_way_to_write_a_row(tmp_path):
    rows = ["{}", "{1 50%}", "0 50%", "0\t50%", "0,50%,", "0,50%, {2}", "{0 ?}, {0.5}"]
    with pytest.warns(DataWarning, match="weights are not used"):
        frame = frame_of(written(tmp_path, ["x integer [0,9]", "y{O'Neil, 50%}"], rows))
    assert cells(frame["x"]) == [0] * 6 + [None]
    assert cells(frame["y"]) == ["O'Neil", *["50%"] * 5, "O'Neil"]


@pytest.mark.parametrize(
    ("declared", "row", "cause"),
    [
        ("{a,b}", "1,c", "nominal attribute 'y' holds 'c'"),
        ("numeric", "1,c", "numeric attribute 'y' holds 'c'"),
        ("date yyyy", "1,soon", "date attribute 'y' holds 'soon'"),
        ("date ww", "1,12", "unknown field ww"),
        ("relational", "1,2", "'y' has the type relational"),
        ("numeric", "1", "line 6 has 1 values for 2 attributes"),
        ("numeric", "1,2,3", "line 6 has 3 values for 2 attributes"),
        ("numeric", "{2 1}", "line 6 has '2 1'"),
    ],
)
def test_what_contradicts_the_header_is_named(tmp_path, declared, row, cause):
    with pytest.raises(DataError, match=cause):
        load_data(written(tmp_path, ["x numeric", f"y {declared}"], [row]))


@pytest.mark.parametrize(
    "name", ["iris", "missing", "quoted_nominal", "quoted_nominal_spaces", "test1", "test5"]
)
def test_scipy_reads_its_own_examples_alike(name):
    path = Path(scipy_arff.__file__).parent / "tests" / "data" / f"{name}.arff"
    if not path.exists():
        pytest.skip("this SciPy was packaged without its tests")
    records, _ = scipy_arff.loadarff(path)
    frame = frame_of(path)
    assert tuple(frame) == records.dtype.names
    for name in frame:
        expected = [each.decode() if isinstance(each, bytes) else each for each in records[name]]
        assert cells(frame[name]) == cells(expected)
