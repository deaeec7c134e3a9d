import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import fft, optimize, sparse, special
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from fondue_tf import EstimatorConfig, backend, intrinsic_dimension, load_data
from fondue_tf.dimension import (
    GRIDE,
    MLE,
    Calibrated,
    TwoNN,
    estimate_dimension,
    exact,
    nearest_neighbors,
    plot_scales,
)
from fondue_tf.errors import ConfigError, DataError, DataWarning, RunWarning


def sphere(n, dimension, seed=0):
    points = np.random.default_rng(seed).normal(size=(n, dimension + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def noisy_plane(noise):
    """Two factors in thirty columns."""
    rng = np.random.RandomState(0)  # Its draws never change between versions of NumPy.
    values = rng.normal(size=(1500, 2)) @ np.eye(2, 30) + noise * rng.normal(size=(1500, 30))
    return fft.dct(values, norm="ortho")  # A rotation, so that no column dominates.


@pytest.mark.parametrize(
    ("file", "key", "rows", "distinct", "expected"),
    [
        ("mnist.npz", "x_train", slice(10_000), 10_000, (11.870, 11.245, 13.837, 13.354)),
        ("cifar10.npz", "x_train", slice(None), 10_000, (24.230, 22.955, 28.633, 31.905)),
        ("dsprites.npz", "x", slice(None, None, 2), 9_995, (12.223, 11.580, 13.332, 10.893)),
    ],
)
def test_reference_values(real_data, file, key, rows, distinct, expected):
    neighbors = nearest_neighbors(np.load(real_data(file))[key][rows])
    estimators = [MLE(), MLE(correction=2), MLE(average="arithmetic"), TwoNN()]
    found = [estimator.fit(neighbors).dimension_ for estimator in estimators]
    assert found == pytest.approx(expected, rel=1e-4)
    assert (estimators[0].n_samples_, estimators[0].n_duplicates_) == (distinct, 10_000 - distinct)


def test_mle_by_hand():
    # The distances to the two neighbours are (1, 3), (1, 2) and (2, 3).
    line, logs = [[0], [1], [3]], np.log([3, 2, 1.5])
    assert MLE(2).fit(line).dimension_ == pytest.approx(1 / logs.mean())
    assert MLE(2, average="arithmetic").fit(line).dimension_ == pytest.approx((1 / logs).mean())


def test_mle_uses_natural_logarithms():
    # The paper's Appendix H gets 3.3 for this, by logarithms to base 10.
    assert MLE(2).estimate(np.log([[1.0, 2.0]] * 2))[0] == pytest.approx(1 / math.log(2))


@pytest.mark.parametrize("discard_fraction", [0, 0.1])
def test_twonn_is_exact_on_pareto_quantiles(discard_fraction):
    ratios = np.append((1 - np.arange(1, 100) / 100) ** (-1 / 7), 50)
    logs = np.log(np.stack([np.ones(100), ratios], axis=1))
    assert TwoNN(discard_fraction=discard_fraction).estimate(logs)[0] == pytest.approx(7)


@pytest.mark.parametrize("k", [2, 3, 8, 21, 256])
def test_gride_maximises_the_published_density(k):
    n, rng = k // 2, np.random.default_rng(k)
    # In a Poisson process the volumes out to the neighbours are sums of exponentials.
    logs = np.log(rng.exponential(size=(3000, k)).cumsum(axis=1)) / 7
    mu = np.exp(logs[:, -1] - logs[:, n - 1])

    def cost(d):
        shape = (k - n - 1) * np.log(mu**d - 1) - ((k - 1) * d + 1) * np.log(mu)
        return -np.sum(np.log(d) + shape - special.betaln(k - n, n))

    best = optimize.minimize_scalar(cost, bounds=(1, 20), options={"xatol": 1e-8}).x
    curvature = (cost(best + 0.01) - 2 * cost(best) + cost(best - 0.01)) / 0.01**2
    dimension, error = GRIDE(k).estimate(logs)
    assert (dimension, error) == pytest.approx((best, curvature**-0.5), rel=1e-5)
    assert dimension == pytest.approx(7, abs=3 * error)


def test_gride_by_hand():
    # With two neighbours the ratios are Pareto, so d = N / Σ log μ and its error is d / √N.
    fitted, expected = GRIDE(2).fit([[0], [1], [3]]), 3 / np.log([3, 2, 1.5]).sum()
    assert (fitted.dimension_, fitted.standard_error_) == pytest.approx(
        (expected, expected / 3**0.5)
    )


def test_gride_leaves_out_near_copies_and_bears_ties():
    data = sphere(900, 2)
    with_copies = np.vstack([data, data[:15] + 1e-4])
    assert GRIDE(2).fit(with_copies).dimension_ == pytest.approx(
        GRIDE(2).fit(data).dimension_, 0.03
    )
    assert GRIDE(32).fit((data * 30).round()).dimension_ == pytest.approx(2, rel=0.05)


# The checks fit as few as 10 rows, so they get fewer neighbours than the default of 20.
@pytest.mark.parametrize("estimator", [MLE(3), TwoNN(), GRIDE(4)], ids=repr)
def test_scikit_learns_checks(estimator):
    reasons = {"check_fit1d": "an array with one axis is taken as one column"}
    results = check_estimator(estimator, expected_failed_checks=reasons, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_a_data_frames_column_names_are_kept():
    fitted = TwoNN().fit(pd.DataFrame(sphere(50, 2), columns=list("xyz")))
    assert fitted.feature_names_in_.tolist() == ["x", "y", "z"]
    assert not hasattr(fitted.fit(sphere(50, 2)), "feature_names_in_")


def test_agrees_with_scikit_dimension():
    skdim = pytest.importorskip("skdim")
    data = sphere(2000, 6)
    peer = skdim.id.MLE().fit(data, n_neighbors=20).dimension_
    assert MLE().fit(data).dimension_ == pytest.approx(peer, rel=1e-5)
    peer = skdim.id.MLE().fit(data, n_neighbors=10, comb="mean").dimension_
    assert MLE(10, average="arithmetic").fit(data).dimension_ == pytest.approx(peer, rel=1e-5)
    # Its empirical distribution starts at 0, and ours at 1/N.
    peer = intrinsic_dimension(data, estimator=skdim.id.TwoNN())
    assert TwoNN().fit(data).dimension_ == pytest.approx(peer, rel=5e-3)


@pytest.mark.parametrize("estimator", ["calibrated", "mle", "twonn", "gride"])
@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_spheres(estimator, dimension):
    found = intrinsic_dimension(sphere(2000, dimension), estimator=estimator)
    assert found == pytest.approx(dimension, rel=0.07)


@pytest.mark.parametrize("dimension", [2, 8])
def test_standard_error_is_the_spread_over_samples(dimension):
    samples = [nearest_neighbors(sphere(600, dimension, seed)) for seed in range(120)]
    for estimator in (MLE(), MLE(5), MLE(average="arithmetic"), MLE(anchor_fraction=0.2), TwoNN()):
        fits = [clone(estimator).fit(sample) for sample in samples]
        spread = np.std([fit.dimension_ for fit in fits], ddof=1)
        assert 0.7 < np.mean([fit.standard_error_ for fit in fits]) / spread < 1.4, estimator


def test_one_search_serves_every_k():
    data = sphere(500, 3)
    neighbors = nearest_neighbors(data, 20)
    for estimator in (MLE(3), MLE(10), TwoNN()):
        assert estimator.fit(neighbors).dimension_ == clone(estimator).fit(data).dimension_
    with pytest.raises(ConfigError, match="needs 30 neighbours"):
        MLE(30).fit(neighbors)


def test_anchors_are_seeded_and_centre_on_the_full_estimate():
    neighbors = nearest_neighbors(sphere(500, 3))

    def estimate(**arguments):
        return MLE(**arguments).fit(neighbors).dimension_

    assert estimate(anchor_fraction=0.8) == estimate(anchor_fraction=0.8)
    assert estimate(anchor_fraction=0.8) != estimate(anchor_fraction=0.8, seed=1)
    assert estimate(anchor_fraction=0.8, repeats=400) == pytest.approx(estimate(), rel=1e-3)


def test_the_paper_preset_divides_by_k_less_two():
    data = sphere(500, 3)
    expected = MLE(correction=2, anchor_fraction=0.8, repeats=5).fit(data).dimension_
    assert estimate_dimension(data, preset="fondue_paper").dimension == expected


@pytest.mark.parametrize(
    "estimator", [MLE(), MLE(average="arithmetic"), TwoNN(), GRIDE(), Calibrated()]
)
def test_equidistant_points_are_refused_and_never_infinite(estimator):
    with pytest.raises(DataError, match="at one distance"):
        estimator.fit(np.eye(40))


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (MLE(1), "n_neighbors"),
        (GRIDE(1), "n_neighbors"),
        (MLE(2, correction=2), "correction"),
        (MLE(average="mean"), "average"),
        (MLE(anchor_fraction=0), "anchor_fraction"),
        (TwoNN(discard_fraction=1), "discard_fraction"),
        (EstimatorConfig(k=2, correction=2), "correction"),
        (EstimatorConfig(average="mean"), "average"),
        (EstimatorConfig("gride", k=8, repeats=2), "`repeats`: only for the mle"),
        (EstimatorConfig("calibrated", k=8), "`k`: only for the mle and gride"),
        (Calibrated(seed=-1), "seed"),
        ("mel", "Did you mean 'mle'"),
        (3, "estimator must be"),
    ],
)
def test_bad_parameters_are_named(estimator, name):
    with pytest.raises(ConfigError, match=name):
        intrinsic_dimension(sphere(50, 2), estimator=estimator)


def test_a_function_as_estimator():
    assert intrinsic_dimension("digits", estimator=lambda x: x.shape[1]) == 64
    with pytest.raises(DataError, match="returned nan"):
        intrinsic_dimension("digits", estimator=lambda x: math.nan)


def test_the_sample_is_random_and_not_the_first_rows():
    data = np.vstack([sphere(600, 1) @ np.eye(2, 6) + 9, sphere(20_000, 5)])
    result = estimate_dimension(data, max_samples=600)
    assert result.n_samples == 600
    assert result.dimension > 3  # The first 600 rows would give 1.


def test_a_bare_array_is_taken_as_given_with_a_warning():
    data = np.random.default_rng(0).uniform(size=(900, 6))
    plain = estimate_dimension(data)
    data[:, 4] *= 1000
    with pytest.warns(DataWarning, match=r"1 of 6: 4,.*--scale=standard"):
        dominated = estimate_dimension(data)
    assert dominated.dimension < 1.5 < 5 < plain.dimension
    assert (len(dominated.warnings), plain.warnings) == (1, ())
    standardised = intrinsic_dimension(load_data(data, scale="standard"))
    assert standardised == pytest.approx(plain.dimension, rel=0.01)


def test_sprites_have_five_factors():
    sprites = load_data("sprites")
    assert sprites.labels.shape == (10_000, 5)
    assert intrinsic_dimension(sprites, max_samples=3000) == pytest.approx(5, abs=0.5)


def test_a_name_gives_the_estimate_of_its_class():
    data = sphere(400, 3)
    classes = {"calibrated": Calibrated(), "mle": MLE(), "twonn": TwoNN(), "gride": GRIDE()}
    for name, estimator in classes.items():
        result = estimate_dimension(data, estimator=name)
        assert result.dimension == pytest.approx(estimator.fit(data).dimension_)
    named = intrinsic_dimension(data, estimator=EstimatorConfig("gride", k=8))
    assert named == pytest.approx(GRIDE(8).fit(data).dimension_)


# From DADApy 0.3.4: Data(noisy_plane(0.02)).return_id_scaling_gride(range_max=256).
DADAPY = {
    "dimension": [8.828, 6.385, 4.633, 3.498, 2.814, 2.452, 2.256, 2.13],
    "standard_error": [0.2279, 0.1189, 0.06117, 0.03264, 0.01855, 0.01142, 0.007429, 0.004961],
    "distance": [0.1659, 0.1893, 0.2226, 0.2729, 0.3475, 0.4558, 0.6111, 0.8317],
}


@pytest.mark.parametrize(
    "estimator",
    ["calibrated", "mle", MLE(), lambda x: 2.0],
    ids=["default", "name", "object", "own"],
)
def test_the_scales_agree_with_dadapy_and_take_one_search(estimator, monkeypatch):
    searches, search = [], exact.search
    monkeypatch.setattr(exact, "search", lambda *args: searches.append(args) or search(*args))
    scales = estimate_dimension(noisy_plane(0.02), estimator=estimator, scales=True).scales
    assert [scale["n_neighbors"] for scale in scales] == [2, 4, 8, 16, 32, 64, 128, 256]
    for key, expected in DADAPY.items():
        assert [scale[key] for scale in scales] == pytest.approx(expected, rel=0.01)
    assert len(searches) == 1


def test_noise_draws_the_advice_to_search_and_clean_data_does_not():
    noisy = estimate_dimension(noisy_plane(0.05), estimator="mle")
    assert (noisy.dimension > 4, noisy.scales) == (True, None)
    assert all(words in noisy.advice for words in ("no plateau", "`fondue search`"))
    fine = estimate_dimension(noisy_plane(0.003), estimator="twonn", scales=True)
    assert "above its plateau of 2." in fine.advice
    for clean in (noisy_plane(0), sphere(1500, 6), sphere(200, 2)):
        assert estimate_dimension(clean, scales=True).advice is None


def test_the_command_lists_and_plots_the_scales(fondue):
    np.save("t.npy", noisy_plane(0.05)[:300])
    code, out, err = fondue("dimension", "t.npy", "--estimator=gride", "--scales", "--json")
    assert (code, out["estimator"], len(out["scales"])) == (0, "gride", 8)
    assert Path(out["output"]).read_bytes().startswith(b"\x89PNG")
    assert out["device"] == backend.describe_device(gpu=False)
    assert out["device"] in err.splitlines()[0]
    text = fondue("dimension", "t.npy", "--estimator=mle", "--output=s.svg")[1]
    assert f"{out['scales'][-1]['dimension']:.2f} ±" in text
    assert ("no plateau" in text, Path("s.svg").exists()) == (True, True)
    assert fondue("dimension", "t.npy", "--output=t.npy")[0] == 2
    assert "outside that folder" in fondue("dimension", ".", "--scales")[2]


def test_the_plot_shows_the_scales():
    result = estimate_dimension(sphere(100, 2), scales=True)
    points = plot_scales(result).axes[0].lines[0].get_xydata().tolist()
    assert points == [[scale["n_neighbors"], scale["dimension"]] for scale in result.scales]
    with pytest.raises(ConfigError, match="scales=True"):
        plot_scales(estimate_dimension(sphere(100, 2)))


def test_the_command_imports_no_heavy_library_for_a_small_array(python, tmp_path):
    np.save(tmp_path / "t.npy", noisy_plane(0.05))
    heavy = {"keras", "tensorflow", "sklearn", "scipy", "pandas", "matplotlib"}
    program = "import sys; from fondue_tf.cli.main import main; main(['dimension', 't.npy'])"
    out = python("-c", f"{program}; print(sorted({heavy} & set(sys.modules)))").stdout
    assert (out.startswith("Intrinsic dimension"), out.splitlines()[-1]) == (True, "[]")


def test_a_large_estimate_warns_of_a_gpu_that_cannot_be_used(monkeypatch):
    monkeypatch.setattr(exact, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(backend, "unused_gpu_warning", lambda: "This machine has a GPU.")
    with pytest.warns(RunWarning, match="has a GPU"):
        assert estimate_dimension(sphere(1100, 2)).device == backend.describe_device()
    assert estimate_dimension(sphere(100, 2)).warnings == ()


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_a_sparse_matrix_stays_sparse_and_gives_the_dense_estimate(scale, monkeypatch):
    rng = np.random.default_rng(0)
    dense = rng.lognormal(size=(300, 200)) * (rng.uniform(size=(300, 200)) < 0.05)
    dense[:, 0], dense[:, 1] = 0.1, 0
    matrix = sparse.csr_array(dense)
    expected = intrinsic_dimension(load_data(dense, scale=scale))
    data, before = load_data(matrix, scale=scale), matrix.data.copy()
    monkeypatch.setattr(type(data.inputs), "__getitem__", lambda *_: pytest.fail("made dense"))
    assert intrinsic_dimension(data) == pytest.approx(expected)
    np.testing.assert_array_equal(matrix.data, before)


def test_the_depth_of_sequencing_is_not_counted_as_a_dimension():
    anndata, rng = pytest.importorskip("anndata"), np.random.default_rng(0)
    shares = special.softmax(rng.uniform(size=(800, 2)) @ rng.normal(size=(2, 30)), axis=1)
    counts = np.round(shares * rng.uniform(1e5, 3e5, (800, 1)))
    data = load_data(anndata.AnnData(sparse.csr_matrix(counts)))
    assert intrinsic_dimension(data) == pytest.approx(2, abs=0.2)
    assert intrinsic_dimension(load_data(data, scale="none")) > 2.5
