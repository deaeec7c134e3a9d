"""What a file declares outranks any guess."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import DataError
from fondue_tf.outputs.filled import write_filled

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 200
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 2)).round(3), columns=list("ab"))
SCALE = {1: "None", 2: "Some", 3: "Most", 4: "All", 5: "Don\u2019t know"}
REGIONS = {1: "north", 2: "south", 3: "east"}
ANSWERS = pd.DataFrame(
    {
        **{f"q{n}": RNG.integers(1, 6, N) for n in range(3)},
        "mood": RNG.integers(1, 8, N),
        "edu": RNG.integers(1, 4, N),
        **{name: RNG.integers(1, 4, N) for name in ("own", "mother", "father")},
    }
)
DECLARED = {
    "variable_value_labels": {
        **dict.fromkeys(["q0", "q1", "q2"], SCALE),
        "mood": {1: "Not at all", **dict.fromkeys(range(2, 7), ""), 7: "Very"},
        "edu": {1: "low", 2: "mid", 3: "high"},
        **dict.fromkeys(["own", "mother", "father"], REGIONS),
    },
    "variable_measure": dict.fromkeys(["own", "mother", "father"], "nominal"),
}


@pytest.fixture
def survey(tmp_path):
    def write(answers, name="t.sav"):
        pyreadstat.write_sav(answers, tmp_path / name, **DECLARED)
        return tmp_path / name

    return write


def test_labels_make_categories_scales_and_missing_values(survey):
    data = load_data(survey(ANSWERS))
    regions = dict.fromkeys(["own", "mother", "father"], tuple(REGIONS.values()))
    assert data.categories == {"edu": ("low", "mid", "high"), **regions}
    ratings = ANSWERS[["q0", "q1", "q2"]]
    np.testing.assert_array_equal(data.inputs[:, :3], ratings.mask(ratings == 5))
    np.testing.assert_array_equal(data.inputs[:, 3], ANSWERS["mood"])
    np.testing.assert_array_equal(load_data(survey(ANSWERS), include="q0").inputs[:, 0], ratings.q0)


def test_new_answers_are_known_by_their_codes_or_their_labels(survey, schema_of):
    schema = schema_of(survey(ANSWERS))
    expected = load_for(schema, survey(ANSWERS)).inputs
    worded = ANSWERS.astype(object).replace(DECLARED["variable_value_labels"] | {"mood": {}})
    for source in (ANSWERS, worded, load_data(survey(ANSWERS))):
        np.testing.assert_array_equal(load_for(schema, source).inputs, expected)
    new = load_for(schema, survey(ANSWERS.assign(edu=[4, *ANSWERS.edu[1:]]), "new.sav"))
    np.testing.assert_array_equal(new.inputs[:, 4], [-1, *expected[1:, 4]])


def test_an_ordered_categorical_reads_as_its_steps_and_is_filled_in_words(schema_of, tmp_path):
    steps = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
    numbers = pd.DataFrame(RNG.integers(1, 5, (N, 3)), dtype=float).add_prefix("q")
    numbers.iloc[0] = np.nan
    words = numbers.apply(
        lambda x: pd.Categorical.from_codes(x.fillna(0).astype(int) - 1, steps, True)
    )
    words.to_parquet(tmp_path / "t.parquet")
    schema = schema_of(tmp_path / "t.parquet")
    assert schema.described == schema_of(numbers).described
    data = load_for(schema, tmp_path / "t.parquet")
    write_filled(data, np.nan_to_num(data.inputs, nan=2.2)[None], [], ".parquet", tmp_path / "f.pq")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "f.pq"), words.fillna("Disagree"))
    with pytest.raises(DataError, match=r"'q0' held the steps 'Strongly disagree', .* has 'Maybe'"):
        load_for(schema, words.assign(q0="Maybe"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_of_vectors_is_a_column_for_each_element(schema_of, tmp_path, suffix):
    vectors = RNG.normal(size=(N, 4)).round(4)
    frame, path = FRAME.assign(embedding=[None, *vectors[1:].tolist()]), tmp_path / f"t.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    data = load_data(path, columns="embedding")
    assert data.columns == tuple(f"embedding[{n}]" for n in range(4))
    np.testing.assert_array_equal(data.inputs[1:], vectors[1:])
    assert load_data(path, exclude="embedding").columns == tuple("ab")
    schema = schema_of(path)
    assert np.isnan(load_for(schema, frame[:1]).inputs[0, 2:]).all()
    with pytest.raises(DataError, match="a list of 4 numbers"):
        load_for(schema, frame[:1].assign(embedding=[[1.0, 2.0]]))
    filled = np.column_stack([FRAME, vectors])
    write_filled(load_for(schema, path), filled[None], [], f".{suffix}", tmp_path / f"f.{suffix}")
    np.testing.assert_array_equal(load_data(tmp_path / f"f.{suffix}").inputs, filled)


def test_the_levels_of_an_index_are_ids_and_may_be_the_groups():
    index = pd.MultiIndex.from_product([range(20), range(1990, 2000)], names=["firm_id", "year"])
    data = load_data((FRAME + RNG.normal(size=(20, 2)).repeat(10, axis=0)).set_axis(index))
    assert (data.columns, data.id_column, list(data.other_ids)) == (("a", "b"), "firm_id", ["year"])
    assert Splitter.of(data, 0).held_out_by.column == "firm_id"


@pytest.mark.parametrize(
    ("suffix", "declared", "first"),
    [
        ("dta", "%tm", "2010-01-01"),
        ("dta", "%tq", "2110-01-01"),
        ("dta", "%tdDD/NN/CCYY", "1961-08-23"),
        ("xpt", "MONYY7.", "1961-08-23"),
    ],
)
def test_a_declared_date_is_no_measurement(tmp_path, suffix, declared, first):
    frame, path = FRAME.assign(when=[600, *RNG.integers(500, 700, N - 1)]), tmp_path / f"t.{suffix}"
    write = pyreadstat.write_dta if suffix == "dta" else pyreadstat.write_xport
    write(frame.astype(float), path, variable_format={"when": declared})
    data = load_data(path)
    assert (data.columns, data.spec["when"].role) == (("a", "b"), "time")
    assert data.aside["when"][0].startswith(first)


def test_the_encoding_of_an_old_stata_file_can_be_named(tmp_path):
    towns = np.array(["Омск", "Тула"])[np.arange(N) % 2]
    as_latin = [town.encode("cp1251").decode("latin1") for town in towns]
    FRAME.assign(town=as_latin).to_stata(tmp_path / "t.dta", write_index=False, version=114)
    assert load_data(tmp_path / "t.dta", encoding="cp1251").categories == {"town": ("Омск", "Тула")}
