"""The methods that compare dimensions, and each status, on data whose factors are known."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

import fondue_tf
from fondue_tf import (
    ModelConfig,
    TrainConfig,
    diagnose,
    load_model,
    load_run,
)
from fondue_tf.errors import DataError, FondueWarning
from fondue_tf.prose import sentences
from fondue_tf.records import Fit, Trial
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import TrainingSettings
from fondue_tf.search.fondue.lengthening import until_settled
from fondue_tf.search.fondue.verdict import Outcome
from fondue_tf.search.run import median_of

find_latent_dim = functools.partial(fondue_tf.find_latent_dim, method="single")
SMALL = ModelConfig(hidden_units=64)
SHORT = TrainConfig(steps=800, learning_rate=3e-3)


@pytest.fixture(scope="module")
def plain(table, tmp_path_factory):
    return find_latent_dim(table, run_dir=tmp_path_factory.mktemp("plain"))


def test_with_no_other_settings_one_model_finds_the_factors(plain):
    assert (plain.status, plain.method, plain.stopped) == ("ok", "single", "settled")
    assert (plain.latent_dim, plain.informative_dim, plain.compresses) == (3, 3, True)
    assert (plain.models_trained, plain.warnings) == (1, ())


def test_lengthening_never_starts_over(plain):
    steps = [check.train_steps for check in plain.checks]
    assert steps[:2] == [1000, 2000]
    assert plain.train_steps == steps[-1]
    [curve] = load_run(plain.run_dir).curves().values()
    assert (np.diff(curve[:, 0]) > 0).all()
    assert curve[-1, 0] == steps[-1]


def test_single_widens_a_model_that_the_answer_fills():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(900, 12)) @ rng.normal(size=(12, 60))

    def estimator(x):  # It calls the data 4-dimensional, so the first model has just 12 latents.
        return 4.0 if x.shape[1] == 60 else float(np.sum(x.std(axis=0) > 0.5))

    result = find_latent_dim(data, model=SMALL, estimator=estimator, training=SHORT)
    assert (result.status, result.models_trained, result.fit.latent_dim) == ("ok", 2, 24)
    assert result.latent_dim in (12, 13)


def test_variable_types_counts_the_active_latents(table):
    model = ModelConfig(hidden_units=64, noise_scale=0.2)
    result = find_latent_dim(table, method="variable_types", model=model, training=SHORT)
    assert (result.status, result.latent_dim, result.warnings) == ("ok", 3, ())


def test_variable_types_gives_no_answer_that_leaves_out_most_of_the_latents_in_use():
    result = find_latent_dim(load_wine().data, method="variable_types", model=SMALL, training=SHORT)
    assert (result.status, result.latent_dim < result.informative_dim) == ("inconclusive", True)
    assert "--keep_mixed" in result.advice
    assert "noise" not in " ".join(sentences.explanation(result))


def test_latents_in_use_but_none_active_is_inconclusive_until_the_mixed_count(table):
    noisy = {"model": ModelConfig(hidden_units=64, noise_scale=1.2), "training": SHORT}
    strict = find_latent_dim(table, method="variable_types", **noisy)
    assert (strict.status, strict.latent_dim) == ("inconclusive", None)
    mixed = find_latent_dim(table, method="variable_types", keep_mixed=True, **noisy)
    assert (mixed.status, mixed.latent_dim) == ("ok", mixed.fit.variable_types["mixed"])


def test_the_grid_finds_the_elbow(table):
    result = find_latent_dim(table, method="grid", sizes=[6, 1, 3], model=SMALL, training=SHORT)
    one, three, _ = (trial.loss for trial in result.trials)
    assert (result.status, result.latent_dim, result.models_trained) == ("ok", 3, 3)
    assert three < one - 2


@pytest.mark.slow
@pytest.mark.parametrize("covariance", ["full", "rp_diagonal"])
def test_other_covariances_give_the_same_answer(table, covariance):
    model = ModelConfig(hidden_units=64, covariance=covariance)
    result = find_latent_dim(table, model=model, training=SHORT)
    assert (result.status, result.latent_dim, result.informative_dim) == ("ok", 3, 3)


@pytest.mark.parametrize(
    ("status", "arguments", "advice"),
    [
        ("undertrained", {"training": TrainConfig(steps=150, learning_rate=1e-4)}, "Leave out"),
        ("undertrained", {"max_steps": 20}, "--max_steps=80"),
        ("collapsed", {"model": ModelConfig(hidden_units=64, beta=1000)}, "Lower --beta"),
        ("at_max_dim", {"max_dim": 2, "training": SHORT}, "Raise --max_dim"),
        ("diverged", {"training": TrainConfig(learning_rate=1e4)}, "--learning_rate"),
    ],
)
def test_each_doubt_is_named_with_what_to_try(table, tmp_path, status, arguments, advice):
    result = find_latent_dim(table, **{"model": SMALL, **arguments}, train=True, run_dir=tmp_path)
    assert result.status == status
    assert advice in result.advice
    assert not (tmp_path / "model.keras").exists()
    assert f'id="status">{status}<' in (tmp_path / "report.html").read_text("utf-8")


def test_independent_columns_are_said_not_to_compress():
    data = np.random.default_rng(0).normal(size=(2000, 4))
    with pytest.warns(FondueWarning, match="doesn't compress"):
        result = find_latent_dim(data, model=SMALL, training=SHORT)
    assert (result.compresses, result.informative_dim) == (False, 4)


def test_seeds_then_training(table, tmp_path):
    result = find_latent_dim(
        table, model=SMALL, training=SHORT, seeds=2, train=True, run_dir=tmp_path
    )
    assert [(run.seed, run.latent_dim) for run in result.runs] == [(0, 3), (1, 3)]
    assert result.runs[0].trials[0].gap != result.runs[1].trials[0].gap
    assert (result.latent_dim, result.latent_dim_sd, result.train_steps) == (3, 0, 1600)
    assert load_model(tmp_path).encode(table).shape == (900, 3)
    assert load_run(tmp_path).result == result


def test_any_limit_on_the_steps_will_do(table):
    result = find_latent_dim(table, model=SMALL, max_steps=3000)
    assert [check.train_steps for check in result.checks] == [1000, 3000]


def test_the_median_is_one_run_and_one_doubt_speaks_for_all(plain):
    two = [dataclasses.replace(plain, latent_dim=n, seed=n, model=n, notes=(n,)) for n in (3, 5)]
    assert [getattr(median_of(two), key) for key in ("latent_dim", "model", "seed")] == [5] * 3
    runs = [dataclasses.replace(plain, latent_dim=size, seed=size) for size in (3, 4, 5, 9)]
    assert (median_of(runs).latent_dim, median_of(runs).status) == (5, "ok")
    runs[3] = dataclasses.replace(runs[3], status="at_max_dim", advice="More.")
    assert (median_of(runs).status, median_of(runs).advice) == ("at_max_dim", "With seed 9: More.")


@pytest.mark.parametrize(
    ("answers", "held_out", "expected"),
    [
        ([5, 9, 9, 20], [1, 2, 3, 4], (9, 4000, "settled")),
        ([5, 9, 14, 20], [1, 2, 3, 4], (20, 8000, "max_steps")),
        ([5, 9, 14, 20], [1, 2, 1, 0], (9, 4000, "overfitting")),
    ],
)
def test_when_lengthening_stops(answers, held_out, expected):
    def run(steps):
        stage = (steps // 1000).bit_length() - 1
        fit = Fit(30, steps, 1.0, 5, gain=10, halfway_gain=9, held_out_gain=held_out[stage])
        return Outcome(answers[stage], (Trial(1, 1, 1, 0, True, 0),), fit=fit)

    found, checks, stopped = until_settled(run, TrainingSettings(max_steps=8000), Progress())
    assert (found.answer, checks[-1].train_steps, stopped) == expected


def posteriors(used, width, rows=1500):
    """Those of the best linear VAE, whose latents in use are shuffled among the idle ones."""
    rng = np.random.default_rng(0)
    variance = rng.permutation(np.where(np.arange(width) < used, 0.01, 1.0))
    mean = rng.normal(size=(rows, width)) * np.sqrt(1 - variance)
    return mean, np.broadcast_to(np.log(variance), mean.shape)


@pytest.mark.parametrize(
    ("used", "width", "expected"),
    [(4, 12, ("ok", 4, 4)), (5, 5, ("at_max_dim", 5, 5)), (0, 5, ("collapsed", None, 0))],
)
def test_diagnose(used, width, expected):
    result = diagnose(*posteriors(used, width), threshold=0.1)
    assert (result.status, result.latent_dim, result.informative_dim) == expected


def test_diagnose_from_a_file(fondue):
    mean, log_variance = posteriors(3, 8)
    np.savez("z.npz", mean=mean, log_variance=log_variance)
    code, out, _ = fondue("diagnose", "z.npz", "--json")
    assert (code, out["latent_dim"], out["models_trained"]) == (0, 3, 0)
    np.savez("z.npz", mu=mean)
    code, _, err = fondue("diagnose", "z.npz")
    assert (code, "`mean` and `log_variance`" in err) == (2, True)
    assert not Path("runs").exists()


def test_diagnose_names_the_usual_mistakes():
    mean, log_variance = posteriors(3, 8)
    with pytest.warns(FondueWarning, match="If these are variances"):
        diagnose(mean, np.exp(log_variance))
    with pytest.raises(DataError, match="Both must be"):
        diagnose(mean, log_variance[:, :3])
    with pytest.raises(DataError, match="NaN"):
        diagnose(mean * np.nan, log_variance)
