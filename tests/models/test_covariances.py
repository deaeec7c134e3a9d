"""One harness for every covariance, and what is particular to each."""

import keras
import numpy as np
import pytest
from keras import ops
from own_parts import Isotropic

from fondue_tf import VAE, ModelConfig, TrainConfig, backend, load_model, models, train
from fondue_tf.errors import ConfigError
from fondue_tf.models import distributions, projections

J = 6
KINDS = {
    "diagonal": models.Diagonal,
    "full": models.Full,
    "full_free": lambda: models.Full(triangle="free"),
    "rp": lambda: models.RandomProjection(2),
    "rp_free": lambda: models.RandomProjection(2, triangle="free"),
    "rp_square": lambda: models.RandomProjection(1.0),
    "rp_diagonal": lambda: models.RandomProjectionPlusDiagonal(3),
    "own": Isotropic,
}
X = np.random.default_rng(0).normal(size=(5, 4)).astype("f")
numpy = ops.convert_to_numpy


@pytest.fixture(scope="module")
def tfd():
    pytest.importorskip("tensorflow_probability")
    return distributions.module()


def small(covariance, latent_dim=J, seed=0):
    return VAE(4, latent_dim, covariance=covariance, hidden_units=8, seed=seed)


@pytest.fixture(params=KINDS)
def model(request):
    """With weights far from their start, where every factor is nearly the identity."""
    model, rng = small(KINDS[request.param]()), np.random.default_rng(1)
    layer = model.covariance
    layer.set_weights([rng.normal(0, 0.4, weight.shape) for weight in layer.get_weights()])
    return model


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    return backend.jit if request.param == "compiled" else lambda function: function


