"""Cosine distances, and matrices of distances."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from fondue_tf import intrinsic_dimension, load_data
from fondue_tf.dimension import TwoNN, estimate_dimension, nearest_neighbors
from fondue_tf.dimension.distance_tables import load_distances
from fondue_tf.errors import ConfigError, DataError, DataWarning


def cube(n, dimension):
    return np.random.default_rng(0).uniform(size=(n, dimension)) @ np.eye(dimension, 2 * dimension)


DISTANCES = cdist(cube(40, 3), cube(40, 3))


def embeddings(n=600):
    """Directions on a sphere of 4 dimensions, whose lengths are a fifth."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 5)) @ np.linalg.qr(rng.normal(size=(20, 5)))[0].T


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, np.float32, lambda x: x * 1e300])
@pytest.mark.parametrize("n", [300, 1200])
def test_cosine_neighbours_are_scipys(kind, n):
    data = embeddings(n)
    cosines = cdist(data, data, "cosine")
    np.fill_diagonal(cosines, np.inf)
    found = nearest_neighbors(kind(data), 5, metric="cosine")
    np.testing.assert_allclose(found.distances**2 / 2, np.sort(cosines)[:, :5], rtol=1e-4)


def test_a_cosine_counts_neither_lengths_nor_longer_copies():
    data = embeddings()
    assert intrinsic_dimension(data) == pytest.approx(5, abs=0.3)
    result = estimate_dimension(np.vstack([data, 3 * data[:50]]), metric="cosine")
    assert result.dimension == pytest.approx(4, abs=0.2)
    assert (result.n_duplicates, result.metric) == (50, "cosine")
    longest = intrinsic_dimension(data, metric="cosine", estimator=lambda x: (x**2).sum(1).max())
    assert longest == pytest.approx(1)


def test_a_cosine_is_of_a_tables_own_values():
    data = embeddings() + 2
    frame = pd.DataFrame(data).add_prefix("e")
    expected = intrinsic_dimension(data, metric="cosine")
    assert intrinsic_dimension(frame, metric="cosine") == pytest.approx(expected, rel=1e-4)
    assert intrinsic_dimension(load_data(frame, scale="standard"), metric="cosine") < expected - 0.5


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_row_of_zeros_has_no_cosine(kind):
    data = embeddings(50)
    data[[3, 49]] = 0
    with pytest.raises(DataError, match=r"no direction.* 2 of them"):
        intrinsic_dimension(kind(data), metric="cosine")


@pytest.mark.parametrize("estimator", ["calibrated", "mle", "gride", TwoNN()], ids=str)
@pytest.mark.parametrize("max_samples", [300, 10_000])
def test_a_matrix_of_distances_gives_the_estimate_of_its_points(estimator, max_samples):
    data = cube(500, 6)
    data[100:130] = data[0]
    options = {"estimator": estimator, "max_samples": max_samples}
    expected = estimate_dimension(data, **options)
    found = estimate_dimension(cdist(data, data), metric="precomputed", **options)
    assert found.dimension == pytest.approx(expected.dimension, rel=1e-4)
    assert (found.n_duplicates, found.warnings) == (expected.n_duplicates, ())


def test_a_rounded_table_of_distances_with_names(fondue):
    data = cube(150, 3)
    names = [f"site_{number}" for number in range(150)]
    pd.DataFrame(cdist(data, data).round(4), names, names).to_csv("d.csv")
    code, out, _ = fondue("dimension", "d.csv", "--metric=precomputed", "--local", "--json")
    assert (code, out["estimator"], out["metric"]) == (0, "calibrated", "precomputed")
    assert out["dimension"] == pytest.approx(3, abs=0.2)
    assert pd.read_csv(out["output"]).iloc[:, 0].tolist() == names


