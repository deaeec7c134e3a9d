import h5py
import keras
import numpy as np
import pytest
from keras import ops
from own_parts import Isotropic

from fondue_tf import VAE, backend, load_model, models
from fondue_tf.errors import ConfigError, DataError, RunError
from fondue_tf.models import distributions

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (96, 6, 5, 1), np.uint8)
numpy = ops.convert_to_numpy


@pytest.fixture(scope="module")
def tfd():
    pytest.importorskip("tensorflow_probability")
    return distributions.module()


@pytest.mark.parametrize("likelihood", [models.Bernoulli(), models.Gaussian(0.3)])
def test_loss_terms_agree_with_tensorflow_probability(tfd, likelihood):
    model = VAE((6, 5, 1), 4, likelihood=likelihood, beta=3)
    x = (PIXELS / 255).astype("float32")
    outputs = model(x)
    decoded = model.decoder(outputs["sampled"])
    density = (
        tfd.Bernoulli(decoded, dtype="float32")
        if likelihood.unit_interval
        else tfd.Normal(decoded, 0.3)
    )
    reconstruction = -numpy(tfd.Independent(density, 3).log_prob(x))
    kl = numpy(model.posterior(x).kl_divergence(tfd.MultivariateNormalDiag(np.zeros(4, "f"))))
    np.testing.assert_allclose(outputs["reconstruction"], reconstruction, rtol=1e-5)
    np.testing.assert_allclose(outputs["kl"], kl, rtol=1e-4)
    np.testing.assert_allclose(outputs["decoded"], density.mean(), rtol=1e-5)
    loss = model.compute_loss(x, None, outputs)
    np.testing.assert_allclose(loss, np.mean(reconstruction + 3 * kl), rtol=1e-5)


def test_bernoulli_is_exact_at_extreme_logits():
    loss = models.Bernoulli().negative_log_density(
        np.array([1, 0, 0, 1], "f"), np.array([500, -500, 500, -500], "f")
    )
    assert numpy(loss).tolist() == [0, 0, 500, 500]


def test_the_convolutional_network_is_table_3():
    model = VAE((64, 64, 1), 10)
    encoded = model.encoder.activations(np.zeros((1, 64, 64, 1), "f"))
    decoded = model.decoder.activations(RNG.normal(size=(1, 10)).astype("f"))
    assert {name: tuple(x.shape[1:]) for name, x in encoded.items()} == {
        "conv_1": (32, 32, 32), "conv_2": (16, 16, 32), "conv_3": (8, 8, 64),
        "conv_4": (4, 4, 64), "dense_1": (256,),
    }  # fmt: skip
    assert {name: tuple(x.shape[1:]) for name, x in decoded.items()} == {
        "dense_1": (256,), "dense_2": (1024,), "deconv_1": (8, 8, 64), "deconv_2": (16, 16, 32),
        "deconv_3": (32, 32, 32), "output": (64, 64, 1),
    }  # fmt: skip
    assert numpy(decoded["output"]).min() < 0  # logits, with no ReLU
    smaller = VAE((64, 64, 1), 10, architecture="conv_2x2")
    assert model.count_params() - smaller.count_params() == (16 - 4) * (32 * 64 + 64 * 64)


