import keras
import numpy as np
import pytest
from scipy import stats

from fondue_tf import VAE, TrainConfig, evaluate, evaluation, intrinsic_dimension, models, train
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import BoundWarning, ConfigError, DataError

RNG = np.random.default_rng(0)
WEIGHTS, NOISE = RNG.normal(size=(3, 5)) * 0.4, 0.8
MARGINAL = stats.multivariate_normal(np.zeros(5), WEIGHTS.T @ WEIGHTS + NOISE**2 * np.eye(5))
X = MARGINAL.rvs(300, random_state=0).astype("f")


def linear_gaussian(covariance):
    """x = zW + noise, with the true posterior mean but the covariance as it starts."""
    model = VAE(
        5,
        3,
        covariance=covariance,
        encoder=keras.layers.Identity(),
        decoder=keras.layers.Dense(5, use_bias=False),
        likelihood=models.Gaussian(NOISE),
    )
    model.decoder.set_weights([WEIGHTS])
    model.mean_layer.set_weights([np.linalg.solve(MARGINAL.cov, WEIGHTS.T), np.zeros(3)])
    model.covariance.set_weights([0.1 * weight for weight in model.covariance.get_weights()])
    return model


@pytest.mark.parametrize(
    "covariance",
    ["diagonal", "full", models.RandomProjection(1.0), models.RandomProjectionPlusDiagonal(2)],
)
def test_the_log_likelihood_of_a_linear_gaussian_model(covariance):
    model = linear_gaussian(covariance)
    if isinstance(covariance, models.RandomProjectionPlusDiagonal):  # so that U matters
        model.covariance.triangle.bias.assign(np.full(3, 0.7, "f"))
    result = evaluate(model, X, importance_samples=300)
    assert result.log_likelihood == pytest.approx(MARGINAL.logpdf(X).mean(), abs=0.03)
    assert -result.loss < result.log_likelihood - 0.2
    assert result.is_bound


def test_the_published_rp_loss_is_no_bound_and_says_so():
    model = linear_gaussian(models.RandomProjection(1))
    with pytest.warns(BoundWarning):
        result, loose = (evaluate(model, X, proposal=name) for name in ("posterior", "prior"))
    assert (result.is_bound, result.log_likelihood) == (False, None)
    assert loose.log_likelihood == pytest.approx(MARGINAL.logpdf(X).mean(), abs=0.1)
    assert -result.loss > MARGINAL.logpdf(X).mean()  # which no bound could be
    assert "can't be compared" in result.warnings[0]


def test_the_loss_is_the_closed_form_without_beta():
    model = linear_gaussian("diagonal")
    model.beta = 7
    outputs = {name: np.asarray(value, "d") for name, value in model(X).items()}
    squares = np.sum((X - outputs["mean"] @ WEIGHTS) ** 2, 1)
    squares += outputs["variance"] @ np.sum(WEIGHTS**2, axis=1)
    expected = squares.mean() / (2 * NOISE**2) + 5 * np.log(NOISE * np.sqrt(2 * np.pi))
    result = evaluate(model, X, repeats=60, importance_samples=0)
    assert result.reconstruction == pytest.approx(expected, abs=4 * result.loss_sd / 60**0.5)
    assert result.loss == pytest.approx(result.reconstruction + outputs["kl"].mean())
    assert sum(result.latent_kl) == pytest.approx(result.kl, rel=1e-5)


def test_repeats_are_paired_between_models():
    first, second = (
        evaluate(linear_gaussian(name), X, repeats=10, importance_samples=0)
        for name in ("diagonal", "full")
    )
    assert np.std(np.subtract(first.repeat_losses, second.repeat_losses)) < first.loss_sd / 4


def test_a_score_belongs_to_its_row_and_shows_the_odd_one():
    model, rows = linear_gaussian("diagonal"), X.copy()
    rows[17] += 9
    scores = evaluation.score(model, rows).loss
    assert scores.argmax() == 17
    np.testing.assert_allclose(evaluation.score(model, rows[::-1]).loss[::-1], scores, rtol=1e-5)


def test_variable_types():
    half = np.tile([0.01, 1.0], 50)
    columns = [np.full(100, value) for value in (0.01, 0.1, 0.5, 0.95, 1.05, 1.3)]
    found = latent_statistics.variable_types(np.stack([*columns, half], axis=1).astype("f") - 1e-6)
    assert found == {"active": 2, "mixed": 3, "passive": 2}


def test_layer_dimensions_at_chosen_steps(table):
    watcher = evaluation.LayerDimensions(table, [0, 15], layers=["input", "mean"])
    model = VAE(12, 8, hidden_units=12)
    train(model, table, training=TrainConfig(steps=15), callbacks=[watcher])
    found = evaluation.layer_dimensions(model, table)
    assert " ".join(found) == (
        "input encoder/dense_1 encoder/dense_2 mean variance sampled "
        "decoder/dense_1 decoder/dense_2 decoder/output"
    )
    assert found["mean"] == pytest.approx(intrinsic_dimension(model.encode(table), estimator="mle"))
    assert found["input"] == pytest.approx(3, abs=0.3)
    assert found["sampled"] > 6
    assert watcher.history[15] == {name: found[name] for name in ("input", "mean")}
    assert watcher.history[0]["mean"] != found["mean"]
    with pytest.raises(ConfigError, match="no layer 'middle'"):
        evaluation.layer_dimensions(model, table, layers=["middle"])


def test_downstream_f1_on_classes_and_on_forty_attributes():
    model = linear_gaussian("diagonal")
    means, rng = model.encode(X), np.random.default_rng(0)
    attributes = np.where(means @ rng.normal(size=(3, 40)) > 0, 1, -1)
    for labels in (np.array(["a", "b", "c"])[means.argmax(axis=1)], attributes):
        assert evaluation.downstream_f1(model, X, labels) > 0.9
        assert evaluation.downstream_f1(model, X, rng.permutation(labels)) < 0.6
    with pytest.raises(DataError, match="no labels"):
        evaluation.downstream_f1(model, X)
    with pytest.raises(DataError, match="--label=0"):
        evaluation.downstream_f1(model, X, means)
