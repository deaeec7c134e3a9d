"""The oblique rotation, and the number of factors by which to describe a table."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf.search.linear.major import major_dim
from fondue_tf.search.linear.rotation import promax, varimax


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def test_varimax_is_the_best_of_all_angles_after_kaisers_normalisation(rng):
    loadings = rng.normal(size=(12, 2))
    unit = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    best = max(np.square(unit @ turn(a)).var(axis=0).sum() for a in np.linspace(0, 1.6, 5000))
    assert np.square(unit @ varimax(loadings)).var(axis=0).sum() == pytest.approx(best, 1e-5)


@pytest.mark.parametrize("angle", [0.0, 0.1, 0.3])
def test_promax_has_its_closed_form_for_two_clusters(angle):
    """Varimax leaves these as they are, and the fit to their fourth powers is exact."""
    near, far = np.cos(angle), np.sin(angle)
    loadings = 0.8 * np.repeat([[near, far], [far, near]], 3, axis=0)
    leak = (far / near) ** 4
    transform = np.linalg.solve([[near, far], [far, near]], [[1, leak], [leak, 1]])
    covariance = np.linalg.inv(transform.T @ transform)
    pattern, correlations = promax(loadings)
    assert correlations[0, 1] == pytest.approx(covariance[0, 1] / covariance[0, 0], abs=1e-6)
    assert pattern[0, 1] / pattern[0, 0] == pytest.approx(leak, abs=1e-6)


def test_promax_recovers_correlated_traits_in_their_order(rng):
    pattern = np.eye(3)[np.arange(18) % 3] * rng.uniform(0.5, 0.8, (18, 1)) * [1, -1, 1]
    correlations = np.array([[1, 0.4, -0.2], [0.4, 1, 0.1], [-0.2, 0.1, 1]])
    loadings = pattern @ np.linalg.cholesky(correlations)
    found = promax(loadings)
    np.testing.assert_allclose(found.pattern, pattern, atol=0.02)
    np.testing.assert_allclose(found.correlations, correlations, atol=0.02)
    common = found.pattern @ found.correlations @ found.pattern.T
    np.testing.assert_allclose(common, loadings @ loadings.T, atol=1e-9)


def test_promax_of_one_factor_or_an_empty_one(rng):
    for loadings in (rng.normal(size=(5, 1)), rng.normal(size=(5, 2)) * [1, 0]):
        np.testing.assert_allclose(promax(loadings).pattern, loadings, atol=1e-9)
        np.testing.assert_allclose(promax(loadings).correlations, np.eye(len(loadings.T)))


@pytest.mark.parametrize(("traits", "items"), [(1, 12), (2, 12), (5, 8), (6, 3)])
def test_wording_and_a_style_of_answering_are_not_major(rng, traits, items):
    width = traits * items
    scores = 0.9 * rng.normal(size=(3000, traits)) + 0.45 * rng.normal(size=(3000, 1))
    values = 0.65 * np.repeat(scores, items, axis=1) * rng.choice([-1, 1], width)
    values += 0.7 * rng.normal(size=values.shape) + 0.15 * rng.normal(size=(3000, 1))
    for first in (0, width - 2):
        values[:, first : first + 2] += 0.35 * rng.normal(size=(3000, 1))
    assert major_dim(values, traits + 3) == traits


@pytest.mark.parametrize(("factors", "columns"), [(2, 8), (5, 12), (30, 120), (8, 1000)])
@pytest.mark.parametrize("bend", [lambda x: x, np.tanh, lambda x: np.sin(1.5 * x)])
def test_equal_factors_are_all_major(rng, factors, columns, bend):
    values = bend(
        rng.normal(size=(500, factors)) @ rng.normal(size=(factors, columns)) / factors**0.5
    )
    values = values / values.std(axis=0) + 0.3 * rng.normal(size=values.shape)
    assert major_dim(values, factors) == factors


def test_tiny_factors_are_not_major_however_clean(rng):
    scores = rng.normal(size=(300, 8)) * [1, 0.8, 0.6, 0.05, 0.04, 0.03, 0.02, 0.01]
    values = scores @ rng.normal(size=(8, 100)) + 1e-3 * rng.normal(size=(300, 100))
    assert [major_dim(values, answer) for answer in (0, 1, 2, 8)] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "answer", "designed"),
    [("bfi", 8, 5), ("big5", 12, 5), ("ocir", 7, 6), ("nir_ternary", 14, 3)],
)
def test_real_tables(real_data, name, answer, designed):
    table = pd.read_csv(real_data(f"tables/{name}.csv"))
    assert major_dim(table.fillna(table.mean()).to_numpy(), answer) == designed
