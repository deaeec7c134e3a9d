"""The linear model that counts a table's factors, against closed forms and known tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import FactorAnalysis

from experiments.studies import peers
from experiments.studies.benchmark_tables import CELLS, Cell
from experiments.studies.structured import KINDS
from fondue_tf import load_data
from fondue_tf.datasets.column_schemas import fit_columns
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.preprocessing.factors import Factors, fit_factors
from fondue_tf.search.linear import scales, ties
from fondue_tf.search.linear.count import count_factors
from fondue_tf.search.linear.factor_model import FactorModel, Sample, leading_axes
from fondue_tf.search.linear.reading import standard_scores
from fondue_tf.search.linear.residuals import leftover
from fondue_tf.search.linear.verdict import judge

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def items(rng, rows, factors, each, loading=0.7):
    own = np.sqrt(1 - loading**2) * rng.normal(size=(rows, factors * each))
    return loading * rng.normal(size=(rows, factors)).repeat(each, axis=1) + own


def in_booklets(values):
    """Give each row one of three booklets, so that many pairs of columns never meet."""
    rows, columns = np.indices(values.shape)
    return np.where((columns % 7 == 0) | (columns % 3 == rows % 3), values, np.nan)


def fitted(values, size):
    sample = Sample(standard_scores(values))
    return sample, sample.fit(size, sample.independent())


def verdict_on(table, **options):
    splitter = Splitter.of(load_data(table), 0, **options)
    return judge(splitter, fit_columns(splitter.split()[0]))


def test_the_fit_is_scikit_learns(rng):
    sample, (model, _) = fitted(items(rng, 400, 3, 4), 3)
    theirs = FactorAnalysis(3, tol=1e-8, svd_method="lapack").fit(sample.values)
    np.testing.assert_allclose(model.covariance, theirs.get_covariance(), atol=0.01)
    assert model.losses(sample.values).mean() == pytest.approx(-theirs.score(sample.values), 1e-4)
    assert model.misfit(sample.pairwise) == pytest.approx(model.losses(sample.values).mean())


def test_a_row_with_gaps_has_the_density_and_the_moments_of_a_normal(rng):
    model = FactorModel(rng.normal(size=(7, 2)) / 2, rng.uniform(0.2, 0.6, 7))
    values = np.where(rng.random((40, 7)) < 0.25, np.nan, rng.normal(size=(40, 7)))
    whole, expected = model.covariance, np.zeros((7, 7))
    for row, loss in zip(values, model.losses(values), strict=True):
        seen = ~np.isnan(row)
        normal = stats.multivariate_normal(cov=whole[np.ix_(seen, seen)])
        assert loss == pytest.approx(-normal.logpdf(row[seen]))
        slopes = whole[:, seen] @ np.linalg.inv(normal.cov)
        expected += np.outer(slopes @ row[seen], slopes @ row[seen]) + whole - slopes @ whole[seen]
    np.testing.assert_allclose(Sample(values).expected_covariance(model), expected / 40, atol=2e-3)


@pytest.mark.parametrize("cuts", [(0.0, 0.0), (1.0, 1.0), (-1.0, 0.5)])
def test_two_yes_no_answers_keep_only_the_linear_part_of_their_correlation(cuts):
    shares = stats.norm.cdf(cuts)
    deviations = np.sqrt(shares * (1 - shares))
    both = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).cdf(cuts)
    phi = (both - shares.prod()) / deviations.prod()
    values = standard_scores(1.0 * (np.linspace(0, 1, 20_000)[:, None] > shares))
    found = phi - ties.curvature(values, np.array([[1, phi], [phi, 1]]))[0, 1]
    assert found == pytest.approx(0.6 * np.prod(stats.norm.pdf(cuts) / deviations), abs=2e-3)


@pytest.mark.parametrize("spoil", ["not", "gaps", "uneven rows"])
def test_the_surprise_of_noise_follows_tracy_and_widom(rng, spoil):
    surprises = []
    for _ in range(60):
        values = rng.normal(size=(300, 20)) * rng.choice([0.5, 1.5], (300, 1)) ** (spoil[0] == "u")
        values += rng.normal(size=(300, 1))
        values[rng.random(values.shape) < 0.2 * (spoil == "gaps")] = np.nan
        surprises.append(leftover(*fitted(values, 1)).surprise)
    assert np.mean(surprises) == pytest.approx(-1.21, abs=0.6)
    assert np.std(surprises) == pytest.approx(1.27, abs=0.4)


def test_scales_are_found_with_their_signs_and_correlations():
    homes = np.repeat([0, 1, 2], [3, 5, 4])
    slopes = np.linspace(0.4, 0.8, 12) * np.resize([1, 1, -1], 12)
    between = np.array([[1, 0.6, 0.2], [0.6, 1, -0.3], [0.2, -0.3, 1]])[np.ix_(homes, homes)]
    covariance = np.outer(slopes, slopes) * between + np.diag(1 - slopes**2)
    found = scales.from_axes(covariance, leading_axes(covariance, 1 - slopes**2, 3)[1])
    np.testing.assert_array_equal(found.homes[:, None] == found.homes, homes[:, None] == homes)
    np.testing.assert_allclose(found.model.covariance, covariance, atol=0.02)


def test_on_a_part_of_the_benchmark_it_is_not_behind_parallel_analysis():
    cells = [cell for cell in CELLS if cell.rows < 600][::3]
    tables = [cell.make(draw=0) for cell in cells]
    counts = np.array([count_factors(standard_scores(t.to_numpy()))[:3] for t in tables])
    truth = np.array([cell.factors for cell in cells])
    assert len(CELLS) == 396
    assert np.sum(counts[:, 0] == truth) >= np.sum([*map(peers.common_factors, tables)] == truth)
    assert np.mean((counts[:, 1] <= truth) & (truth <= counts[:, 2])) > 0.8
    assert np.mean(counts[:, 2] - counts[:, 1]) < 2


@pytest.mark.parametrize(
    "cell", [Cell(4, 6, 0.0, 100), Cell(4, 3, 0.4, 1000), Cell(6, 6, 0.8, 5000)], ids=str
)
@pytest.mark.parametrize("form", ["normal", "ratings"])
def test_few_rows_short_scales_and_alike_factors_are_counted(cell, form):
    verdict = verdict_on(cell.make(0, form))
    assert (verdict.count.size, verdict.why_not_enough) == (cell.factors, "")


def test_a_survey_with_more_items_than_people(rng):
    assert verdict_on(items(rng, 27, 2, 20, 0.8).round()).count.size == 2


def test_items_of_unequal_difficulty_make_no_factor(rng):
    answers = items(rng, 5000, 1, 20, 0.8) > np.linspace(-1.5, 1.5, 20)
    verdict = verdict_on(1.0 * answers)
    assert (verdict.count.size, verdict.why_not_enough) == (1, "")


def test_planned_gaps_change_neither_the_count_nor_the_filler(rng):
    values = in_booklets(items(rng, 1500, 3, 7))
    model = verdict_on(pd.DataFrame(values).add_prefix("q")).count.fitted.model
    filler = fit_factors(values, 24, np.zeros(21))
    for loadings in (model.loadings, filler.loadings):
        assert loadings.shape == (21, 3)
        assert np.linalg.norm(loadings, axis=1).mean() == pytest.approx(0.7, abs=0.03)


def test_drawn_cells_keep_the_covariance(rng):
    truth = FactorModel(rng.normal(size=(6, 2)) / 2, rng.uniform(0.2, 0.6, 6))
    values = rng.multivariate_normal(np.zeros(6), truth.covariance, 40_000)
    drawn = Factors(*truth).fill(np.where(rng.random(values.shape) < 0.5, np.nan, values), rng)
    np.testing.assert_allclose(np.cov(drawn.T), truth.covariance, atol=0.03)


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("yes_no", ""),
        ("falling", ""),
        ("wild_cells", ""),
        ("bent_sheet", "bends"),
        ("few_rows_curved", "bends"),
        ("one_hot", "categories"),
        ("machines", "groups"),
        ("noise_skewed", "no factor"),
    ],
)
def test_the_network_gets_only_the_tables_that_need_it(kind, why):
    verdict = verdict_on(KINDS[kind].make(0))
    assert why in verdict.why_not_enough
    assert bool(why) == bool(verdict.why_not_enough)
    assert why == "bends" or verdict.count.size == KINDS[kind].factors


@pytest.mark.parametrize(
    ("factors", "rows"), [(3, 300), (6, 500), (6, 8000), (10, 1000), (10, 3000), (20, 3000)]
)
def test_curves_that_saturate_at_both_ends_are_bends(factors, rows):
    rng = np.random.default_rng(factors)
    inner = rng.normal(size=(factors, 8 * factors)) / np.sqrt(factors)
    outer = rng.normal(size=(8 * factors, 60)) / np.sqrt(3 * factors)
    values = np.tanh(rng.normal(size=(rows, factors)) @ inner) @ outer
    verdict = verdict_on(values + rng.normal(0, 0.3, values.shape))
    assert verdict.count.size == factors or "bends" in verdict.why_not_enough


def test_a_circle_beside_a_factor_is_not_overlooked(rng):
    angles = rng.uniform(0, 2 * np.pi, 1000)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1) + 0.2 * rng.normal(size=(1000, 2))
    assert "bends" in verdict_on(np.hstack([circle, items(rng, 1000, 1, 6)])).why_not_enough


@pytest.mark.parametrize("shape", ["circle", "sphere", "roll"])
def test_a_surface_that_no_product_predicts_is_a_bend_too(rng, shape):
    points = rng.normal(size=(1500, 2 if shape == "circle" else 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points = make_swiss_roll(1500, random_state=0)[0] if shape == "roll" else points
    values = stats.zscore(points @ rng.normal(size=(points.shape[1], 12)))
    assert "bends" in verdict_on(values + 0.05 * rng.normal(size=values.shape)).why_not_enough


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("factors", [0, 2])
def test_a_series_is_counted_by_its_changes(rng, factors, is_shuffled):
    shared = rng.normal(size=(1000, factors)) @ rng.normal(size=(factors, 12))
    table = pd.DataFrame((shared + 0.3 * rng.normal(size=(1000, 12))).cumsum(axis=0))
    table = table.add_prefix("x").assign(day=np.arange(1000))
    table = table.sample(frac=1, random_state=0) if is_shuffled else table
    verdict = verdict_on(table, time="day")
    assert (verdict.count.size, verdict.trending) == (factors, 0)


def test_a_slow_factor_is_found_under_each_rows_noise(rng):
    slow = np.sin(np.arange(2000) / 60)[:, None]
    assert verdict_on(slow + rng.normal(size=(2000, 8)), time="rows").count.size == 1
