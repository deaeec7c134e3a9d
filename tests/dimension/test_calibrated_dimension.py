"""The calibrated estimator, against manifolds whose dimension is known."""

import numpy as np
import pytest
from keras import ops
from scipy import sparse
from scipy.stats import special_ortho_group

from experiments.dimension import table
from fondue_tf import EstimatorConfig, intrinsic_dimension
from fondue_tf.dimension import (
    MLE,
    Calibrated,
    Neighbors,
    calibration,
    estimate_dimension,
    nearest_neighbors,
)
from fondue_tf.dimension.signature import NAMES, SHAPES
from fondue_tf.errors import ConfigError


def cube(n, dimension, columns=None, seed=0):
    points = np.random.default_rng(seed).uniform(size=(n, dimension))
    return points @ np.eye(dimension, columns or 2 * dimension)


def noise(shape, deviation):
    return np.random.default_rng(1).normal(scale=deviation, size=shape)


def test_a_part_of_the_table_is_made_again():
    stored = np.load(calibration.TABLE).astype(float)
    numbers = range(0, len(stored), 601)
    made = np.array([table.row(number) for number in numbers])
    close = np.isclose(made, stored[numbers], rtol=2e-3, atol=2e-3).all(axis=1)
    # On a grid, rounding decides which of the tied points are neighbours.
    has_ties = made[:, 1 + NAMES.index("ties")] > 0.05
    assert (close | has_ties).all()
    assert has_ties.mean() < 0.2
    assert np.isfinite(stored).all()


def test_the_table_and_the_estimator_see_the_same_signature(monkeypatch):
    seen = []
    monkeypatch.setattr(calibration, "look_up", lambda found: seen.append(found) or (99.0, 1.0))
    points = cube(SHAPES, 4)  # So few that both look at every neighbourhood.
    monkeypatch.setattr(table, "reference", lambda _: (points, 4))
    Calibrated().fit(points)
    assert seen[0] == pytest.approx(table.row(0)[1:], rel=1e-6)


@pytest.mark.parametrize("dimension", [1, 2, 5, 20, 70])
def test_a_flat_space_reads_its_dimension_where_the_mle_reads_low(dimension):
    result = estimate_dimension(cube(2500, dimension))
    assert result.dimension == pytest.approx(dimension, rel=0.1)
    assert abs(result.dimension - dimension) <= 2 * result.standard_error
    assert result.mle == pytest.approx(MLE().fit(cube(2500, dimension)).dimension_)
    assert dimension < 5 or result.mle < 0.92 * dimension
    assert (result.estimator, result.scale_rows, len(result.parts)) == ("calibrated", 2500, 1)


def test_the_error_covers_the_truth_on_references_that_are_not_in_the_table():
    stored = len(np.load(calibration.TABLE))
    rows = [table.row(number) for number in range(stored, stored + 80)]
    truths = np.array([row[0] for row in rows])
    found, errors = np.transpose([calibration.look_up(row[1:]) for row in rows])
    assert np.mean(np.abs(found - truths) <= 2 * errors) >= 0.9
    assert np.median(np.abs(found / truths - 1)) < 0.06
    assert np.median(errors / found) < 0.2


@pytest.mark.filterwarnings("ignore:A few columns dominate")
def test_noise_is_not_counted_and_a_coarser_scale_looks_past_more():
    plane = cube(1500, 2, 30)
    result = estimate_dimension(plane + noise(plane.shape, 0.003))
    assert result.mle > 2.5
    assert result.dimension == pytest.approx(2, abs=0.15)

    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 4000)
    circle = np.stack([np.cos(angle), np.sin(angle)], axis=1) @ np.eye(2, 12)
    result = estimate_dimension(circle + noise(circle.shape, 0.01))
    assert result.mle > 4
    assert result.dimension == pytest.approx(1, abs=0.15)
    assert result.scale_rows < 4000


def test_a_coarser_scale_does_not_flatten_clean_data():
    rng = np.random.default_rng(0)
    ribbon = cube(3000, 2, 3) @ np.diag([1, 100, 1]) @ special_ortho_group.rvs(3, random_state=0)
    assert Calibrated().fit(ribbon).dimension_ == pytest.approx(2, abs=0.15)
    centres = 100 * cube(30, 2, 8)[rng.integers(30, size=3000)]
    blobs = centres + rng.normal(size=(3000, 5)) @ np.eye(5, 8)
    assert Calibrated().fit(blobs).dimension_ == pytest.approx(5, rel=0.1)


