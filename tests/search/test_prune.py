"""`prune`, by real training on tables whose factors are known."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import FactorAnalysis

from fondue_tf import VAE, ModelConfig, evaluation, find_latent_dim, load_data, load_model, load_run
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.models.prior import Prior
from fondue_tf.search.linear.rotation import varimax
from fondue_tf.search.pruning.choice import choose
from fondue_tf.search.run import median_of

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

SMALL = ModelConfig(hidden_units=16)


def linear(factors, rows=2000, columns=12, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))
    return values + noise * rng.normal(size=(rows, columns))


def test_with_no_flags_it_finds_the_traits_of_a_mixed_table(pruned):
    assert (pruned.status, pruned.method, pruned.latent_dim) == ("ok", "prune", 3)
    assert (pruned.major_dim, pruned.linear_dim, pruned.latent_dim_range) == (3, 3, (3, 3))
    sizes = [row.latent_dim for row in pruned.loss_by_size]
    assert (pruned.decided_by, sizes) == ("network", list(range(16, -1, -1)))
    assert load_run(pruned.run_dir).result == pruned


def test_the_keys_of_other_methods_are_empty(pruned):
    empty = {key for key, value in pruned.to_dict().items() if value in (None, [])}
    of_fondue = {"trials", "max_gap", "informative_dim", "fondue_dim"}
    assert empty == of_fondue | {
        "advice",
        "derived",
        "surface_dim",
        "straight_liners",
        "runs",
        "latent_dim_sd",
        "trained",
        "warnings",
    }


def test_the_columns_are_named_with_their_kinds_loadings_and_shares(pruned):
    columns = {column.name: column for column in pruned.columns}
    kinds = [columns[name].kind for name in ("a0", "a1", "b1", "c1")]
    assert kinds == ["ordered", "real", "real", "category"]
    homes = [{np.abs(columns[f"{t}{n}"].loadings).argmax() for n in range(5)} for t in "abc"]
    assert sorted(homes, key=min) == [{0}, {1}, {2}]
    for name in ("a1", "a2", "b3", "c4"):  # Each was made with a loading of 0.85.
        assert max(columns[name].loadings) == pytest.approx(0.85, abs=0.06)
        assert columns[name].explained == pytest.approx(0.85**2, abs=0.08)
    assert max(columns["noise"].explained, columns["colour"].explained) < 0.05


def test_the_search_keeps_its_model_and_shows_the_label(pruned, people):
    np.testing.assert_array_equal(
        load_model(pruned.run_dir).encode(people), pruned.model.encode(people)
    )
    assert set(load_run(pruned.run_dir).evidence()["scatter_labels"]) == {"left", "right"}
    page = Path(pruned.run_dir, "report.html").read_text("utf-8")
    assert "Use 3, both to model the data and to describe it." in page


@pytest.mark.slow
def test_the_losses_are_those_of_factor_analysis_where_that_is_the_truth():
    values = linear(2)
    result = find_latent_dim(values, model=SMALL, seed=1)
    gains = [
        FactorAnalysis(2).fit(values).score(values)
        - stats.norm(0, values.std(0)).logpdf(values).sum(1).mean()
    ]
    losses = {row.latent_dim: row.loss for row in result.loss_by_size}
    assert result.latent_dim == 2
    assert losses[0] - losses[2] == pytest.approx(gains[0], rel=0.05)
    again = find_latent_dim(values, model=SMALL, seed=2, train=True)
    agreement = np.corrcoef(result.model.encode(values).T, again.model.encode(values).T)[:2, 2:]
    assert np.diag(agreement).min() > 0.95
    assert again.trained.loss < again.fit.loss + 0.3


def survey(rows, factors, each):
    rng = np.random.default_rng(0)
    values = 0.7 * rng.normal(size=(rows, factors)).repeat(each, axis=1)
    return values + np.sqrt(0.51) * rng.normal(size=values.shape)


def test_a_straight_table_gets_its_factor_analysis_with_no_training(fondue):
    values = survey(100, 4, 6)
    np.save("t.npy", values)
    code, out, _ = fondue("search", "t.npy", "--json")
    assert (code, out["decided_by"], out["train_steps"]) == (0, "linear", 0)
    assert (out["latent_dim"], out["major_dim"]) == (4, 4)
    theirs = FactorAnalysis(4, tol=1e-6).fit(stats.zscore(values)).components_.T
    ours = np.array([column["loadings"] for column in out["columns"]])
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=0.05)
    latents = load_model(out["run_dir"]).encode(values)
    np.testing.assert_allclose(stats.zscore(values).T @ latents / 100, ours, atol=0.2)
    printed = fondue("search", "t.npy")[1]
    assert f"{ours[0].max():.2f}" in printed[: printed.index("after varimax")]


def test_the_untrained_model_has_the_likelihood_and_the_p_values_of_the_truth():
    values = survey(6000, 2, 4)
    model = find_latent_dim(values[:2000]).model
    truth = stats.multivariate_normal(cov=np.kron(np.eye(2), 0.49 + 0.51 * np.eye(4)))
    loss = evaluation.evaluate(model, values[2000:]).loss
    assert loss == pytest.approx(truth.entropy(), abs=0.15)
    assert 0.03 < np.mean(evaluation.outliers(model, values[2000:]).p_value < 0.05) < 0.07


@pytest.mark.slow
def test_planned_gaps_leave_the_counts_and_the_loadings_as_they_are():
    values = survey(900, 3, 7)
    rows, columns = np.indices(values.shape)
    holed = np.where((columns % 7 == 0) | (columns % 3 == rows % 3), values, np.nan)
    result = find_latent_dim(pd.DataFrame(holed).add_prefix("q"), model=SMALL)
    assert (result.latent_dim, result.major_dim, result.linear_dim) == (3, 3, 3)
    assert result.train_steps > 0
    largest = np.abs([column.loadings for column in result.columns]).max(axis=1)
    np.testing.assert_allclose(largest, 0.7, atol=0.12)


def test_series_that_trend_together_are_not_called_independent():
    walks = np.random.default_rng(0).normal(0.8, 1, (200, 8)).cumsum(axis=0)
    table = pd.DataFrame(100 + walks).add_prefix("level")
    result = find_latent_dim(table, model=SMALL, time="rows")
    assert (result.status, result.latent_dim, result.decided_by) == ("ok", 1, "changes")
    assert "steady trend" in " ".join(result.notes)
    assert abs(np.corrcoef(result.model.encode(table)[:, 0], np.arange(200))[0, 1]) > 0.9


@pytest.mark.slow
def test_a_category_does_not_hide_the_factors_of_a_small_survey():
    table = pd.DataFrame(survey(100, 4, 6)).add_prefix("q").assign(town=list("abcd") * 25)
    result = find_latent_dim(table.sample(frac=1, random_state=0), model=SMALL, groups="none")
    assert (result.status, result.latent_dim, result.model.latent_dim) == ("ok", 4, 4)


def test_a_loss_that_falls_steeply_up_to_the_answer_has_no_minor_latent():
    steep = np.array([569, 367, 276, 156, 111, 92, 93])[:, None].repeat(50, axis=1)
    gentle = np.array([569, 367, 276, 156, 111, 97, 92, 93])[:, None].repeat(50, axis=1)
    assert (choose(steep).major, choose(gentle).major, choose(gentle).answer) == (5, 4, 6)


def test_independent_columns_of_any_shape_have_no_structure(fondue):
    rng = np.random.default_rng(0)
    two_peaks = rng.normal(size=(2000, 4)) + 8 * rng.integers(2, size=(2000, 4))
    np.save(
        "t.npy", np.hstack([rng.uniform(size=(2000, 4)), rng.lognormal(size=(2000, 4)), two_peaks])
    )
    code, out, _ = fondue("search", "t.npy", "--hidden_units=16", "--json")
    assert (code, out["status"], out["latent_dim"], out["major_dim"]) == (3, "no_structure", 0, 0)
    assert not Path(out["run_dir"], "model.keras").exists()
    assert "the columns look independent" in fondue("search", "t.npy", "--hidden_units=16")[1]


@pytest.mark.parametrize(
    ("status", "arguments"), [("at_max_dim", {"max_dim": 2}), ("undertrained", {"max_steps": 80})]
)
def test_a_doubt_is_named(status, arguments):
    result = find_latent_dim(np.tanh(linear(4, noise=0.1) / 2), model=SMALL, **arguments)
    assert (result.status, result.model) == (status, None)
    assert f"--{next(iter(arguments))}" in result.advice


@pytest.mark.slow
def test_a_covariate_is_not_counted_and_an_unseen_batch_is_refused(people):
    batch = np.arange(len(people)) % 3
    frame = people.filter(regex="[ab][234]").dropna()
    frame = (frame + np.random.default_rng(0).normal(0, 2, (3, 6))[batch[frame.index]]).assign(
        lab=batch[frame.index]
    )
    result = find_latent_dim(load_data(frame, covariates=["lab"]), model=SMALL)
    assert (result.status, result.latent_dim) == ("ok", 2)
    latents = result.model.encode(frame)
    assert np.ptp([latents[frame["lab"] == n].mean(axis=0) for n in range(3)], axis=0).max() < 0.25
    with pytest.raises(DataError, match="covariate 'lab' has values unseen in training: '9'"):
        result.model.encode(frame.assign(lab=9))


def test_seeds_count_no_structure_as_0(pruned):
    nothing = {"status": "no_structure", "latent_dim": 0, "advice": "None.", "major_dim": 0}
    none = dataclasses.replace(pruned, **nothing, latent_dim_range=(0, 1))
    mostly, seldom = median_of([none, none, pruned]), median_of([none, pruned, pruned])
    assert (mostly.status, mostly.latent_dim, mostly.advice) == ("no_structure", 0, "None.")
    assert (seldom.status, seldom.latent_dim, seldom.latent_dim_range) == ("ok", 3, (0, 3))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": lambda size: VAE(12, size, covariance="full")}, ConfigError, "is diagonal"),
        ({"model": ModelConfig(likelihood="columns", noise_scale=1)}, ConfigError, "Drop one"),
        ({"model": ModelConfig(likelihood="poisson")}, DataError, "whole numbers"),
        ({"data": linear(2, rows=12)}, DataError, "at least 20"),
    ],
)
def test_mistakes_leave_no_folder(tmp_path, arguments, error, message):
    with pytest.raises(error, match=message):
        find_latent_dim(**{"data": linear(2), **arguments}, method="prune", run_dir=tmp_path / "a")
    assert not list(tmp_path.iterdir())


@given(st.integers(0, 10**6))
def test_the_choices_are_in_order(seed):
    rng = np.random.default_rng(seed)
    losses = rng.normal(-0.2, 0.3, (8, 1)).cumsum(axis=0) + rng.normal(size=(8, 60))
    choice = choose(losses)
    assert choice.low <= choice.answer <= choice.high <= losses.mean(axis=1).argmin()
    assert choice.major <= choice.answer
    differences = losses[0] - losses[losses.mean(axis=1).argmin()]
    assert choice.curve[-1].standard_error == pytest.approx(stats.sem(differences))


def test_the_fitted_prior_is_a_density_and_finds_clusters():
    rng = np.random.default_rng(0)
    points = 0.2 * rng.normal(size=(3000, 2)) + rng.choice([-1, 1], (3000, 2))
    mixture = Prior.fit(points, 3000, rng)
    parts = zip(mixture.weights, mixture.means, map(np.array, mixture.scales), strict=True)
    density = sum(w * stats.multivariate_normal(m, s @ s.T).pdf(points) for w, m, s in parts)
    np.testing.assert_allclose(mixture.log_prob(points), np.log(density), atol=1e-6)
    entropy = 2 * (stats.norm(0, 0.2).entropy() + np.log(2))
    assert -mixture.log_prob(points).mean() == pytest.approx(entropy, abs=0.06)
    assert np.abs(mixture.sample(4000, rng)).std() == pytest.approx(0.2, abs=0.02)


def test_varimax_undoes_a_rotation_of_simple_loadings():
    simple = np.eye(3).repeat(4, axis=0) * np.linspace(0.5, 0.9, 12)[:, None]
    mixed = simple @ stats.ortho_group.rvs(3, random_state=0)
    turned = np.abs(mixed @ varimax(mixed))
    np.testing.assert_allclose(np.sort(turned, axis=1), np.sort(simple, axis=1), atol=1e-4)


@pytest.mark.slow
def test_the_five_traits_of_a_real_survey_each_share_a_latent(real_data):
    result = find_latent_dim(real_data("tables/bfi.csv"))
    homes = np.abs([column.loadings for column in result.columns]).argmax(axis=1).reshape(5, 5)
    assert (result.status, result.major_dim) == ("ok", 5)
    assert sorted(stats.mode(homes, axis=1).mode) == [0, 1, 2, 3, 4]
    assert stats.mode(homes, axis=1).count.min() >= 4
