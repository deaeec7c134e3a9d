"""What becomes of a table's columns once they are read, from any kind of source."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fondue_tf import (
    ModelConfig,
    TrainConfig,
    intrinsic_dimension,
    load_data,
    load_model,
    preprocessing,
    train,
)
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import ConfigError, DataError, DataWarning
from tests.readers.test_tables import FRAME, NAMES, RNG, VALUES, N

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


STAMPS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(RNG.integers(0, 10**7, N)), "s")
SECONDS = STAMPS.as_unit("s").astype("int64")
NOT_MEASUREMENTS = [
    ("n", np.arange(N), "row numbers"),
    ("n", RNG.permutation(N) + 1000, "row numbers"),
    ("t", np.arange(N) * 0.25, "row numbers"),
    ("PatientID", RNG.integers(0, 10**6, N), "ids"),
    ("code", [f"S{i:04}" for i in range(N)], "ids"),
    ("when", STAMPS, "timestamps"),
    ("when", STAMPS.strftime("%d.%m.%Y"), "timestamps"),
    ("when", STAMPS.strftime("%d %b %Y"), "timestamps"),
    ("when", SECONDS, "timestamps"),
    ("created_at", SECONDS * 1000, "timestamps"),
    ("date", SECONDS // 86400 + 25569, "timestamps"),
    ("taken", SECONDS / 86400 + 25569, "timestamps"),
    ("remark", [f"seen {i % 70} times" for i in range(N)], "free text"),
    ("site", 7, "constant"),
    ("site", "Oslo", "constant"),
    ("unused", np.nan, "empty"),
]


@pytest.fixture(params=["frame", "csv", "xlsx", "parquet"])
def source(request, tmp_path):
    """Turns a DataFrame into each kind of table source."""

    def make(frame):
        path = tmp_path / f"t.{request.param}"
        if request.param != "frame":
            getattr(frame, "to_" + request.param.replace("xlsx", "excel"))(path, index=False)
        return frame if request.param == "frame" else path

    return make


@pytest.mark.parametrize(("name", "values", "kind"), NOT_MEASUREMENTS)
def test_a_column_that_measures_nothing_is_set_aside_by_name(source, name, values, kind):
    with pytest.warns(DataWarning, match=f"Set aside as {kind}.*'{name}'"):
        data = load_data(source(FRAME.assign(**{name: values})))
    np.testing.assert_array_equal(data.inputs, VALUES)


def test_measurements_that_resemble_ids_or_dates_are_kept(recwarn):
    frame = FRAME.assign(
        reaction_time=RNG.integers(200, 900, N),
        humid=RNG.integers(0, 100, N),
        population=np.sort(RNG.integers(0, 10**7, N)),
        score=np.append(RNG.integers(0, 99, N - 1), 99),
        flag=RNG.random(N) < 0.5,
    )
    np.testing.assert_array_equal(load_data(frame).inputs, frame.astype(float))
    assert not recwarn.list


def test_such_columns_leave_the_estimate_alone_unless_they_are_named(source):
    dirty = source(FRAME.assign(n=np.arange(N), when=STAMPS))
    standardised = (VALUES - VALUES.mean(0)) / VALUES.std(0)
    assert intrinsic_dimension(dirty) == pytest.approx(intrinsic_dimension(standardised), rel=1e-9)
    assert load_data(dirty, columns=["N", "Price"]).columns == ("n", "price")
    assert load_data(dirty, exclude="mass [kg],depth").columns == ("température", "price")
    with pytest.raises(DataError, match=r"no column 'prize', which --columns names. It has: 'temp"):
        load_data(dirty, columns=["prize"])
    assert load_data(dirty, include="n").columns == (*NAMES, "n")


def test_codes_for_missing_values_are_read_as_missing(source):
    coded = FRAME.copy()
    coded.loc[[3, 9], "depth"] = -9999
    with pytest.warns(DataWarning, match="Read -9999 as missing in 'depth'"):
        found = load_data(source(coded))
    for data in (found, load_data(source(coded), na_values=[-9999])):
        assert np.argwhere(np.isnan(data.inputs)).tolist() == [[3, 3], [9, 3]]
    np.testing.assert_array_equal(load_data(source(coded), include="depth").inputs, coded)


def test_a_bare_array_has_missing_values_only_when_told():
    values = VALUES.copy()
    values[4, 2] = np.nan
    with pytest.raises(DataError, match=r"NaN, first at row 4, column 2.*--missing"):
        load_data(values)
    assert 4 not in load_data(values, missing="drop").ids
    imputed = intrinsic_dimension(load_data(values, missing="impute"))
    values[4, 2] = np.nanmean(values[:, 2])
    assert imputed == pytest.approx(intrinsic_dimension(values))
    np.testing.assert_array_equal(load_data(values, exclude=[0]).inputs, values[:, 1:])
    with pytest.raises(ConfigError, match="--sheet doesn't apply"):
        load_data(values, sheet="a")


def test_categories_are_one_hot_whatever_their_spelling(source):
    colours = np.array(["red", "Red. ", "blue", "green", None])[np.arange(N) % 5]
    data = load_data(source(FRAME.assign(colour=colours)))
    assert (data.categories, data.input_shape) == ({"colour": ("blue", "green", "red")}, (7,))
    fitted = preprocessing.fit(data.whole())
    expected = np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0.25, 0.25, 0.5]])
    np.testing.assert_allclose(
        fitted.apply(data.inputs[:5])[:, 4:], expected - expected[4], atol=1e-7
    )
    np.testing.assert_allclose(fitted.undo(fitted.transform(data.inputs[:4])), data.inputs[:4])


def test_a_saved_model_matches_new_data_by_name(tmp_path):
    frame = FRAME.assign(colour=np.array(["red", "blue", "green"])[np.arange(N) % 3])
    frame.loc[2, "price"] = np.nan
    result = train(
        ModelConfig(latent_dim=2, likelihood="gaussian"),
        frame,
        training=TrainConfig(steps=5),
        run_dir=tmp_path,
    )
    model, expected = load_model(tmp_path), result.model.encode(frame)
    held_out = Splitter.of(load_data(frame), 0).split()[1].rows
    assert model.preprocessing.fill[2] == pytest.approx(frame.price.drop(held_out).mean())

    new = frame.iloc[[2], ::-1].rename(columns=str.upper).assign(extra=1)  # one row: all constant
    new.to_csv(tmp_path / "new.csv", index=False)
    for data in (new, tmp_path / "new.csv"):
        np.testing.assert_allclose(model.encode(data), expected[[2]], atol=1e-5)
    with pytest.warns(DataWarning, match="unseen in training, read as missing: 'pink'"):
        model.encode(new.assign(COLOUR="pink"))
    with pytest.raises(DataError, match="no column 'depth'"):
        model.encode(frame.drop(columns="depth"))
    with pytest.raises(DataError, match="'depth' held numbers in training"):
        model.encode(frame.assign(depth="deep"))
    with pytest.raises(DataError, match="must hold the codes of 'colour'"):
        model.encode(np.full((1, len(model.preprocessing.columns)), 7))


def test_a_sparse_matrix_gives_what_its_dense_form_gives(tmp_path):
    matrix = sparse.random_array((300, 40), density=0.2, rng=0)
    sparse.save_npz(tmp_path / "s.npz", matrix.tocsc())
    dense = matrix.toarray()
    for source in (matrix, sparse.csr_matrix(matrix), tmp_path / "s.npz"):
        assert intrinsic_dimension(source) == pytest.approx(intrinsic_dimension(dense), rel=1e-12)
        assert load_data(source).fingerprint == load_data(dense).fingerprint
    losses = {train(ModelConfig(), x, training=TrainConfig(steps=2)).loss for x in (matrix, dense)}
    assert len(losses) == 1


def test_the_command_says_what_it_read_and_did(fondue):
    FRAME.assign(kind=["a", "b"] * (N // 2)).to_csv("t.csv", sep=";", decimal=",")
    code, out, err = fondue("dimension", "t.csv", "--json")
    assert (code, out["n_features"], len(out["warnings"])) == (0, 6, 1)
    assert (
        "Read t.csv: 150 rows of 5 columns (1 more not used; ids from '0'); columns standardised"
        in err
    )
    assert (
        fondue("dimension", "t.csv", '--columns=price,"mass [kg]"', "--json")[1]["n_features"] == 2
    )


def test_ids_that_repeat_name_the_rows_when_nothing_else_does():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    frame["Patient ID"] = patients = [f"P{n // 2:03}" for n in range(60)]
    with pytest.warns(DataWarning, match="Set aside as ids"):
        data, indexed = load_data(frame), load_data(frame.rename_axis("visit"))
    assert (data.id_column, data.ids.tolist()) == ("Patient ID", patients)
    assert indexed.id_column == "visit"
