"""The presets train as they did when the results in data/measured were made.

If the pinned losses must change, those results have to be made again. `python -m
tests.experiments.test_presets` writes the losses.
"""

import json
from pathlib import Path

import keras
import numpy as np
import pytest

from fondue_tf import (
    VAE,
    ModelConfig,
    TrainConfig,
    backend,
    find_latent_dim,
    load_model,
    train,
)
from fondue_tf.cli import arguments
from fondue_tf.errors import ConfigError
from fondue_tf.models import projections
from fondue_tf.records.request import Request, command_line

PINNED = Path(__file__).with_name("preset_losses.json")
STEPS = 50
# The pole of a free triangle magnifies rounding so fast that processors soon part. Its `plain`
# twin pins the later steps.
FREE = {"steps": 3}
CASES = {
    "fondue_paper": ("fondue_paper", {}, {}),
    "fondue_paper shared Adam": ("fondue_paper", {}, {"adam_start": 10_000}),
    "rp_paper diagonal": ("rp_paper", {"covariance": "diagonal"}, {}),
    "rp_paper full": ("rp_paper", {"covariance": "full"}, FREE),
    "rp_paper full plain": ("rp_paper", {"covariance": "full", "triangle": "plain"}, {}),
    "rp_paper rp": ("rp_paper", {"covariance": "rp", "rank": 0.5}, FREE),
    "rp_paper rp plain": ("rp_paper", {"covariance": "rp", "rank": 0.5, "triangle": "plain"}, {}),
    "rp_paper rp_diagonal": ("rp_paper", {"covariance": "rp_diagonal", "rank": 0.5}, {}),
}


def discs(count):
    """Grey discs of 16×16, made from whole numbers so that every machine has the same."""
    x, y, radius, grey = (
        np.random.default_rng(0)
        .integers((3, 3, 2, 100), (13, 13, 6, 256), (count, 1, 1, 4))
        .transpose(3, 0, 1, 2)
    )
    inside = (np.arange(16) - x) ** 2 + (np.arange(16)[:, None] - y) ** 2 <= radius**2
    return (inside * grey).astype(np.uint8)


def losses(preset, model, training):
    """The loss and the KL after each step, as means so far. The steps are within one epoch."""
    seen = []
    watch = keras.callbacks.LambdaCallback(on_train_batch_end=lambda _, logs: seen.append({**logs}))
    train(
        ModelConfig(latent_dim=10, **model),
        discs(5_600),
        preset=preset,
        training=TrainConfig(**{"steps": STEPS, **training}),
        callbacks=[watch],
    )
    return {term: [float(f"{logs[term]:.7g}") for logs in seen] for term in ("loss", "kl")}


@pytest.mark.bitwise
@pytest.mark.skipif(backend.name() != "tensorflow", reason="JAX draws other noise")
@pytest.mark.filterwarnings("ignore::fondue_tf.errors.FondueWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_first_losses_are_those_behind_the_measured_results(case):
    found, pinned = losses(*CASES[case]), json.loads(PINNED.read_text())[case]
    # So few steps move a loss little, so the tolerance is a share of that move. Processors round
    # differently, and Adam's first steps magnify it.
    for term, values in pinned.items():
        np.testing.assert_allclose(found[term], values, 2e-6, 0.02 * np.ptp(values), err_msg=term)


def test_a_shared_adam_moves_the_later_models_further_in_their_first_step():
    def moves(**options):
        made = []

        def model(size):
            made.append((vae := VAE((16, 16), size, hidden_units=8), vae.mean_layer.kernel.numpy()))
            return vae

        training = TrainConfig(steps=1, learning_rate=1e-3)
        options = {"method": "fondue", "estimator": lambda x: 1.0, "max_dim": 4} | options
        find_latent_dim(discs(200), model=model, training=training, **options)
        found = [np.abs(vae.mean_layer.kernel.numpy() - first).max() for vae, first in made]
        return [move / 1e-3 for move in found if move]

    # With empty moments at its count t, Adam moves a weight by this many learning rates.
    t = np.arange(1, 4)
    expected = (0.1 / (1 - 0.9**t)) / np.sqrt(0.001 / (1 - 0.999**t))
    np.testing.assert_allclose(moves(shared_adam=True), expected, rtol=5e-3)
    np.testing.assert_allclose(moves(), 1, rtol=5e-3)
    np.testing.assert_allclose(moves(preset="fondue_paper"), expected, rtol=5e-3)
    own = moves(preset="fondue_paper", shared_adam=False)
    grid = moves(preset="fondue_paper", method="grid", sizes=[1, 2])
    assert min(len(own), len(grid)) > 1
    np.testing.assert_allclose(own + grid, 1, rtol=5e-3)
    with pytest.raises(ConfigError, match="method=fondue"):
        find_latent_dim(discs(200), method="single", shared_adam=True)


def test_a_flag_turns_off_the_presets_shared_adam_and_is_written_back():
    words = ["search", "digits", "--preset=fondue_paper", "--noshared_adam"]
    given = arguments.parse(words)
    settings = Request(preset=given.preset, shared_adam=given.shared_adam).resolve("search")
    assert settings.search.shared_adam is False
    assert command_line(settings, ["digits"]) == ["fondue", *words]
    assert arguments.parse(words[:3]).shared_adam is None


@pytest.mark.parametrize(
    ("preset", "triangle", "diagonal", "below"),
    [
        ("rp_paper", None, -1, -1),
        ("rp_paper", "plain", np.exp(-0.5), -1),
        (None, None, np.exp(-0.5), -0.5),
    ],
)
def test_only_the_paper_takes_its_triangle_as_it_comes_and_a_saved_model_keeps_that(
    preset, triangle, diagonal, below, tmp_path
):
    config = ModelConfig(
        latent_dim=4, covariance="full", architecture="mlp", hidden_units=8, triangle=triangle
    )
    train(config, discs(200), preset=preset, training=TrainConfig(steps=1), run_dir=tmp_path)
    covariance = load_model(tmp_path).covariance
    covariance.triangle.set_weights([np.zeros((8, 10)), np.full(10, -1)])
    factor = np.asarray(covariance.scale(covariance(np.zeros((1, 8), "float32"), None)))[0]
    np.testing.assert_allclose(factor, diagonal * np.eye(4) + below * np.tri(4, k=-1), rtol=1e-6)


def test_a_search_never_trains_a_free_triangle():
    assert Request(preset="rp_paper", covariance="full").resolve("search").model.triangle == "plain"
    config = ModelConfig(covariance="full", triangle="free")
    with pytest.raises(ConfigError, match="drop --triangle=free"):
        find_latent_dim(discs(200), model=config, method="single")


@pytest.mark.filterwarnings("ignore::fondue_tf.errors.FondueWarning")
def test_stored_projections_spare_the_steps_their_qr_and_change_nothing(monkeypatch):
    def trained():
        config = ModelConfig(latent_dim=6, covariance="rp", rank=1.0, architecture="mlp")
        return train(config, discs(300), training=TrainConfig(steps=20))

    batches, orthonormal = [], projections.orthonormal
    monkeypatch.setattr(
        projections, "orthonormal", lambda x: batches.append(x.shape[0]) or orthonormal(x)
    )
    stored = trained()
    assert 64 not in batches
    monkeypatch.setattr("fondue_tf.training.feeding.Feed.store_projections", lambda *_: None)
    assert trained().loss == pytest.approx(stored.loss, rel=1e-4)
    assert 64 in batches


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(losses(*case))}" for name, case in CASES.items()]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