def test_answers_of_yes_or_no_are_dimensions():
    answers = np.random.default_rng(0).integers(2, size=(2000, 30)) @ np.eye(30, 60)
    assert intrinsic_dimension(answers) == pytest.approx(30, rel=0.15)


def test_the_estimate_is_never_above_the_columns():
    for seed in range(5):
        assert 7 < Calibrated().fit(noise((300, 8), 1) + cube(300, 8, 8, seed)).dimension_ <= 8
    nearly_tied = Calibrated().fit(np.eye(200) + noise((200, 200), 1e-4))
    assert (nearly_tied.dimension_, nearly_tied.standard_error_) == (200, 100)


@pytest.mark.parametrize("n", [21, 22, 60])
def test_few_rows_give_a_wide_error(n):
    result = estimate_dimension(cube(n, 10))
    assert abs(result.dimension - 10) <= 2 * result.standard_error
    assert result.standard_error > 1


def test_the_estimate_does_not_depend_on_units_axes_or_container():
    data = cube(600, 6)
    expected = Calibrated().fit(data).dimension_
    turned = data @ special_ortho_group.rvs(12, random_state=0)
    for same in (turned, data * 1e200, data * 1e-200, data + 1e5, sparse.csr_array(data)):
        assert Calibrated().fit(same).dimension_ == pytest.approx(expected, rel=1e-3)
    copied = np.vstack([data, data[:200]])
    assert Calibrated().fit(copied).dimension_ == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_engines_agree(metric):
    data = cube(1200, 7).astype(np.float32)
    by_numpy, by_xla = (
        estimate_dimension(data, estimator=EstimatorConfig(engine=e), metric=metric, local=True)
        for e in ("numpy", "xla")
    )
    assert (by_xla.estimator, by_xla.engine, by_numpy.engine) == ("calibrated", "xla", "numpy")
    assert by_xla.dimension == pytest.approx(by_numpy.dimension, rel=1e-3)
    assert by_xla.local == pytest.approx(by_numpy.local, rel=1e-3)
    of_tensor = nearest_neighbors(ops.convert_to_tensor(data), 64, engine="xla", metric=metric)
    assert Calibrated().fit(of_tensor).dimension_ == pytest.approx(by_numpy.dimension, rel=1e-3)


def test_what_the_calibration_cannot_settle_draws_advice():
    rng = np.random.default_rng(0)
    assert "may be far higher" in estimate_dimension(rng.normal(size=(500, 1000))).advice
    survey = rng.normal(size=(1500, 5)) @ rng.normal(size=(5, 30)) + noise((1500, 30), 2)
    assert "`fondue search`" in estimate_dimension(survey).advice
    assert "error is wide" in estimate_dimension("digits").advice
    assert estimate_dimension(cube(1500, 8)).advice is None


def test_neighbours_made_by_hand_are_refused_by_name():
    found = nearest_neighbors(cube(100, 2))
    bare = Neighbors(found.distances, found.indices, found.rows, 4, 0)
    assert MLE().fit(bare).dimension_ == MLE().fit(found).dimension_
    with pytest.raises(ConfigError, match="nearest_neighbors"):
        Calibrated().fit(bare)


@pytest.mark.parametrize(
    ("flag", "estimator"),
    [
        ("--estimator=mle", MLE()),
        ("--average=inverse", MLE()),
        ("--k=10", MLE(10)),
        ("--correction=2", MLE(correction=2)),
        ("--anchor_fraction=0.5", MLE(anchor_fraction=0.5)),
        ("--repeats=2", MLE(repeats=2)),
        ("--preset=rp_paper", MLE()),
        ("--engine=numpy", Calibrated()),
        ("--seed=3", Calibrated(seed=3)),
    ],
)
def test_the_flags_of_the_mle_and_the_presets_ask_for_it(fondue, flag, estimator):
    np.save("t.npy", cube(300, 9))
    out = fondue("dimension", "t.npy", flag, "--json")[1]
    assert out["estimator"] == type(estimator).__name__.lower()
    assert out["dimension"] == pytest.approx(estimator.fit(cube(300, 9)).dimension_)
    assert (out["mle"] is None) == (out["estimator"] == "mle")
