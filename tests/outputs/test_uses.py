"""Scoring, filling and sampling, with the model that a search keeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from fondue_tf import evaluation, load_data, load_model
from fondue_tf.sklearn import VAETransformer

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


@pytest.fixture
def fresh(people):
    return people[2000:].reset_index(drop=True)


def written(fondue, command, pruned, frame, *flags, **how):
    frame.to_csv("new.csv", index=False, **how)
    code, out, _ = fondue(command, pruned.run_dir, "new.csv", "--output=out.csv", *flags, "--json")
    assert code == 0, out
    return pd.read_csv("out.csv", dtype={"id": str}, **how)


def test_p_values_of_fresh_rows_are_uniform(pruned, fresh):
    found = evaluation.outliers(pruned.model, fresh).p_value
    for level in (0.05, 0.2, 0.5):  # Chance moves both the 400 held-out rows and the 1,000 fresh.
        error = np.sqrt(level * (1 - level) * (1 / 400 + 1 / 1000))
        assert np.mean(found < level) == pytest.approx(level, abs=3 * error)


def test_a_spoiled_cell_is_found_and_named(pruned, fresh):
    usual = evaluation.outliers(pruned.model, fresh).score
    found = evaluation.outliers(pruned.model, fresh.assign(b3=fresh["b3"] + 4))
    assert np.mean(found.why == "b3") > 0.9
    assert roc_auc_score(np.repeat([0, 1], len(fresh)), [*usual, *found.score]) > 0.95


def test_impossible_rows_are_odd_and_missing_cells_are_not(fondue, pruned, fresh):
    fresh.loc[0, "a3"], fresh.loc[1, "colour"], fresh.loc[2, "batch no"] = 1e300, "mauve", 8
    fresh = fresh.astype(object)
    fresh.iloc[3, 2:], fresh.iloc[4] = np.nan, np.nan
    found = written(fondue, "score", pruned, fresh, "--keep=side", "--exclude=side")
    assert list(found) == ["id", "reconstruction", "kl", "score", "p_value", "why", "side"]
    assert (len(found), found["id"][5], found["side"][5]) == (1000, "2005", fresh["side"][5])
    assert np.isfinite(found[["reconstruction", "kl", "score", "p_value"]]).all(axis=None)
    assert found["why"][:3].tolist() == ["a3", "colour", "batch no"]
    assert found["p_value"][:3].max() < 0.01
    assert found["p_value"][3:5].between(0.25, 0.75).all()


def test_a_repeated_name_in_new_data_is_refused(fondue, pruned, fresh):
    pd.concat([fresh, fresh["a3"]], axis=1).to_csv("new.csv", index=False)
    code, _, err = fondue("encode", pruned.run_dir, "new.csv")
    assert (code, "more than one column 'a3'" in err) == (2, True)


def test_a_default_output_that_is_replaced_draws_a_warning(fondue, pruned, fresh):
    fresh.to_csv("twice.csv", index=False)
    first, second = (fondue("encode", pruned.run_dir, "twice.csv")[2] for _ in range(2))
    assert ("is replaced" in first, "is replaced" in second) == (False, True)


@pytest.mark.parametrize("how", [{}, {"sep": ";", "decimal": ","}])
def test_impute_fills_only_the_gaps_with_valid_values(fondue, pruned, fresh, how):
    holed, names = fresh.copy(), ["a0", "b1", "b3", "c1"]
    holed[names] = holed[names].mask(np.random.default_rng(0).random((1000, 4)) < 0.3)
    filled = written(fondue, "impute", pruned, holed, **how)
    before, after = (
        pd.read_csv(name, dtype=str, sep=how.get("sep", ",")).replace("'@middle", "@middle")
        for name in ("new.csv", "out.csv")
    )
    pd.testing.assert_frame_equal(after.where(before.notna()), before)
    assert filled.notna().all(axis=None)
    assert set(filled["a0"]) <= {1, 2, 3, 4, 5}
    assert ((filled["b1"] >= 0) & (filled["b1"] % 1 == 0)).all()
    # The other four items know the trait well enough to leave an error of about 0.6.
    assert (filled["b3"] - fresh["b3"])[holed["b3"].isna()].std() < 0.68


def test_draws_are_as_spread_as_the_truth(fondue, pruned, fresh):
    draws = evaluation.impute(pruned.model, fresh.assign(b3=np.nan), draws=40)
    place = pruned.model.preprocessing.names.index("b3")
    low, high = np.quantile(draws[:, :, place], [0.1, 0.9], axis=0)
    assert fresh["b3"].between(low, high).mean() == pytest.approx(0.77, abs=0.05)
    stacked = written(fondue, "impute", pruned, fresh[:30], "--draws=3")
    assert stacked["draw"].tolist() == [0] * 30 + [1] * 30 + [2] * 30
    assert fondue("impute", pruned.run_dir, "new.csv", "--output=out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet")["a2"].dtype == float


def test_samples_are_valid_and_keep_shares_and_correlations(fondue, pruned, people):
    fondue("sample", pruned.run_dir, "--count=8000", "--output=new.parquet")
    new, old = pd.read_parquet("new.parquet"), people[:2000]
    numbers = new.select_dtypes("number")
    assert (numbers.min() >= old[numbers.columns].min()).all()
    assert (new["b1"] % 1 == 0).all()
    assert (new["b1"] == 0).mean() == pytest.approx((old["b1"] == 0).mean(), abs=0.03)
    for name in ("a0", "c1", "colour"):
        shares = new[name].value_counts(True).sub(old[name].value_counts(True), fill_value=0)
        assert shares.abs().sum() / 2 < 0.03
    difference = numbers.corr("spearman") - old[numbers.columns].corr("spearman")
    assert difference.abs().max(axis=None) < 0.09


def test_a_reconstruction_can_be_encoded(pruned, fresh):
    model = pruned.model
    again = model.encode(model.reconstruct(fresh))
    assert np.corrcoef(again.ravel(), model.encode(fresh).ravel())[0, 1] > 0.97


def test_an_array_is_filled_without_a_flag(fondue, table):
    holed = np.where(np.random.default_rng(0).random(table.shape) < 0.1, np.nan, table)
    np.save("t.npy", holed)
    flags = ["--missing=impute", "--likelihood=gaussian", "--steps=300", "--run_dir=run"]
    assert fondue("train", "t.npy", *flags)[0] == 0
    assert fondue("encode", "run", "t.npy")[0] == 0  # The model remembers --missing.
    fondue("impute", "run", "t.npy", "--output=out.npy")
    filled = np.load("out.npy")
    np.testing.assert_array_equal(filled[~np.isnan(holed)], table[~np.isnan(holed)])
    assert ((filled - table) / table.std(axis=0))[np.isnan(holed)].std() < 0.6


def test_images_are_scored_too(fondue):
    fondue("train", "digits", "--steps=300", "--run_dir=run")
    images = np.array(load_data("digits").inputs[:50])
    images[7] = 16 - images[7]
    np.save("new.npy", images)
    found = pd.read_csv(fondue("score", "run", "new.npy", "--json")[1]["output"])
    assert (found["score"].idxmax(), found["p_value"][7] < 0.01) == (7, True)
    fondue("score", "run", "new.npy", "--output=pair.npy")
    assert np.allclose(np.load("pair.npy"), found[["reconstruction", "kl", "score", "p_value"]])
    assert fondue("score", "run", "new.npy", "--output=odd.png")[0] == 0
    first = np.array(Image.open("odd.png").convert("L"))[16 : 16 + 88 : 11, : 3 * 88 : 11]
    shown, _, heat = np.split(first, 3, axis=1)
    errors = np.abs(images - load_model("run").reconstruct(images))
    np.testing.assert_allclose(shown, images[7, ..., 0] * (255 / 16), atol=1)
    assert np.corrcoef(heat.ravel(), errors[7].ravel())[0, 1] > 0.95
    assert "for tables" in fondue("impute", "run", "new.npy")[2]
    assert not list(Path("run").glob("*impute*"))
    assert "needs a model of a table" in fondue("sample", "run", "--given=pixel3:1")[2]


def test_scaled_latents_have_the_distances_of_the_data(fondue, tmp_path):
    """Twelve columns share one factor and three another, which plain latents count alike."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 2)).repeat([12, 3], axis=1) + rng.normal(0, 0.2, (900, 15))
    frame = pd.DataFrame(values).add_prefix("x")
    fitted = VAETransformer(2, steps=100, random_state=0, scaled=True).fit(frame)
    model = fitted.model_
    scaled = fitted.transform(frame)
    components = PCA(2).fit_transform(scale(values))
    np.testing.assert_allclose(scaled.std(axis=0), components.std(axis=0), rtol=0.05)
    assert np.corrcoef(pdist(scaled), pdist(components))[0, 1] > 0.99
    assert np.corrcoef(pdist(model.encode(frame)), pdist(components))[0, 1] < 0.95
    np.testing.assert_allclose(
        fitted.inverse_transform(scaled), model.reconstruct(frame), atol=1e-3
    )
    model.save(tmp_path / "m.keras")
    frame.to_csv("new.csv", index=False)
    fondue("encode", "m.keras", "new.csv", "--scaled", "--output=z.npy")
    np.testing.assert_allclose(np.load("z.npy"), scaled, atol=1e-4)
    onnxruntime = pytest.importorskip("onnxruntime")
    assert fondue("export", "m.keras", "--scaled", "--output=m.onnx")[0] == 0
    given = {name: frame[[name]].to_numpy() for name in frame}
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(None, given)[0], scaled, atol=1e-3
    )


