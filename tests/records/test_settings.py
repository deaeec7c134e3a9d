"""What a call gets for the settings that it leaves out."""

import pickle

import numpy as np
import pytest

from fondue_tf import (
    ModelConfig,
    TrainConfig,
    backend,
    find_latent_dim,
    load_data,
    models,
    train,
)
from fondue_tf.errors import ConfigError
from fondue_tf.prose.advice import remedy
from fondue_tf.records.request import Request, command_line
from fondue_tf.search import methods

FIXED = ModelConfig(3, likelihood="gaussian", hidden_units=16)


def steps(count):
    return TrainConfig(steps=count)


@pytest.mark.parametrize(
    ("given", "method", "likelihood"),
    [
        ({}, "prune", "columns"),
        ({"steps": 500, "architecture": "auto", "likelihood": "auto"}, "prune", "columns"),
        ({"covariance": "full"}, "prune", "columns"),
        ({"architecture": "fc"}, "prune", "columns"),
        ({"noise_scale": 0.5}, "prune", "gaussian"),
        ({"likelihood": "gaussian"}, "prune", "gaussian"),
        ({"method": "single"}, "single", "gaussian"),
        ({"preset": "fondue_paper"}, "fondue", "bernoulli"),
    ],
)
def test_the_data_chooses_the_likelihood_unless_a_setting_does(table, given, method, likelihood):
    request = Request(**given)
    settings = request.resolve("search", defaults=methods.defaults(load_data(table), request))
    assert (settings.search.method, settings.model.likelihood) == (method, likelihood)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"threshold": 0.3}, "`method=single` or `method=fondue` or .*, not prune"),
        ({"method": "single", "model": ModelConfig(likelihood="columns")}, "needs a fixed noise"),
    ],
)
def test_what_a_method_would_not_read_is_refused(table, arguments, message):
    with pytest.raises(ConfigError, match=message):
        find_latent_dim(table, **arguments)


def test_every_covariance_has_the_same_likelihood_and_about_the_same_loss(table):
    configs = [ModelConfig(3, covariance=name, hidden_units=16) for name in ("diagonal", "full")]
    diagonal, full = (train(config, table, training=steps(1500)) for config in configs)
    assert (diagonal.likelihood, full.likelihood) == ("columns", "columns")
    assert full.loss == pytest.approx(diagonal.loss, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"noise_scale": 0.5}, {"covariance": "full"}])
def test_prune_serves_a_fixed_noise_and_any_covariance(table, changes):
    found = find_latent_dim(table, model=ModelConfig(hidden_units=16, **changes))
    assert (found.latent_dim, found.model.encode(table).shape) == (3, (900, 3))
    assert isinstance(found.model.covariance, models.Full) == ("covariance" in changes)


def test_a_given_length_that_equals_the_presets_is_still_given(fondue, table):
    np.save("t.npy", np.tile(table, (64, 1)))
    flags = "--architecture=mlp --likelihood=gaussian --learning_rate=3e-3 --hidden_units=32"
    flags += " --preset=fondue_paper --method=single --epochs=1 --train --json"
    assert fondue("search", "t.npy", *flags.split())[1]["trained"]["train_steps"] == 810


def test_settings_can_be_pickled():
    settings = Request(seed=3).resolve("search")
    assert pickle.loads(pickle.dumps((settings, FIXED))) == (settings, FIXED)


def test_a_suggested_command_keeps_max_dim_and_respects_the_covariance():
    settings = Request(max_dim=100, covariance="full").resolve("search")

    def suggested(status):
        return command_line(remedy(status, settings).changes.resolve("search", settings), ["x"])

    assert "--max_dim=100" in suggested("undertrained")
    assert "--max_dim=256" in suggested("at_max_dim")


def test_python_takes_gpu_memory_as_it_needs_it(python, monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH")
    code = "import os, fondue_tf; print(os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    assert (python("-c", code).stdout, "configure_process" in backend.__all__) == ("true\n", True)