def test_samples_and_kl_agree_with_the_posterior(model, run, tfd):
    count = 20_000
    shape = count * 2, model.covariance.noise_dim
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    outputs = run(model.call)(ops.convert_to_tensor(X[:2].repeat(count, axis=0)), noise)
    posterior = model.posterior(X[:2])
    samples = numpy(outputs["sampled"]).reshape(2, count, J)
    means, covariances = numpy(posterior.mean()), numpy(posterior.covariance())
    for sampled, mean, covariance in zip(samples, means, covariances, strict=True):
        scale = np.sqrt(np.diag(covariance))
        np.testing.assert_allclose((sampled.mean(axis=0) - mean) / scale, 0, atol=0.03)
        error = (np.cov(sampled.T) - covariance) / np.outer(scale, scale)
        np.testing.assert_allclose(error, 0, atol=0.04)
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    np.testing.assert_allclose(numpy(outputs["variance"])[::count], variances, rtol=1e-4)

    kl, means, covariances = (
        numpy(outputs["kl"])[::count],
        means.astype("d"),
        covariances.astype("d"),
    )
    if model.covariance.is_bound:
        exact = tfd.MultivariateNormalTriL(means, np.linalg.cholesky(covariances))
        expected = numpy(exact.kl_divergence(tfd.MultivariateNormalDiag(np.zeros(J))))
    else:  # The paper's equations 5 and 6: all of J, but only the eigenvalues that aren't zero.
        values = np.linalg.eigvalsh(covariances)
        np.testing.assert_allclose(values[:, :-2], 0, atol=1e-5)
        log_determinant = np.log(values[:, -2:]).sum(axis=1)
        expected = 0.5 * (values.sum(axis=1) + (means**2).sum(axis=1) - J - log_determinant)
    np.testing.assert_allclose(kl, expected, rtol=2e-3)


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_are_finite_near_a_singular_factor(model, compiled):
    model.compile(keras.optimizers.SGD(1e-6), jit_compile=compiled, run_eagerly=not compiled)
    # A bias of 0 or −1 puts an unconstrained diagonal on zero, and −30 makes any exponential tiny.
    start = model.get_weights()
    for bias in (0.0, -1.0, -30.0):
        model.set_weights(start)
        for layer in model.covariance._flatten_layers(include_self=False):
            layer.kernel.assign(np.zeros(layer.kernel.shape))
            layer.bias.assign(np.full(layer.bias.shape, bias))
        assert np.isfinite(model.train_on_batch(X, return_dict=True)["loss"])
        assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_it_is_saved_and_loaded(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = load_model(tmp_path, custom_objects={"Isotropic": Isotropic})
    assert loaded.covariance.is_bound == model.covariance.is_bound
    np.testing.assert_array_equal(*(m.encode(X, sampled=True) for m in (loaded, model)))


@pytest.mark.parametrize(
    ("covariance", "count"),
    [
        ("diagonal", 100),
        ("full", 100 * 101 // 2),
        ("rp", 10 * 11 // 2),
        (models.RandomProjection(1), 1),
        (models.RandomProjection(1.0), 100 * 101 // 2),
        (models.RandomProjection(0.001), 1),
        ("rp_diagonal", 100 + 10 * 11 // 2),
    ],
)
def test_parameters_per_datum_are_table_1(covariance, count):
    assert small(covariance, 100).covariance.count_params() == count * (8 + 1)


def test_full_is_stable_at_150_latents(table):
    config = ModelConfig(150, covariance="full", hidden_units=32)
    full = train(config, table, training=TrainConfig(steps=300, batch_size=16))
    assert full.status == "ok"
    assert full.loss < 12 * (2 + np.log(0.5) + 0.5 * np.log(2 * np.pi))  # beats a constant


def projection_of(x, latent_dim=8, rank=3, seed=0):
    layer = models.RandomProjection(rank)
    layer.attach(latent_dim, seed)
    return layer.projection(ops.convert_to_tensor(x))


@pytest.mark.parametrize(("latent_dim", "rank"), [(8, 3), (8, 8), (100, 10), (40, 20)])
def test_a_projection_is_the_qr_of_its_normals(latent_dim, rank, run):
    normals = np.random.default_rng(0).normal(size=(200, latent_dim, rank)).astype("f")
    q, r = np.linalg.qr(normals.astype("d"))
    expected = q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None, :]
    found = numpy(run(projections.orthonormal)(ops.convert_to_tensor(normals)))
    np.testing.assert_allclose(found, expected, atol=2e-5 if rank < latent_dim else 1e-3)


@pytest.mark.parametrize("gpus", [[], ["A100"]])
def test_a_gram_matrix_has_the_digits_of_float32(gpus, run, monkeypatch):
    monkeypatch.setattr(backend.matrices, "gpu_names", lambda: gpus)
    matrices = np.random.default_rng(0).normal(size=(50, 40, 20)).astype("f")
    found = numpy(run(backend.gram)(ops.convert_to_tensor(matrices)))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, matrices.astype("d").mT @ matrices, atol=5e-5)


def test_projections_are_spread_evenly_and_independent_between_like_data():
    x = np.zeros((4000, 4), "f")
    x[:, 0] = np.arange(4000) / 255
    q = numpy(projection_of(x))
    np.testing.assert_allclose(q.mean(axis=0), 0, atol=0.025)
    np.testing.assert_allclose(
        (q @ q.transpose(0, 2, 1)).mean(axis=0), np.eye(8) * 3 / 8, atol=0.02
    )
    np.testing.assert_allclose((q[1:] * q[:-1]).mean(axis=0), 0, atol=0.01)


def test_a_datum_keeps_its_projection(run):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 30))
    usual = numpy(projection_of((pixels / 255).astype("f")))
    rounded_otherwise = np.nextafter((pixels / 255).astype("f"), np.float32(2))[[7, 2, 7]]
    np.testing.assert_allclose(run(projection_of)(rounded_otherwise), usual[[7, 2, 7]], atol=1e-5)
    assert abs(numpy(projection_of((pixels / 255).astype("f"), seed=1)) - usual).mean() > 0.1


def test_projections_are_those_of_every_saved_model():
    """Recorded in another process. If this fails, saved models no longer mean what they did."""
    found = numpy(projection_of(np.array([[0, 0.2, 1, -3]], "f"), 4, 1)).ravel()
    np.testing.assert_allclose(found, [0.875571, -0.446248, 0.054078, 0.176960], atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: small(models.RandomProjection(7)), "above the latent size of 6"),
        (lambda: models.RandomProjection(1.5), "is a fraction"),
        (lambda: models.RandomProjection(0), "at least 1|from 1"),
        (lambda: small("full", 257), "256"),
        (lambda: models.Autoencoder(4, 2, beta=0), "no beta"),
        (lambda: models.Autoencoder(4, 2).sample(), "no prior"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_an_autoencoder_neither_samples_nor_pays_a_kl(tmp_path):
    model, vae = models.Autoencoder(4, J, hidden_units=8), small("diagonal")
    outputs = model(X)
    np.testing.assert_array_equal(outputs["sampled"], outputs["mean"])
    np.testing.assert_array_equal(outputs["kl"], 0)
    np.testing.assert_array_equal(model.reconstruct(X), vae.reconstruct(X))  # the same networks
    model.save(tmp_path / "model.keras")
    assert type(load_model(tmp_path)) is models.Autoencoder


def test_the_rp_preset_trains_its_own_network_and_labels_its_loss(fondue):
    words = ["train", "digits", "--preset=rp_paper", "--steps=2", "--latent_dim=20"]
    code, out, _ = fondue(*words, "--json")
    model = load_model(out["run_dir"])
    assert (code, out["status"]) == (3, "undertrained")
    assert (out["is_bound"], model.covariance.n) == (False, 2)
    assert "can't be compared" in out["warnings"][0]
    assert "can't be compared" in fondue(*words)[1]
    assert model.optimizer.penalty == 1e-6
    for network in (model.encoder, model.decoder):
        assert sum("Conv2D" in type(layer).__name__ for layer in network.layers) == 3
        assert network.get_layer("dense_1").units == 500
