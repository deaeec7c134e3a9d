"""What a user of Keras expects: callbacks, optimizers, subclasses, precision and export."""

import importlib.util

import keras
import numpy as np
import pytest

from fondue_tf import (
    VAE,
    ModelConfig,
    TrainConfig,
    backend,
    find_latent_dim,
    load_data,
    load_model,
    models,
    train,
)
from fondue_tf.datasets import load_for
from fondue_tf.errors import ConfigError

FIXED = ModelConfig(3, likelihood="gaussian", hidden_units=16)


def steps(count):
    return TrainConfig(steps=count)


def test_a_model_built_directly_keeps_its_likelihood_and_widths(people):
    data = load_data(people[["a3", "b3", "colour"]])
    model = train(VAE(data.input_shape, 2, hidden_units=4), data, training=steps(2)).model
    assert (data.input_shape, type(model.likelihood)) == ((5,), models.Gaussian)
    assert model.posterior(np.zeros((7, 5), "float32")).mean().shape == (7, 2)
    assert set(model.sample(50)[:, 2]) <= {0, 1, 2}


def test_a_tables_model_is_a_keras_model_too(pruned, people):
    model = load_model(pruned.run_dir)
    inputs = model.preprocessing.apply(load_for(model.preprocessing, people.dropna()).inputs)
    model.compile(keras.optimizers.Adam(1e-4), jit_compile=False)
    assert np.isfinite(model.fit(inputs[:64], verbose=0).history["loss"]).all()
    assert model.posterior(inputs).mean().shape == (len(inputs), 3)


class Laplace(models.Likelihood):
    def __init__(self):
        self.scale = 0.5

    def negative_log_density(self, inputs, outputs):
        return keras.ops.abs(inputs - outputs) / self.scale

    def mean(self, outputs):
        return outputs


@pytest.mark.slow
def test_a_users_likelihood_works_and_their_function_gets_each_seed(table):
    seeds = []

    def make(size, seed):
        seeds.append(seed)
        return VAE(12, size, likelihood=Laplace(), hidden_units=32, seed=seed)

    training = TrainConfig(steps=800, learning_rate=3e-3)
    result = find_latent_dim(table, method="single", model=make, training=training, seeds=2)
    assert (result.status, result.method, result.latent_dim) == ("ok", "single", 3)
    assert result.runs[0].fit.loss != result.runs[1].fit.loss
    assert len(set(seeds)) > 2


def test_a_subclass_keeps_its_own_train_step(table):
    class Counting(VAE):
        def train_step(self, *arguments):
            calls.append(1)
            return super().train_step(*arguments)

    calls = []
    result = train(Counting(12, 2, hidden_units=4), table, training=steps(7))
    assert (bool(calls), result.train_steps) == (True, 7)


def test_a_resumed_training_tells_callbacks_its_epoch(table, tmp_path):
    train(FIXED, table, training=steps(26), run_dir=tmp_path)
    history = keras.callbacks.History()
    train(FIXED, table, training=steps(52), run_dir=tmp_path, callbacks=[history])
    assert history.epoch == [2, 3]


def ramp(epochs):
    class Ramp(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            self.model.beta = min(epoch / epochs, 1)

    return Ramp()


def test_a_callback_that_sets_beta_acts_at_once_and_leaves_no_trace(table):
    def last_epoch(**options):
        history = keras.callbacks.History()
        result = train(FIXED, table, training=steps(390), callbacks=[*options.values(), history])
        return result, {name: np.array(values) for name, values in history.history.items()}

    warmed, logs = last_epoch(ramp=ramp(10))
    betas = (logs["loss"] - logs["reconstruction"]) / logs["kl"]
    np.testing.assert_allclose(betas, np.minimum(np.arange(30) / 10, 1), atol=1e-3)
    plain, logs = last_epoch()
    np.testing.assert_allclose(logs["loss"], logs["reconstruction"] + logs["kl"], rtol=1e-5)
    assert warmed.loss == pytest.approx(plain.loss, rel=0.1)


def test_warm_up_raises_beta_step_by_step_and_no_earlier_weights_are_kept(table):
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.append(dict(logs)))
    training = TrainConfig(steps=39, warm_up=26)
    assert train(FIXED, table, training=training, callbacks=[watch]).model.beta == 1
    betas = [(logs["loss"] - logs["reconstruction"]) / logs["kl"] for logs in seen]
    np.testing.assert_allclose(betas, [7 / 26, 20 / 26, 1], atol=0.04)
    fast = TrainConfig(warm_up=1500, max_steps=1700, learning_rate=0.02)
    assert train(FIXED, table, training=fast).best_step >= 1500
    with pytest.raises(ConfigError, match="must end before"):
        train(FIXED, table, training=TrainConfig(steps=9, warm_up=9))


def test_any_number_that_a_callback_changes_takes_effect(table):
    def widen(epoch, logs):
        model.likelihood.scale = 100.0 if epoch else 0.5

    model, history = VAE(12, 3, hidden_units=16), keras.callbacks.History()
    change = keras.callbacks.LambdaCallback(on_epoch_begin=widen)
    train(model, table, training=steps(26), callbacks=[change, history])
    flat = 12 * np.log(100 * np.sqrt(2 * np.pi))
    assert history.history["reconstruction"][1] == pytest.approx(flat, rel=1e-3)