@pytest.mark.parametrize("names", [None, [f"s{number}" for number in range(40)]])
@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"header": False},
        {"index": False},
        {"header": False, "index": False},
        {"index_label": False},
    ],
)
def test_every_layout_of_a_table_of_distances(tmp_path, names, separator, layout):
    frame = pd.DataFrame(DISTANCES, names, names)
    frame.to_csv(tmp_path / "d.txt", sep=separator, **layout)
    np.testing.assert_allclose(load_distances(tmp_path / "d.txt").inputs, DISTANCES)
    np.testing.assert_array_equal(load_distances(frame).inputs, DISTANCES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
@pytest.mark.parametrize("above", ["", "\n\n", "Distances; in km, by road\n\n"])
def test_distances_as_a_spreadsheet_saves_them(tmp_path, encoding, separator, decimal, above):
    names = [f"Zürich; {number}" for number in range(40)]
    body = pd.DataFrame(DISTANCES, names, names).to_csv(sep=separator, decimal=decimal)
    (tmp_path / "d.csv").write_text(f"{above}{body}{separator * 40}\n", encoding, newline="\r\n")
    data = load_distances(tmp_path / "d.csv")
    np.testing.assert_allclose(data.inputs, DISTANCES)
    assert data.ids.tolist() == names


def test_a_first_row_with_gaps_is_not_dropped_as_a_title(tmp_path):
    holed = DISTANCES.copy()
    holed[0, 5:] = holed[5:, 0] = np.nan
    pd.DataFrame(holed).to_csv(tmp_path / "d.csv", header=False, index=False)
    with pytest.raises(DataError, match="empty cells"):
        load_distances(tmp_path / "d.csv")


def test_commas_that_may_mark_thousands_are_refused(tmp_path):
    pd.DataFrame(2000 * DISTANCES).to_csv(
        tmp_path / "d.tsv", sep="\t", float_format="{:,.0f}".format
    )
    with pytest.raises(DataError, match="plain numbers"):
        load_distances(tmp_path / "d.tsv")


@pytest.mark.parametrize("text", ["", "a,b\n0,x\ny,0\n", "0,1,2\n,0,1\n,,0\n", "0\n1,0\n2,1,0\n"])
def test_a_broken_table_of_distances_is_refused(tmp_path, text):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(DataError, match=r"d\.csv"):
        load_distances(tmp_path / "d.csv")


@pytest.mark.filterwarnings("ignore:If the matrix holds squared")
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev"])
def test_other_distances_get_the_plain_mle(metric):
    matrix = cdist(cube(400, 3), cube(400, 3), metric)
    with pytest.warns(DataWarning) as warned:
        result = estimate_dimension(matrix, metric="precomputed")
    assert "plain MLE" in str(warned[-1].message)
    assert (result.estimator, result.dimension) == ("mle", pytest.approx(3, abs=0.35))
    with pytest.raises(DataError, match="only for Euclidean"):
        intrinsic_dimension(matrix, metric="precomputed", estimator="calibrated")


@pytest.mark.parametrize("metric", ["cosine", "correlation", "sqeuclidean"])
@pytest.mark.parametrize("columns", [4, 60])
def test_squared_distances_are_refused_and_their_roots_are_right(metric, columns):
    data = np.random.default_rng(0).normal(size=(300, columns))
    matrix = np.maximum(cdist(data, data, metric), 0)
    with pytest.raises(DataError, match="square root"):
        intrinsic_dimension(matrix, metric="precomputed")
    truth = columns - {"sqeuclidean": 0, "cosine": 1, "correlation": 2}[metric]
    assert intrinsic_dimension(matrix**0.5, metric="precomputed") == pytest.approx(truth, rel=0.25)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (cube(40, 3), "square matrix"),
        (pdist(cube(40, 3)), "squareform"),
        (np.exp(-DISTANCES), "similarities"),
        (-DISTANCES, "never negative"),
        (np.triu(DISTANCES), "symmetric"),
        (np.where(DISTANCES > 1, np.inf, DISTANCES), "infinity"),
        (sparse.csr_array(DISTANCES), "dense matrix"),
        (np.zeros((40, 40)), "constant"),
        (1 - np.eye(40), "at one distance"),
        (DISTANCES[:10, :10], "Too few"),
    ],
)
def test_what_is_no_matrix_of_distances_is_refused(matrix, words):
    with pytest.raises(DataError, match=words):
        intrinsic_dimension(matrix, metric="precomputed")


def test_bad_options_are_named():
    with pytest.raises(ConfigError, match="Did you mean 'cosine'"):
        intrinsic_dimension(DISTANCES, metric="cosin")
    with pytest.raises(ConfigError, match="our neighbour search"):
        intrinsic_dimension(DISTANCES, metric="precomputed", estimator=len)
    with pytest.raises(ConfigError, match="standardised"):
        intrinsic_dimension(load_data(DISTANCES, scale="standard"), metric="precomputed")
