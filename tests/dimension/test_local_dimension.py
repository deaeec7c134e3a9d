"""Each row's own dimension, and parts of different dimensions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fondue_tf import intrinsic_dimension
from fondue_tf.dimension import estimate_dimension, exact, plot_local
from fondue_tf.errors import ConfigError, DataWarning


def cubes(dimensions, n=500):
    """Separate cubes, in shuffled rows, and the dimension of each row's."""
    rng = np.random.default_rng(0)
    parts = [rng.uniform(size=(n, d)) @ np.eye(d, 16) + 5 * i for i, d in enumerate(dimensions)]
    order = rng.permutation(n * len(dimensions))
    return np.vstack(parts)[order], np.repeat(dimensions, n)[order]


@pytest.mark.parametrize("dimensions", [(1, 2), (2, 10), (1, 3, 8)])
def test_each_row_gets_the_dimension_of_its_part(dimensions, monkeypatch):
    searches, search = [], exact.search
    monkeypatch.setattr(exact, "search", lambda *args: searches.append(args) or search(*args))
    data, truth = cubes(dimensions)
    result = estimate_dimension(data, local=True)
    assert len(searches) == 1
    assert [part["dimension"] for part in result.parts] == pytest.approx(dimensions, rel=0.1)
    assert np.mean(np.array(dimensions)[result.local_parts] == truth) > 0.97
    assert np.median(np.abs(result.local / truth - 1)) < 0.1


def test_parts_are_named_without_being_asked_for_and_the_estimate_is_their_mean():
    data, _ = cubes((2, 8))
    result = estimate_dimension(data)
    assert "parts of different dimensions" in result.advice
    assert ("--local" in result.advice, result.local) == (True, None)
    assert (result.dimension, result.standard_error) == pytest.approx((5, 3), rel=0.1)
    assert intrinsic_dimension(data) == pytest.approx(result.dimension, rel=1e-4)


@pytest.mark.parametrize("dimension", [1, 2, 6, 14])
def test_clusters_of_one_dimension_are_one_part_whatever_their_density(dimension):
    data, _ = cubes((dimension,) * 3, 300)
    data[data[:, -1] > 7] *= 30
    assert len(estimate_dimension(data).parts) == 1


def test_another_estimator_sets_the_level():
    data, _ = cubes((12,))
    result = estimate_dimension(data, estimator="twonn", local=True)
    assert np.median(result.local) == pytest.approx(result.dimension)
    with pytest.raises(ConfigError, match="our neighbour search"):
        estimate_dimension(data, estimator=len, local=True)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_copy_has_the_dimension_of_its_original(kind):
    data, _ = cubes((2, 6), 200)
    twins = data[50:80] * (1 + 1e-12)
    result = estimate_dimension(kind(np.vstack([data[:50], twins, data, twins])), local=True)
    assert result.n_duplicates == 110
    np.testing.assert_array_equal(result.local[:80], result.local[80:160])
    np.testing.assert_array_equal(result.local[-30:], result.local[50:80])
    assert result.local[80:-30] == pytest.approx(estimate_dimension(data, local=True).local, 0.05)


def test_every_row_is_used_unless_fewer_are_asked_for():
    line = np.random.default_rng(0).uniform(size=(10_050, 1))
    assert np.isfinite(estimate_dimension(line, local=True).local).all()
    with pytest.warns(DataWarning, match="Only the 300 rows"):
        result = estimate_dimension(line, local=True, max_samples=300)
    assert np.isfinite(result.local).sum() == np.sum(result.local_parts == 0) == 300


def test_the_plot_shows_each_part():
    result = estimate_dimension(cubes((2, 6))[0], local=True, scales=True)
    histogram, by_row, scales = plot_local(result).axes
    assert histogram.get_title() == "2 parts of different dimensions"
    assert sum(bar.get_height() for bar in histogram.patches) == 1000
    assert by_row.lines[1].get_ydata().tolist() == result.local[result.local_parts == 1].tolist()
    assert "scale" in scales.get_title()
    with pytest.raises(ConfigError, match="local=True"):
        plot_local(estimate_dimension(cubes((2,))[0]))


def test_the_command_writes_the_rows_and_the_plot(fondue):
    data, truth = cubes((2, 6), 300)
    np.save("t.npy", data)
    code, out, _ = fondue("dimension", "t.npy", "--local", "--json")
    rows = pd.read_csv(out["output"])
    assert (code, list(rows), len(out["parts"])) == (0, ["row", "dimension", "part"], 2)
    assert np.mean((rows.dimension > 4) == (truth == 6)) > 0.99
    assert Path(out["plot"]).read_bytes().startswith(b"\x89PNG")
    assert "d-plot.png" in fondue("dimension", "t.npy", "--local", "--output=d.npy")[1]
    assert np.load("d.npy") == pytest.approx(rows.dimension.to_numpy())
    assert "is the input" in fondue("dimension", "t.npy", "--local", "--output=t.npy")[2]
    assert ".parquet" in fondue("dimension", "t.npy", "--local", "--output=p.png")[2]
