"""New data is read by what training decided, or refused."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 200
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(20, 3, (N, 3)).round(2), columns=list("abc"))
GERMAN = pd.DataFrame(
    {
        "income": [f"{x:,}".replace(",", ".") for x in RNG.integers(15_000, 60_000, N)],
        "rooms": [f"{x:.1f}".replace(".", ",") for x in RNG.uniform(1, 6, N)],
    }
)


@pytest.fixture
def file(tmp_path):
    def write(text, name="new.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "income\trooms\n32.818\t3\n",
        "Rooms;INCOME\n3;32.818\n",
        "income,rooms\n32818,3.0\n",
        'income,rooms\n"32,818",3.0\n',
        "Our new flats\n\nincome\trooms\n32.818\t3\n",
    ],
    ids=["alone", "other order", "as a program writes it", "in English", "under a title"],
)
def test_ambiguous_text_uses_the_saved_mark_unless_the_file_proves_another(file, schema_of, text):
    schema = schema_of(file(GERMAN.to_csv(sep="\t", index=False), "t.tsv"))
    assert load_for(schema, file(text)).inputs.tolist() == [[32818, 3]]


def test_typed_numbers_are_taken_as_they_are(file, schema_of, tmp_path):
    schema = schema_of(file(GERMAN.to_csv(sep="\t", index=False), "t.tsv"))
    new = pd.DataFrame({"income": [32.818, "32.818"], "rooms": [1.125, 3]})
    new.to_excel(tmp_path / "new.xlsx", index=False)
    for source in (new, tmp_path / "new.xlsx"):
        assert load_for(schema, source).inputs.tolist() == [[32.818, 1.125], [32818, 3]]


@pytest.mark.parametrize("text", ["a;b;c\n1,250;2;3\n", "a;b;c\n1.250;2;3\n"])
def test_what_neither_the_training_nor_the_file_settles_is_refused(file, schema_of, text):
    with pytest.raises(DataError, match="--decimal"):
        load_for(schema_of(FRAME), file(text))
    assert load_for(schema_of(FRAME), file(text), decimal=",").inputs[0, 0] in (1.25, 1250)


def test_another_unit_is_refused_by_name(schema_of):
    schema = schema_of(FRAME.assign(a=FRAME.a.map("{} kg".format), b=FRAME.b.map("{}%".format)))
    new = pd.DataFrame({"a": ["154.0 lb"], "b": ["0.31"], "c": ["20 cm"]})
    with pytest.raises(DataError, match=r"'a' was in kg.*'b' was in %.*'c' had no.*--allow_shift"):
        load_for(schema, new)
    with pytest.raises(DataError, match="'a' was in kg"):
        load_for(schema, load_data(new.assign(b=20, c=20), columns="a,b,c"))
    with pytest.warns(DataWarning, match="taken as they are"):
        assert load_for(schema, new, allow_shift=True).inputs.tolist() == [[154, 0.31, 20]]
    same = pd.DataFrame({"a": ["21KG", "22"], "b": ["0", "19 %"], "c": [20, 21]})
    assert load_for(schema, same).inputs.tolist() == [[21, 0, 20], [22, 19, 21]]


@pytest.mark.parametrize("as_source", [pd.DataFrame, np.array])
def test_a_whole_column_far_out_of_range_is_refused_and_a_few_odd_rows_are_not(
    schema_of, as_source
):
    schema = schema_of(as_source(FRAME))
    for moved in (FRAME.b * 1.8 + 32, FRAME.b / 100):
        with pytest.raises(DataError, match=r"trained on: '(b|x1)' was [^;]*--allow_shift"):
            load_for(schema, as_source(FRAME.assign(b=moved)))
        assert len(load_for(schema, as_source(FRAME.assign(b=moved)[:9]))) == 9
        some = FRAME.assign(b=moved.where(FRAME.index % 3 == 0, FRAME.b))
        assert len(load_for(schema, as_source(some))) == N
    assert len(load_for(schema, as_source(FRAME.nlargest(10, "b")))) == 10


@pytest.mark.parametrize("shape", ["series", "shuffled series", "panel"])
def test_a_column_that_trended_may_go_on(schema_of, shape):
    steps = np.arange(N) % 20 if shape == "panel" else np.arange(N)
    frame = FRAME.assign(output=(100 + 3 * steps + RNG.normal(size=N)).round(1))
    if shape == "shuffled series":
        frame = frame.assign(date=pd.date_range("2020-01-01", periods=N)).sample(N, random_state=0)
    later = frame.assign(output=frame["output"] + 5_000)
    assert len(load_for(schema_of(frame), later)) == N


def test_raw_counts_are_refused_by_a_model_of_logged_ones(schema_of):
    anndata = pytest.importorskip("anndata")
    counts = RNG.poisson(3, (N, 30)).astype(np.float32)
    schema = schema_of(anndata.AnnData(np.log1p(counts)))
    with pytest.raises(DataError, match=r"raw counts.*--allow_shift"):
        load_for(schema, anndata.AnnData(counts))
    assert len(load_for(schema, anndata.AnnData(np.log1p(counts[:5])))) == 5


def test_a_last_row_named_like_a_summary_is_a_row(file, schema_of):
    schema = schema_of(FRAME.assign(state=RNG.choice(["good", "average", "total"], N)))
    for word in ("average", "total", "mean"):
        data = load_for(schema, file(f"state,a,b,c\ngood,1,2,3\ngood,4,5,6\n{word},7,8,9\n"))
        assert (data.is_other, data.inputs[2, 0]) == (None, 7)


def test_rows_that_training_left_out_keep_their_places_and_hold_nothing(file, schema_of):
    sums = FRAME.sum().round(2).to_frame().T
    lines = pd.concat([FRAME, sums]).to_csv(index=False).splitlines()
    path = file("\n".join([lines[0], "-,-,-", *lines[1:], ",,"]))
    assert len(load_data(path)) == N
    data = load_for(schema_of(path), path)
    assert (len(data), np.flatnonzero(data.is_other).tolist()) == (N + 3, [0, N + 1])
    np.testing.assert_array_equal(data.inputs[1 : N + 1], FRAME)
    assert load_for(schema_of(path), path, include="a").is_other is None


def test_limits_in_the_first_rows_are_not_a_header(file):
    lead = FRAME.astype(str).mask(FRAME.index.to_numpy()[:, None] < [[3, 3, 2]], "<0.5")
    data = load_data(file(lead.rename("S{}".format).to_csv(index_label="sample")))
    assert (len(data), data.columns) == (N, tuple("abc"))


@pytest.mark.parametrize("as_source", [pd.DataFrame, np.array])
def test_a_code_of_one_column_is_missing_in_another_later(schema_of, as_source):
    frame = FRAME.assign(a=FRAME.a.mask(FRAME.index < 5, -9999), c=(FRAME.c - 20) * 3000)
    schema = schema_of(as_source(frame), missing="impute")
    data = load_for(schema, as_source(frame[-1:].assign(a=-9999, b=-9999, c=-9999)))
    np.testing.assert_array_equal(data.inputs, [[np.nan, np.nan, -9999]])


def test_a_file_without_names_is_read_by_position(file, schema_of):
    schema = schema_of(file("A title,,\n" + FRAME.to_csv(index=False, header=False), "t.csv"))
    for text in ("1,2,3\n", "A title,,\n1;2;3\n".replace(",", ";"), "0,1,2\n1,2,3\n"):
        assert load_for(schema, file(text)).inputs.tolist() == [[1, 2, 3]]


def test_the_model_of_an_array_reads_one_row_of_a_file(file, schema_of):
    data = load_for(schema_of(FRAME.to_numpy()), file("x,y,z\n1.5,2.5,3.5\n"))
    assert data.inputs.tolist() == [[1.5, 2.5, 3.5]]


def test_rs_row_names_leave_a_row_with_an_empty_last_cell_in_place(file, schema_of):
    schema = schema_of(file(FRAME.rename("r{}".format).to_csv(index_label=False), "t.csv"))
    np.testing.assert_array_equal(
        load_for(schema, file("a,b,c\nr1,1,2,\n")).inputs, [[1, 2, np.nan]]
    )
