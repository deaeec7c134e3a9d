"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fondue_tf.errors import DataError, DataWarning
from fondue_tf.sklearn import VAEImputer, VAEOutlierDetector, VAETransformer

QUICK = {"n_components": 3, "steps": 200, "hidden_units": 16, "random_state": 0}


@pytest.fixture(scope="module")
def frame(people):
    types = {"a0": "Int64", "colour": "category", "a3": "float32"}
    frame = people.drop(columns=["id", "side"]).astype(types).assign(tall=people["a4"] > 0)
    return frame.set_axis(people.index * 2)


@pytest.mark.filterwarnings("error::fondue_tf.errors.FondueWarning")
def test_a_pipeline_works_in_silence_and_pickles(frame, people, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pipeline = make_pipeline(VAETransformer(**QUICK), LogisticRegression())
    pipeline = clone(pipeline.set_output(transform="pandas")).fit(frame, people["side"])
    assert pipeline.score(frame, people["side"]) > 0.85
    latents = pipeline[0].transform(frame)
    assert (list(latents), list(latents.index)) == (["z0", "z1", "z2"], list(frame.index))
    for table in (pipeline[0].inverse_transform(latents), pipeline[0].sample(5)):
        pd.testing.assert_series_equal(table.dtypes, frame.dtypes)
    assert (pipeline[0].inverse_transform(latents)["tall"] == frame["tall"]).mean() > 0.8
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(pipeline))[0].transform(frame), latents)
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


def test_the_imputer_changes_only_what_is_missing(frame):
    holed = frame.copy()
    holed.iloc[:50, [0, 16, 17]] = np.nan
    holed.iloc[-1, :-1] = np.nan
    filled = VAEImputer(**QUICK).fit(frame).transform(holed)
    assert filled.notna().all(axis=None)
    pd.testing.assert_series_equal(filled.dtypes, holed.dtypes)
    pd.testing.assert_frame_equal(filled.where(holed.notna()), holed)


@pytest.mark.slow
def test_the_imputer_leaves_no_gap_and_invents_no_level(frame):
    rng, size = np.random.default_rng(0), len(frame)
    more = frame.assign(
        zone=pd.Categorical(rng.choice([10, 20, 70], size)),
        plate=rng.choice([1, 5, 9], size),
        remark=[f"seen {number} times" for number in range(size)],
        day=pd.date_range("2020-01-01", periods=size),
    )
    holed = more.mask(rng.random(more.shape) < 0.1)
    holed.iloc[:40, holed.columns.get_loc("b3")], holed.loc[8, "c1"] = -9999, "one of a kind"
    imputer = VAEImputer(kinds={more.columns.get_loc("plate"): "category"}, **QUICK).fit(holed)
    filled = imputer.transform(holed)
    assert filled.notna().all(axis=None)
    assert (filled["b3"].min() > -5, filled.loc[8, "c1"]) == (True, "one of a kind")
    for table in (filled, imputer.sample(500)):
        assert (set(table["zone"]), set(table["plate"])) == ({10, 20, 70}, {1, 5, 9})
    assert "plate" in imputer.model_.preprocessing.categories
    said = " ".join(imputer.result_.warnings)
    assert all(words in said for words in ("Read -9999 as missing in 'b3'", "'remark'", "'day'"))


def test_the_imputer_fills_numbers_that_are_text_and_columns_of_vectors(frame):
    holed = frame[["b2", "b3"]][:300].assign(
        text=frame["b4"][:300].round(2).astype("string").mask(lambda x: x.index < 20, "?"),
        vector=frame[["c2", "c3", "c4"]][:300].to_numpy().tolist(),
    )
    holed.loc[40, "vector"] = None
    imputer = VAEImputer(**QUICK).fit(holed)
    filled = imputer.transform(holed)
    assert filled["text"].astype(float).between(-5, 5).all()
    assert filled["text"].iloc[10:].tolist() == holed["text"].iloc[10:].tolist()
    assert np.isfinite(np.stack(filled["vector"])).all()
    assert np.stack(imputer.sample(4)["vector"]).shape == (4, 3)


def test_a_row_has_the_same_latents_here_as_from_a_file(frame, fondue):
    fitted = VAETransformer(**QUICK).fit(frame.assign(a4=frame["a4"].mask(frame.index < 20, -9999)))
    fitted.model_.save("model.keras")
    new = frame[:30].assign(b2=frame["b2"].mask(frame.index < 4, -9999))
    new.to_csv("new.csv", sep=";", decimal=",")
    assert fondue("encode", "model.keras", "new.csv", "--output=z.npy")[0] == 0
    expected = fitted.transform(new.replace(-9999, np.nan))
    for latents in (np.load("z.npy"), fitted.transform(new), fitted.model_.encode(new)):
        np.testing.assert_allclose(latents, expected, atol=1e-4)
    with pytest.raises(DataError, match="'b3' was"):
        fitted.transform(new.assign(b3=new["b3"] + 50))
    assert len(fitted.set_params(allow_shift=True).transform(new.assign(b3=50))) == 30


def test_the_detector_flags_the_share_that_it_is_given(frame):
    detector = VAEOutlierDetector(contamination=0.1, **QUICK).fit(frame)
    assert np.mean(detector.predict(frame) == -1) == pytest.approx(0.1, abs=0.002)
    assert (detector.predict(frame.assign(b3=20)[:9]) == -1).all()


@pytest.mark.slow
def test_no_structure_keeps_one_component_and_warns():
    values = np.random.default_rng(0).normal(size=(2000, 12))
    with pytest.warns(DataWarning, match="One component is kept"):
        fitted = VAETransformer(hidden_units=16, random_state=0).fit(values)
    assert (fitted.n_components_, fitted.result_.status) == (1, "no_structure")
    assert fitted.transform(values).shape == (2000, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "first", ["import fondue_tf.sklearn", "fondue_tf.backend.describe_device()"]
)
def test_importing_and_using_it_prints_nothing(python, monkeypatch, first):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    done = python("-c", f"import fondue_tf; {first}; fondue_tf.VAE(3, 2).sample()")
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.slow
@pytest.mark.xdist_group("checks")  # They share their compiled programs.
@pytest.mark.parametrize("kind", [VAETransformer, VAEImputer, VAEOutlierDetector])
@pytest.mark.parametrize("size", [1, "auto"])
@pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")
def test_scikit_learns_own_checks(kind, size):
    random = {"check_sample_weight_equivalence_on_dense_data": "Rows are held out at random."}
    estimator = kind(size, steps=2, hidden_units=4)
    results = check_estimator(estimator, on_fail=None, expected_failed_checks=random)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert (len(results) > 40, failed) == (True, {})


def test_weighted_samples_have_the_populations_means():
    rng = np.random.default_rng(0)
    is_rare = np.arange(600) % 2
    table = 4 * is_rare[:, None] + rng.normal(size=(600, 4))
    weights = np.where(is_rare, 1, 9)
    fitted = VAETransformer(1, steps=200, random_state=0).fit(table, sample_weight=weights)
    expected = np.average(table, axis=0, weights=weights)
    np.testing.assert_allclose(fitted.sample(4000).mean(axis=0), expected, atol=0.25)
