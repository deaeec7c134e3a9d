import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fondue_tf import search_with
from fondue_tf.errors import ConfigError, DataError


def search(gap, data_dimension, **arguments):
    """A search in which each representation spells out its own dimension."""
    probed = []

    def probe(size):
        probed.append(size)
        return np.zeros((2, size)), np.full((2, size), gap(size))

    result = search_with(probe, data_dimension, estimator=lambda x: x[0, 0], **arguments)
    assert [trial.latent_dim for trial in result.trials] == probed
    assert result.models_trained == len(probed)
    return result, probed


def passing_up_to(answer):
    return lambda size: 0 if size <= answer else 1e6


@pytest.mark.parametrize(
    ("trace", "answer"),
    [([4, 8, 16, 12, 10, 9], 8), ([11, 5, 10, 7, 8], 7), ([22, 44, 33, 38, 41, 39, 40], 39)],
)
def test_the_traces_of_table_6(trace, answer):
    result, probed = search(passing_up_to(answer), trace[0] + 0.7)
    assert (probed, result.latent_dim, result.status) == (trace, answer, "ok")


@given(answer=st.integers(0, 300), start=st.floats(0.01, 400), max_dim=st.integers(1, 256))
def test_it_finds_the_largest_size_that_passes(answer, start, max_dim):
    result, probed = search(passing_up_to(answer), start, max_dim=max_dim)
    assert result.latent_dim == (min(answer, max_dim) or None)
    assert result.status == ("at_max_dim" if answer >= max_dim else "ok" if answer else "collapsed")
    assert len(set(probed)) == len(probed) <= 2 * math.log2(max_dim) + 2
    assert 1 <= min(probed) <= max(probed) <= max_dim


@given(passing=st.sets(st.integers(1, 40)), start=st.integers(1, 40))
def test_it_ends_at_a_boundary_even_when_gaps_are_noisy(passing, start):
    result, _ = search(lambda size: 0 if size in passing else 1e6, start)
    found = result.latent_dim or 0
    assert found in passing | {0}
    assert found + 1 not in passing


def test_when_no_size_or_every_size_passes():
    result, probed = search(passing_up_to(0), 5)
    assert (probed, result.latent_dim, result.status) == ([5, 2, 1], None, "collapsed")
    result, probed = search(passing_up_to(math.inf), 300)
    assert (probed, result.latent_dim, result.status) == ([300, 600, 1024], 1024, "at_max_dim")
    assert "max_dim" in result.advice


def test_a_gap_equal_to_the_threshold_passes():
    assert search(lambda size: size, 8, threshold=0.75)[0].latent_dim == 6


def test_a_nan_ends_the_search_as_diverged():
    result, probed = search(lambda size: 0 if size < 8 else math.nan, 4)
    assert (probed, result.latent_dim, result.status) == ([4, 8], None, "diverged")


def test_a_constant_mean_has_dimension_zero():
    rng = np.random.default_rng(0)
    result = search_with(lambda size: (np.zeros((200, size)), rng.normal(size=(200, size))), 2)
    assert result.status == "collapsed"
    assert [trial.mean_dimension for trial in result.trials] == [0, 0]


def test_mistakes_are_named():
    with pytest.raises(DataError, match=r"Both must be \(rows, 3\)"):
        search_with(lambda size: (np.ones((9, 2)), np.ones((9, 2))), 3)
    with pytest.raises(DataError, match="two arrays"):
        search_with(lambda size: None, 3)
    with pytest.raises(ConfigError, match="data_dimension"):
        search_with(print, math.nan)
    with pytest.raises(ConfigError, match="threshold"):
        search_with(print, 3, threshold=-1)


def test_search_with_drops_copies_of_a_row():
    def probe(size, copies=1):
        rng, used = np.random.default_rng(size), np.arange(size) < 3
        mean = (rng.normal(size=(400, size)) * used).repeat(copies, axis=0)
        return mean, mean + rng.normal(size=mean.shape) * np.where(used, 0.01, 1)

    assert search_with(lambda size: probe(size, 30), data_dimension=3).latent_dim == 3