def test_a_compiled_model_keeps_its_optimizer_with_its_schedule_and_clipping(table):
    rates = keras.optimizers.schedules.PiecewiseConstantDecay([2], [1.0, 0.0])
    model, optimizer = VAE(12, 2, hidden_units=4), keras.optimizers.SGD(rates, clipvalue=1e-3)
    model.compile(optimizer, jit_compile=False)
    before = model.mean_layer.kernel.numpy()
    assert train(model, table, training=steps(9)).train_steps == 9
    assert (model.optimizer is optimizer, int(optimizer.iterations.numpy())) == (True, 9)
    assert np.abs(model.mean_layer.kernel.numpy() - before).max() == pytest.approx(3e-3, rel=1e-3)
    with pytest.raises(ConfigError, match="optimizer of its own"):
        train(model, table, training=TrainConfig(learning_rate=0.1))


def test_the_compiled_loop_is_keras_adam_with_the_users_settings(table):
    class ByKeras(VAE):
        def train_step(self, *arguments):
            return super().train_step(*arguments)

    def trained(kind):
        model, adam = kind(12, 3, hidden_units=16), keras.optimizers.Adam(0.01, beta_1=0.5)
        model.compile(adam)
        train(model, table, training=steps(20))
        assert model.optimizer is adam
        return model.mean_layer.kernel.numpy()

    np.testing.assert_allclose(trained(VAE), trained(ByKeras), atol=2e-3)


def test_a_decoder_that_ends_in_a_sigmoid_is_named_and_its_model_is_kept(tmp_path):
    decoder = keras.Sequential([keras.layers.Dense(64, "sigmoid")])
    model = VAE((8, 8), 2, hidden_units=8, decoder=decoder)
    result = train(model, "digits", training=steps(300), run_dir=tmp_path)
    assert (result.status, "end in a sigmoid" in result.advice) == ("collapsed", True)
    assert load_model(tmp_path).latent_dim == 2
    assert train(FIXED, "digits", training=steps(1)).status == "undertrained"


def test_an_encoder_that_returns_a_mean_and_a_variance_is_refused():
    inputs = keras.Input((4,))
    encoder = keras.Model(inputs, [keras.layers.Dense(2)(inputs) for _ in range(2)])
    with pytest.raises(ConfigError, match="the layer before its mean and log-variance"):
        VAE(4, 2, encoder=encoder)


@pytest.mark.slow
def test_prune_gates_a_model_that_has_its_own_train_step():
    class Own(VAE):
        def train_step(self, *arguments):
            return super().train_step(*arguments)

    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 8)) + 0.1 * rng.normal(size=(3000, 8))
    training = TrainConfig(learning_rate=0.01)
    found = find_latent_dim(
        values, model=lambda size: Own(8, size, hidden_units=16), training=training, max_dim=4
    )
    losses = {row.latent_dim: row.loss for row in found.loss_by_size}
    assert (found.status, found.latent_dim) == ("ok", 2)
    assert losses[0] == pytest.approx(8 * (2 + np.log(0.5 * np.sqrt(2 * np.pi))), rel=0.1)


@pytest.mark.parametrize("method", ["prune", "single"])
def test_callbacks_see_a_search_but_may_not_stop_it(table, method):
    history, small = keras.callbacks.History(), ModelConfig(hidden_units=16)
    options = {"method": method, "model": small, "training": steps(30), "max_dim": 1}
    find_latent_dim(np.tile(table[:, :4], (8, 1)), groups="none", callbacks=[history], **options)
    assert np.isfinite(history.history["val_loss"]).all()
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: setattr(stop.model, "stop_training", True)
    )
    with pytest.raises(ConfigError, match="must decide how long"):
        find_latent_dim(table, callbacks=[stop], **options)


def test_tensorboard_writes_its_log_or_names_what_to_install(table, tmp_path, monkeypatch):
    watch = [keras.callbacks.TensorBoard(tmp_path)]
    train(FIXED, table, training=steps(13), callbacks=watch)
    assert b"epoch_kl" in next(tmp_path.glob("validation/events*")).read_bytes()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="pip install tensorboard"):
        train(FIXED, table, callbacks=watch)


@pytest.mark.skipif(backend.name() != "tensorflow", reason="needs TensorFlow to open it")
def test_a_model_exports_itself(pruned, people, tmp_path):
    import tensorflow as tf

    model = load_model(pruned.run_dir)
    inputs = model.preprocessing.apply(load_for(model.preprocessing, people.dropna()).inputs)
    model.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    np.testing.assert_allclose(
        served.serve(inputs)["mean"], model.encode(people.dropna()), atol=1e-3
    )


@pytest.mark.parametrize("likelihood", ["gaussian", "columns"])
def test_mixed_precision_trains_to_about_the_same_loss_and_is_saved(table, tmp_path, likelihood):
    def trained(precision):
        config = ModelConfig(3, likelihood=likelihood, hidden_units=16, precision=precision)
        return train(config, table, training=steps(400), run_dir=tmp_path / precision).loss

    exact, mixed = trained("float32"), trained("mixed")
    assert 0 < abs(mixed - exact) < 0.3
    assert load_model(tmp_path / "mixed").encoder.compute_dtype == "bfloat16"


def test_the_policy_of_keras_sets_the_precision(monkeypatch):
    monkeypatch.setattr(keras.config, "dtype_policy", lambda: keras.DTypePolicy("mixed_bfloat16"))
    model, inputs = VAE((8, 8), 2, architecture="conv"), np.zeros((1, 8, 8, 1), "float32")
    kinds = model.encoder(inputs).dtype, model(inputs)["reconstruction"].dtype
    assert [*map(keras.backend.standardize_dtype, kinds)] == ["bfloat16", "float32"]