@pytest.mark.skipif(backend.prefers_xla(True), reason="The fast layer is for TensorFlow on a CPU")
@pytest.mark.parametrize("shape", [(16, 16, 1), (20, 47, 3), (1, 5, 2)])
def test_a_decoder_trains_with_the_values_and_gradients_of_keras_own_layers(shape, monkeypatch):
    decoder = VAE(shape, 3, architecture="conv").decoder
    decoder.set_weights([RNG.normal(0, 0.1, each.shape) for each in decoder.get_weights()])
    latents, above = (RNG.normal(size=(5, *each)).astype("f") for each in ([3], shape))
    calls, doubled = [], backend.doubled
    monkeypatch.setattr(backend, "doubled", lambda *given: calls.append(1) or doubled(*given))

    def found(training):
        def loss(weights):
            outputs, _ = decoder.stateless_call(weights, [], latents, training=training)
            return ops.sum(outputs * above), outputs

        weights = [ops.convert_to_tensor(each) for each in decoder.get_weights()]
        step = backend.trace(lambda w: backend.value_and_gradients(loss, w), (weights,), xla=False)
        return keras.tree.flatten(step(weights))

    plain = found(False)
    assert not calls
    for ours, theirs in zip(found(True), plain, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
    assert calls


def test_a_convolutional_decoder_files_its_weights_where_the_releases_did(tmp_path):
    VAE((8, 8), 2, architecture="conv").save_weights(tmp_path / "vae.weights.h5")
    with h5py.File(tmp_path / "vae.weights.h5") as file:
        names = {name for name in file["decoder/layers"] if "conv" in name}
    assert names == {f"conv2d_transpose{number}" for number in ("", "_1", "_2", "_3")}


def test_the_fully_connected_network_is_table_4_as_corrected():
    model = VAE((8, 8), 10, architecture="fc")
    found = [(x.units, x.activation.__name__) for x in model.decoder.layers if x.weights]
    assert found == [(1200, "tanh")] * 3 + [(64, "linear")]
    assert model.encoder.get_layer("dense_2").units == 1200


@pytest.mark.parametrize("shape", [(28, 28, 1), (33, 47, 3), (1, 5, 2)])
@pytest.mark.parametrize("architecture", ["conv", "mlp"])
def test_any_image_size(architecture, shape):
    model = VAE(shape, 2, architecture=architecture)
    assert model.reconstruct(RNG.uniform(size=(3, *shape))).shape == (3, *shape)


@pytest.mark.parametrize(
    ("shape", "architecture", "likelihood"),
    [
        ((2000,), "mlp", "Gaussian"),
        ((32, 32, 3), "mlp", "Bernoulli"),
        ((33, 32), "conv", "Bernoulli"),
    ],
)
def test_auto(shape, architecture, likelihood):
    model = VAE(shape, 2)
    assert (model.architecture, type(model.likelihood).__name__) == (architecture, likelihood)


def test_bytes_are_read_as_255ths():
    model = VAE((6, 5), 2)
    np.testing.assert_allclose(model.encode(PIXELS), model.encode(PIXELS / 255), atol=1e-6)


def test_the_seed_alone_fixes_the_weights():
    def weights(seed):
        keras.layers.Dense(3).build((1, 3))  # moves Keras's global state
        return np.concatenate([w.ravel() for w in VAE(4, 2, seed=seed).get_weights()])

    np.testing.assert_array_equal(weights(1), weights(1))
    assert not np.array_equal(weights(1), weights(2))


def test_it_is_an_ordinary_keras_model(tmp_path, python):
    model = VAE((6, 5, 1), 3, beta=2)
    model.compile("adam")
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True)
    history = model.fit(
        PIXELS[:64], validation_data=(PIXELS[64:],), epochs=5, callbacks=[checkpoint], verbose=0
    ).history
    assert history["loss"][-1] < history["loss"][0]
    for prefix in ("", "val_"):
        parts = np.add(history[f"{prefix}reconstruction"], np.multiply(2, history[f"{prefix}kl"]))
        np.testing.assert_allclose(history[f"{prefix}loss"], parts, rtol=1e-5)
    assert model.predict(PIXELS[:7], verbose=0)["decoded"].shape == (7, 6, 5, 1)
    assert load_model(tmp_path / "best.keras").beta == 2

    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "x.npy", PIXELS)
    # A user's Keras settings must not change the model.
    (tmp_path / "keras.json").write_text(
        '{"floatx": "float16", "image_data_format": "channels_first"}'
    )
    program = (
        "import numpy as np, fondue_tf; x = np.load('x.npy');"
        "np.save('y.npy', fondue_tf.load_model('model.keras').reconstruct(x));"
        "assert fondue_tf.VAE((6, 5), 2, architecture='conv').reconstruct(x).dtype == 'float32'"
    )
    python("-c", program, KERAS_HOME=str(tmp_path))
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), model.reconstruct(PIXELS), atol=1e-6)


class MyEncoder(models.Encoder):
    def __init__(self, width, **kwargs):
        penalty = keras.regularizers.L2(0.5)
        super().__init__([keras.layers.Dense(width, kernel_regularizer=penalty)], **kwargs)


def test_parts_of_the_users_own_train_and_reload(tmp_path):
    decoder = keras.Sequential([keras.layers.Dense(8, "relu"), keras.layers.Dense(30)])
    model = VAE((6, 5, 1), 3, encoder=MyEncoder(4), decoder=decoder, covariance=Isotropic())
    outputs = model(PIXELS)
    penalty = 0.5 * np.sum(model.encoder.get_weights()[0] ** 2)
    expected = np.mean(outputs["reconstruction"] + outputs["kl"]) + penalty
    np.testing.assert_allclose(model.compute_loss(PIXELS, None, outputs), expected, rtol=1e-5)

    model.compile("adam", jit_compile=False)
    model.fit(PIXELS, verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.raises(RunError, match="custom_objects"):
        load_model(tmp_path)
    loaded = load_model(tmp_path, custom_objects={"MyEncoder": MyEncoder, "Isotropic": Isotropic})
    np.testing.assert_array_equal(*(m.encode(PIXELS, sampled=True) for m in (loaded, model)))


def test_one_covariance_object_can_be_given_to_two_models():
    covariance = models.Diagonal()
    first, second = (VAE(4, size, covariance=covariance) for size in (2, 3))
    x = np.ones((1, 4), "f")
    assert (first(x)["variance"].shape[1], second(x)["variance"].shape[1]) == (2, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"latent_dim": 0}, "latent_dim"),
        ({"latent_dim": 1025}, "1,024"),
        ({"input_shape": (None, 4)}, "input_shape"),
        ({"input_shape": (9, 4, 4, 1)}, "without the batch"),
        ({"beta": -1}, "beta"),
        ({"architecture": "conv"}, "needs images"),
        ({"architecture": "resnet"}, "architecture must be one of"),
        ({"covariance": "diag"}, "Did you mean 'diagonal'"),
        ({"encoder": len}, "encoder must be a Keras layer"),
        ({"decoder": keras.layers.Dense(5)}, r"returns shape \(5,\)"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ConfigError, match=message):
        VAE(**{"input_shape": (4,), "latent_dim": 2, **arguments})


def test_data_of_another_shape_is_refused():
    with pytest.raises(DataError, match=r"takes data of shape \(5, 6, 1\)"):
        VAE((5, 6), 2).encode(PIXELS)


def test_missing_and_damaged_models_are_named(tmp_path):
    with pytest.raises(RunError, match="There is no model"):
        load_model(tmp_path)
    (tmp_path / "model.keras").write_bytes(b"PK")
    with pytest.raises(RunError, match="not a whole"):
        load_model(tmp_path)
