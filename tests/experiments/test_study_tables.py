"""The study's generated tables, and the peers that count their factors."""

import numpy as np
import pandas as pd
import pytest

from experiments.studies import goals, peers
from experiments.studies.benchmark_tables import Cell
from experiments.studies.checks import Grid, NewGroups
from experiments.studies.counting import REAL
from experiments.studies.structured import GROUPED, KINDS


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


@pytest.mark.parametrize(
    "peer", [peers.parallel_analysis, peers.common_factors, peers.factor_analysis]
)
def test_a_peer_finds_nothing_in_noise(peer):
    assert peer(KINDS["noise_normal"].make(0)) == 0


def test_the_benchmarks_tables_have_the_published_design():
    cell = Cell(factors=2, items=6, correlation=0.4, rows=5000)
    covariance = cell.make(0).cov().to_numpy()
    slopes = np.sqrt(np.diag(covariance) - 1)
    between = covariance / np.outer(slopes, slopes)
    assert 0.2 < slopes.min() < slopes.max() < 1.05
    assert np.median(between[:6, 6:]) == pytest.approx(0.4, abs=0.07)
    ratings = cell.make(0, "ratings")
    assert set(ratings.stack().dropna()) == {1, 2, 3, 4, 5}
    assert ratings.isna().to_numpy().mean() == pytest.approx(0.1, abs=0.01)
    assert peers.common_factors(ratings) == 2


def test_text_and_missing_values_become_standard_columns():
    table = pd.DataFrame({"size": [1, None, 3], "colour": ["a", "b", "b"], "constant": 7})
    expected = np.array([[-1, 0, 1], np.array([-2, 1, 1]) / np.sqrt(3)]).T
    np.testing.assert_allclose(peers.prepare(table), expected)


def test_half_of_the_designed_tables_are_kept_for_confirming():
    roles = [real.role for real in REAL.values() if real.factors]
    assert roles.count("tuning") == roles.count("confirming")


@pytest.mark.parametrize("name", GROUPED)
def test_a_kind_has_the_groups_that_new_ones_are_set_beside(name):
    _, column, count = GROUPED[name]
    assert KINDS[name].make(0)[column].nunique() == count


def test_a_survey_gets_the_means_of_its_scales():
    items = pd.DataFrame({"A1": [1, 2], "A2": [3, None], "B1": [5, 6]})
    changed = REAL["bfi_with_means"].change(items)
    assert changed[["A_mean", "B_mean"]].to_numpy().tolist() == [[2, 5], [2, 6]]


def test_the_goals_are_judged_from_the_runs():
    def run(size, major=None, status="ok", seconds=1):
        curve = [{"latent_dim": 0, "loss": 30}, {"latent_dim": size, "loss": 21}]
        found = {"latent_dim": size, "major_dim": major, "latent_dim_range": [size - 1, size]}
        return found | {"status": status, "seconds": seconds, "loss_by_size": curve}

    pruned = {
        "six_factors": [run(6), run(9), run(20, status="at_max_dim")],
        "hundred_factors": [run(100, seconds=4)],
        "bfi": [run(7, 5)],
        "bfi_three_times": [run(7, 5)],
        "bfi_with_means": [run(8, 5)],
        "dass": [run(9, 4), run(9, 4), run(9, 3)],
    }
    checks = [
        (Grid("bfi", "", 7), {"losses": [22, 21, None]}),
        (NewGroups("machines", 2), {"flagged": [0.02, 0.08]}),
    ]
    rows = goals.measure(pruned, {"bfi": [6], "dass": [3]}, checks)
    found = {row["measure"]: (row["found"], row["met"]) for row in rows}
    expected = {
        "Generated: exact": ("2 of 4", False),
        "Generated: far off, and not withheld": ("1", False),
        "Generated, confirming: exact": ("1 of 1", True),
        "Answers on bfi_three_times": ("7", True),
        "Answers on bfi_with_means": ("8", False),
        "Real: designed number from major_dim to the top of the range": ("1 of 2", False),
        "Real: major_dim exact": ("1 of 2", False),
        "Gain that wider models add, bfi": ("10.0%", False),
        "p_value under 0.05 in new machines": ("5.0%", True),
        "Time of 100 factors over 6": ("4.0", True),
    }
    assert {name: found[name] for name in expected} == expected
