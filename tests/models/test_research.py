"""Networks, losses and several devices of one's own, as docs/research.md shows them."""

import random
import re
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy import special, stats

from fondue_tf import VAE, TrainConfig, backend, load_model, train

PAGE = (Path(__file__).parents[2] / "docs" / "research.md").read_text("utf-8")


class OwnWeights(keras.Layer):
    def build(self, shape):
        self.matrix = self.add_weight((shape[-1], 4), "glorot_uniform")

    def call(self, x):
        return x @ self.matrix


def functional():
    inputs = keras.Input((4,))
    return keras.Model(inputs, keras.layers.Dense(4)(keras.layers.Dense(4)(inputs)))


NETWORKS = {
    "unbuilt": lambda: keras.Sequential([keras.layers.Dense(4), keras.layers.Dense(4)]),
    "built": functional,
    "own weights": OwnWeights,
    "recurrent": lambda: keras.Sequential([keras.layers.Reshape((2, 2)), keras.layers.GRU(4)]),
}


@pytest.mark.parametrize("make", NETWORKS.values(), ids=NETWORKS)
def test_the_seed_fixes_the_first_weights_of_your_own_networks(make):
    def matrices(seed):
        model = VAE(4, 4, encoder=make(), decoder=make(), seed=seed)
        weights = [*model.encoder.get_weights(), *model.decoder.get_weights()]
        return [weight.tobytes() for weight in weights if weight.any()]

    first, again, other = matrices(1), matrices(1), matrices(2)
    assert first == again
    assert len({*first, *other}) == 2 * len(first)


def test_the_seed_fixes_dropout_and_leaves_pythons_random_alone():
    def dropped(seed):
        encoder = keras.layers.Dropout(0.5)
        state = random.getstate()
        VAE(4, 2, encoder=encoder, hidden_units=4, seed=seed)
        assert random.getstate() == state
        return np.asarray(encoder(np.ones((9, 4)), training=True)).tolist()

    assert dropped(1) == dropped(1) != dropped(2)


def test_weights_that_were_trained_or_seeded_stay(tmp_path):
    encoder = functional()
    encoder.set_weights([weight + 0.01 for weight in encoder.get_weights()])
    decoder = keras.layers.Dense(4, kernel_initializer=keras.initializers.HeNormal(seed=7))
    decoder.build((None, 2))
    before = [*encoder.get_weights(), *decoder.get_weights()]
    VAE(4, 2, encoder=encoder, decoder=decoder).save(tmp_path / "model.keras")
    model = load_model(tmp_path / "model.keras")
    np.testing.assert_equal([*model.encoder.get_weights(), *model.decoder.get_weights()], before)


@pytest.fixture(scope="module")
def beta_tcvae():
    names = {}
    blocks = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    exec(next(block for block in blocks if "class BetaTCVAE" in block), names)
    return names["BetaTCVAE"]


def test_the_manuals_beta_tcvae_adds_the_total_correlation(beta_tcvae):
    # The posteriors add up to a Gaussian with a correlation of 0.6.
    rng, count = np.random.default_rng(0), 1000
    mean = rng.normal(size=(count, 1)).repeat(2, axis=1) * 0.6**0.5
    sampled = mean + rng.normal(size=(count, 2)) * 0.4**0.5
    terms = {"mean": mean, "variance": np.full_like(mean, 0.4), "sampled": sampled}
    terms |= {"reconstruction": np.full(count, 10), "kl": np.full(count, 1)}
    terms = {name: keras.ops.convert_to_tensor(each, "float32") for name, each in terms.items()}
    losses = np.asarray(beta_tcvae(4, 2, hidden_units=4, beta=3).row_losses(terms))
    each = stats.norm.logpdf(sampled[:, None], mean, 0.4**0.5)
    joint = special.logsumexp(each.sum(axis=2), axis=1, b=1 / count)
    marginals = special.logsumexp(each, axis=1, b=1 / count).sum(axis=1)
    np.testing.assert_allclose(losses, 11 + 2 * (joint - marginals), atol=1e-4)
    assert (losses.mean() - 11) / 2 == pytest.approx(-np.log(1 - 0.6**2) / 2, abs=0.05)


def test_train_lowers_your_own_loss(table):
    class Shifted(VAE):
        def row_losses(self, terms):
            return keras.ops.sum((terms["mean"] - 3) ** 2, axis=1)

    training = TrainConfig(steps=100, learning_rate=0.05)
    model = train(Shifted(12, 2, hidden_units=4), table, training=training).model
    assert model.encode(table).mean() == pytest.approx(3, abs=0.2)


MIRRORED = """
import keras, numpy as np, tensorflow as tf
from fondue_tf import VAE, models

[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
x = np.random.default_rng(0).normal(size=(65, 4)).astype("float32")

def fit(kind, rows, strategy):
    with strategy.scope():
        model = kind(4, 2, hidden_units=4)
        model.compile(keras.optimizers.SGD(0.01))
    logs = model.fit(x[:rows], batch_size=32, shuffle=False, verbose=0).history
    return logs, model.mean_layer.kernel.numpy(), model.evaluate(x[:64], verbose=0)[0]

mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
logs, _, _ = fit(VAE, 64, mirrored)
np.testing.assert_allclose(logs["loss"], np.add(logs["reconstruction"], logs["kl"]), rtol=1e-5)
one, two = (fit(models.Autoencoder, 64, each) for each in (tf.distribute.get_strategy(), mirrored))
np.testing.assert_allclose(two[0]["loss"], one[0]["loss"], rtol=1e-5)
np.testing.assert_allclose(two[1], one[1], atol=1e-5)
np.testing.assert_allclose(two[2], one[2], rtol=1e-5)
logs, kernel, _ = fit(VAE, 65, mirrored)  # The last batch leaves one device no rows.
assert np.isfinite([*logs["loss"], *kernel.flat]).all()
"""


@pytest.mark.slow
@pytest.mark.skipif(backend.name() != "tensorflow", reason="needs tf.distribute")
def test_two_devices_give_the_loss_and_the_steps_of_one(python):
    python("-c", MIRRORED)
