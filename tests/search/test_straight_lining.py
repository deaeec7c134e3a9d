"""People who give one answer to nearly everything add no factor, and honest people are kept."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import find_latent_dim, linear_count, load_data
from fondue_tf.search.linear.straight_lining import straight_liners

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

FACTORS = 3


def survey(rng, rows=600, levels=5, loading=0.7, shift=0.0, reverse=True):
    """Three traits of six items each. Every third item is reversed."""
    signs = np.where(reverse & (np.arange(6 * FACTORS) % 3 == 0), -1, 1)
    traits = loading * signs * rng.normal(size=(rows, FACTORS)).repeat(6, axis=1)
    values = traits + np.sqrt(1 - loading**2) * rng.normal(size=traits.shape) + shift
    return np.digitize(values, np.linspace(-1.3, 1.3, levels - 1)) + 1.0


def with_straight_liners(rng, answers, count, slips=0.1):
    levels = int(answers.max())
    shape = count, answers.shape[1]
    slipped = (rng.random(shape) < slips) * rng.choice([-1, 1], shape)
    careless = np.clip(rng.integers(1, levels + 1, (count, 1)) + slipped, 1, levels)
    return np.vstack([answers, careless])


@pytest.mark.parametrize("seed", range(3))
def test_perfect_ones_add_no_factor_though_they_are_copies_of_each_other(seed):
    rng = np.random.default_rng(seed)
    answers = with_straight_liners(rng, survey(rng), 60, slips=0)
    assert linear_count(load_data(pd.DataFrame(answers).add_prefix("q")))[0] == FACTORS


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(("levels", "count"), [(5, 60), (7, 30), (4, 90)])
def test_they_add_no_factor(levels, count, gaps):
    rng = np.random.default_rng(levels)
    answers = with_straight_liners(rng, survey(rng, levels=levels), count)
    answers[rng.random(answers.shape) < gaps] = np.nan
    found = straight_liners(answers, rng)
    assert found[-count:].mean() > 0.8
    assert found[:-count].mean() < 0.01
    assert linear_count(load_data(pd.DataFrame(answers).add_prefix("q")))[0] == FACTORS


@pytest.mark.parametrize(
    "honest",
    [{}, {"shift": -1.8, "reverse": False}, {"loading": 0.97, "reverse": False}, {"levels": 3}],
    ids=["usual", "rare symptoms", "items that agree", "three steps"],
)
@pytest.mark.parametrize("seed", range(3))
def test_honest_people_are_kept(honest, seed):
    rng = np.random.default_rng(seed)
    assert not straight_liners(survey(rng, rows=2000, **honest), rng).any()


def test_a_class_that_has_no_symptom_at_all_is_kept():
    rng = np.random.default_rng(0)
    answers = survey(rng)
    answers[:60] = 1
    assert not straight_liners(answers, rng).any()


def test_the_search_lists_their_positions_and_keeps_no_id(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(with_straight_liners(rng, survey(rng), 60)).add_prefix("q")
    table.loc[3, "q0"] = np.nan  # This row is dropped, which must not move the positions.
    table.insert(0, "id", [f"person{row}" for row in range(len(table))])
    result = find_latent_dim(load_data(table, missing="drop"), run_dir=tmp_path)
    assert (result.status, result.latent_dim, result.major_dim) == ("ok", FACTORS, FACTORS)
    assert len(set(result.straight_liners) ^ set(range(600, 660))) <= 3
    assert max(result.straight_liners) == 659
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "one answer to nearly every question" in page
    assert "person6" not in page + (tmp_path / "result.json").read_text("utf-8")
