"""The study's generated tables, and the peers that count their factors."""

import numpy as np
import pandas as pd
import pytest

from experiments.studies import peers
from experiments.studies.tables import KINDS


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_table_follows_its_seed(kind):
    table = kind.make(0)
    assert table.equals(kind.make(0))
    assert not table.equals(kind.make(1))
    assert table.nunique().min() > 1


def test_half_of_the_kinds_are_kept_for_confirming():
    roles = [kind.role for kind in KINDS.values()]
    assert abs(roles.count("tuning") - roles.count("confirming")) <= 1


@pytest.mark.parametrize("peer", peers.PEERS.values(), ids=peers.PEERS)
@pytest.mark.parametrize(("rows", "columns"), [(400, 12), (45, 70)])
def test_a_peer_counts_clear_linear_factors(peer, rows, columns):
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(rows, 2)), columns // 2)
    assert peer(pd.DataFrame(values + rng.normal(0, 0.5, values.shape))) == 2


@pytest.mark.parametrize("peer", [peers.parallel_analysis, peers.factor_analysis])
def test_a_peer_finds_nothing_in_noise(peer):
    assert peer(KINDS["noise_normal"].make(0)) == 0


def test_text_and_missing_values_become_standard_columns():
    table = pd.DataFrame({"size": [1, None, 3], "colour": ["a", "b", "b"], "constant": 7})
    expected = np.array([[-1, 0, 1], np.array([-2, 1, 1]) / np.sqrt(3)]).T
    np.testing.assert_allclose(peers.prepare(table), expected)
