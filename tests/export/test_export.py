"""ONNX files, run by onnxruntime in a process that can't import TensorFlow, against `encode`."""

import pickle
import warnings
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

from fondue_tf import VAE, load_data, load_model
from fondue_tf.errors import ConfigError
from fondue_tf.export import to_onnx
from fondue_tf.models import building
from fondue_tf.records.settings import ModelSettings
from fondue_tf.training.schemas import fit_schema

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

SAVED = Path(__file__).parents[1] / "saved"
RUN = """
import pickle, sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "fondue_tf"]))
import numpy, onnxruntime
session, given = onnxruntime.InferenceSession("m.onnx"), pickle.load(open("given", "rb"))
feed = {each.name: given[each.name] for each in session.get_inputs()}
first = session.run(None, {name: values[:1] for name, values in feed.items()})[0]
numpy.save("latents.npy", numpy.vstack([first, session.run(None, feed)[0][1:]]))
"""


@pytest.fixture
def check(python, tmp_path):
    def compare(model, source, **given):
        to_onnx(model, tmp_path / "m.onnx")
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        for name, cells in source.items() if isinstance(source, pd.DataFrame) else ():
            is_text = cells.dtype.kind == "O"
            given[name] = (
                cells.to_numpy(object, na_value="") if is_text else cells.to_numpy(float)
            )[:, None]
        (tmp_path / "given").write_bytes(pickle.dumps(given))
        python("-c", RUN)
        expected = model.encode(source)
        assert expected.std() > 0.02
        np.testing.assert_allclose(np.load(tmp_path / "latents.npy"), expected, atol=1e-3)

    return compare


def untrained(data, **settings):
    """Return a model of the data whose every weight matters."""
    settings, rng = ModelSettings(latent_dim=3, **settings), np.random.default_rng(0)
    model = building.build(settings, fit_schema(settings, data.whole()), 0)
    model.start(data.whole())
    for weight in model.trainable_weights:
        weight.assign(weight + rng.normal(0, 0.05, weight.shape).astype("float32"))
    return model


def mixed(people):
    rng, frame = np.random.default_rng(0), people[:1200].drop(columns=["id", "batch no"])
    frame[["in_a", "in_b", "in_c"]] = np.eye(4)[rng.integers(4, size=1200), :3]
    frame[["sand", "silt", "clay", "peat"]] = 100 * rng.dirichlet([9, 7, 5, 3], 1200)
    frame.loc[:5, "colour"], frame.loc[10:30, "a4"] = list("uvwxyz"), -9999
    return frame.assign(
        total=frame["b2"] + frame["b3"] + frame["b4"], latents=frame["c4"] ** 3 + frame["noise"]
    )


@pytest.mark.parametrize("likelihood", ["columns", "gaussian"])
def test_a_mixed_table_with_gaps_and_derived_columns(check, people, likelihood):
    frame, is_learned = mixed(people), likelihood == "columns"
    with warnings.catch_warnings(action="ignore"):
        data = load_data(frame[:800], covariates=["side", "c3"] if is_learned else None)
    model = untrained(data, likelihood=likelihood)
    if is_learned:
        derived = model.preprocessing.derived
        assert all([derived.one_hots, derived.shares, derived.formulas])
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.15)
    frame.loc[900:903, "colour"], frame.loc[910] = ["mauve", "RED", "NA", "?"], np.nan
    frame.loc[920:922, ["a1", "b1", "c2"]] = np.outer([1e4, -3, 2.5], [1, 1, 1])
    check(model, frame)


def test_any_spelling_of_a_level_gives_its_latents_and_the_unknown_are_counted(check, tmp_path):
    rng = np.random.default_rng(0)
    steps = pd.CategoricalDtype(["never", "sometimes", "always"], ordered=True)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=300),
            "site": rng.choice(["south", "dark Blue", "Straße", "STRASSE", "a+b (c)"], 300),
            "gene": rng.choice(["AA", "Aa", "aa"], 300),
            "plate": rng.choice(["3", "10", "0.5"], 300),
            "often": pd.Series(rng.choice(steps.categories, 300), dtype=steps),
        }
    )
    model = untrained(load_data(frame, kinds="plate:category"), likelihood="columns")
    new = frame[:8].assign(
        site=[" south", "Dark  blue ", "STRASSE", "SOUTH.", "A+B (C)", "n/a", "west", "west"],
        gene=["AA ", " Aa", "aa", "", "AA", "Aa", "aa", "AB"],
        plate=["3.0", "10", ".50", " 3", "03", "NA", "10.", "3"],
        often=["Never", "ALWAYS ", "", "sometimes", "2", "never", "always", "never"],
    )
    check(model, new)
    feed = {name: new[[name]].to_numpy(float if name == "x" else object) for name in new}
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    assert session.run(["unmatched"], feed)[0].tolist() == [0, 0, 0, 0, 0, 0, 1, 2]


def test_a_wide_table(check):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(150, 2)) @ rng.normal(size=(2, 260)) + rng.normal(size=(150, 260))
    frame = pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < 0.05)
    check(untrained(load_data(frame), likelihood="columns", derive=False), frame)


def test_counts_with_covariates(check):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(200, 2)) @ rng.normal(size=(2, 300)) / 2))
    frame = pd.DataFrame(counts).add_prefix("g").assign(plate=rng.choice(["p", "q", "r"], 200))
    data = load_data(frame, genes=0, covariates="plate")
    check(untrained(data, likelihood="negative_binomial"), frame, counts=counts.astype("float32"))


@pytest.mark.parametrize("architecture", ["mlp", "conv", "conv_2x2"])
def test_images(check, architecture):
    images = 255 - np.random.default_rng(0).exponential(40, (30, 13, 18, 3)).clip(0, 255)
    model = untrained(
        load_data(images.astype("uint8")), likelihood="bernoulli", architecture=architecture
    )
    check(model, images.astype("uint8"), pixels=images.astype("uint8").astype("float32"))


def test_the_command_exports_a_run_of_an_earlier_format(fondue, check):
    code, out, _ = fondue("export", SAVED / "format_2/pruned", "--output=a.onnx", "--json")
    model = load_model(SAVED / "format_2/pruned")
    assert (code, out["inputs"]) == (0, list(model.preprocessing.names))
    check(model, pd.read_csv(SAVED / "format_2/mixed.csv"))
    assert Path("a.onnx").read_bytes() == Path("m.onnx").read_bytes()
    assert "ending in .onnx" in fondue("export", SAVED / "format_2/pruned", "--output=a.csv")[2]


def test_a_layer_of_ones_own_is_refused_by_name(tmp_path):
    model = VAE(4, 2, encoder=keras.Sequential([keras.layers.LayerNormalization()]))
    with pytest.raises(ConfigError, match="LayerNormalization can't be exported"):
        to_onnx(model, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