@pytest.mark.parametrize(
    ("run", "source"), [("format_1/mixed", "mixed.csv"), ("format_2/pruned", "mixed.csv")]
)
def test_a_model_without_scaled_latents_says_how_to_get_them(fondue, run, source):
    run = Path(__file__).parents[1] / "saved" / run
    source = run.parent / source
    for words in (("encode", run, source, "--output=z.npy"), ("export", run, "--output=m.onnx")):
        code, _, err = fondue(*words, "--scaled")
        assert (code, "add_scaling" in err) == (2, True)
    model = load_model(run)
    evaluation.add_scaling(model, source)
    model.save("m.keras")
    again = load_model("m.keras")
    assert np.all(np.diff(again.encode(source, scaled=True).std(axis=0)) <= 0)
    np.testing.assert_array_equal(again.sample(20), model.sample(20))


def test_the_flag_gives_several_values(fondue, pruned):
    flags = ["--given=colour:green,A0:5", "--given=noise:0.25", "--count=500", "--output=new.csv"]
    assert fondue("sample", pruned.run_dir, *flags)[0] == 0
    rows = pd.read_csv("new.csv")
    assert (rows[["colour", "a0", "noise"]] == ["green", 5, 0.25]).all(axis=None)
    # A rating of 5 is a normal above 1.2, whose mean is 1.69, and two items correlate at 0.72.
    assert rows["a3"].mean() == pytest.approx(1.69 * 0.72, abs=0.15)
    for flag, said in (("a0", "COLUMN:VALUE"), ("a0:1,a0:2", "twice"), ("a0:2.5", "nothing like")):
        code, _, err = fondue("sample", pruned.run_dir, f"--given={flag}", "--output=new.csv")
        assert (code, said in err) == (2, True)


@pytest.mark.slow
def test_a_covariate_can_be_given(fondue):
    rng = np.random.default_rng(0)
    sites = rng.choice(["Ayr, north", "Ely: east"], 600)
    values = (
        rng.normal(size=(600, 1)) + rng.normal(size=(600, 4)) + 3 * (sites == "Ely: east")[:, None]
    )
    pd.DataFrame(values).add_prefix("x").assign(site=sites).to_csv("t.csv", index=False)
    fondue("train", "t.csv", "--covariates=site", "--latent_dim=1", "--steps=100", "--run_dir=run")
    for site, mean in (("Ayr, north", 0), ("Ely: east", 3)):
        fondue("sample", "run", f"--given=site:{site}", "--count=2000", "--output=new.csv")
        rows = pd.read_csv("new.csv")
        assert (rows.pop("site") == site).all()
        np.testing.assert_allclose(rows.mean(), mean, atol=0.3)


def test_an_h5ad_gets_the_scaled_latents_too(fondue):
    anndata = pytest.importorskip("anndata")
    saved = Path(__file__).parents[1] / "saved/format_3"
    model = load_model(saved / "counts")
    counts = np.load(saved / "counts.npy")
    evaluation.add_scaling(model, counts)
    model.save("m.keras")
    cells = anndata.AnnData(counts.astype("float32"))
    cells.var_names = list(model.preprocessing.names)
    cells.write_h5ad("cells.h5ad")
    for flags in ((), ("--scaled",)):
        Path("out.h5ad").unlink(missing_ok=True)
        assert fondue("encode", "m.keras", "cells.h5ad", "--output=out.h5ad", *flags)[0] == 0
        found = anndata.read_h5ad("out.h5ad").obsm
        expected = model.encode(counts, scaled=bool(flags))
        np.testing.assert_allclose(found["X_fondue"], expected, atol=1e-4)
        np.testing.assert_allclose(
            found["X_fondue_scaled"], model.encode(counts, scaled=True), atol=1e-4
        )
