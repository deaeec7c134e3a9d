"""What a program written for the first release still gets, and the faults that it had."""

import errno
import pickle
import signal
from pathlib import Path

import filelock
import keras
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from fondue_tf import (
    VAE,
    ModelConfig,
    Progress,
    TrainConfig,
    backend,
    find_latent_dim,
    load_data,
    load_model,
    load_run,
    models,
    search_with,
    train,
    write_report,
)
from fondue_tf.errors import DataError, DataWarning, ResourceError, RunWarning
from fondue_tf.models.defaults import defaults_for
from fondue_tf.records.advice import remedy
from fondue_tf.records.request import Request, command_line
from fondue_tf.runs import atomic

FIXED = ModelConfig(3, likelihood="gaussian", hidden_units=16)


def steps(count):
    return TrainConfig(steps=count)


@pytest.mark.parametrize(
    ("given", "method", "likelihood"),
    [
        ({}, "prune", "columns"),
        ({"steps": 500, "architecture": "auto", "likelihood": "auto"}, "prune", "columns"),
        ({"method": "single"}, "single", "auto"),
        ({"method": "grid"}, "grid", "auto"),
        ({"preset": "fondue_paper"}, "fondue", "bernoulli"),
        ({"threshold": 0.2}, "single", "auto"),
        ({"noise_scale": 0.5}, "single", "auto"),
        ({"likelihood": "gaussian"}, "single", "gaussian"),
        ({"model": "custom:function"}, "single", "auto"),
        ({"covariance": "full"}, "single", "auto"),
        ({"method": "single", "likelihood": "columns"}, "single", "columns"),
        ({"method": "prune", "likelihood": "gaussian"}, "prune", "gaussian"),
        ({"method": "prune", "noise_scale": 0.5}, "prune", "auto"),
        ({"threshold": 0.3, "likelihood": "columns"}, "prune", "columns"),
    ],
)
def test_a_call_that_names_something_released_gets_it(table, given, method, likelihood):
    request = Request(**given)
    settings = request.resolve("search", defaults=defaults_for(load_data(table), request))
    assert (settings.search.method, settings.model.likelihood) == (method, likelihood)


@pytest.mark.slow
def test_old_and_new_parts_mix(table):
    model = ModelConfig(hidden_units=16, likelihood="columns")
    with pytest.warns(DataWarning, match="With a learned noise"):
        learned = find_latent_dim(table, method="single", model=model, training=steps(600))
    assert learned.trials[0].mean_dimension == pytest.approx(2, abs=0.3)
    fixed = find_latent_dim(
        table, method="prune", model=ModelConfig(hidden_units=16, noise_scale=0.5)
    )
    assert (fixed.latent_dim, fixed.model.encode(table).shape) == (3, (900, 3))


def test_a_fixed_noise_on_a_noisy_table_draws_a_warning():
    values = np.random.default_rng(0).normal(size=(900, 12))
    with pytest.warns(DataWarning, match="own noise.*--method=prune"):
        find_latent_dim(values, method="single", model=ModelConfig(hidden_units=16), max_steps=4)


def test_a_model_built_directly_keeps_its_likelihood_and_widths(people):
    data = load_data(people[["a3", "b3", "colour"]])
    model = train(VAE(data.input_shape, 2, hidden_units=4), data, training=steps(2)).model
    assert (data.input_shape, type(model.likelihood)) == ((5,), models.Gaussian)
    assert model.posterior(np.zeros((7, 5), "float32")).mean().shape == (7, 2)
    assert set(model.sample(50)[:, 2]) <= {0, 1, 2}


def test_the_new_model_is_a_keras_model_of_the_same_width(pruned, people):
    model = load_model(pruned.run_dir)
    inputs = model.preprocessing.apply(model.rows(people.dropna()).read())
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
    result = find_latent_dim(table, model=make, training=training, seeds=2)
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


def test_a_given_length_that_equals_the_presets_is_still_given(fondue, table):
    np.save("t.npy", np.tile(table, (64, 1)))
    flags = "--architecture=mlp --likelihood=gaussian --learning_rate=3e-3 --hidden_units=32"
    flags += " --preset=fondue_paper --method=single --epochs=1 --train --json"
    assert fondue("search", "t.npy", *flags.split())[1]["trained"]["train_steps"] == 810


@pytest.mark.slow
def test_training_with_no_length_stops_and_keeps_its_best():
    values, config = load_breast_cancer().data, ModelConfig(8, likelihood="gaussian")
    result = train(config, values)
    assert result.best_step < result.train_steps < 6_000
    assert result.loss < train(config, values, training=steps(6_000)).loss


def test_a_resumed_training_tells_callbacks_its_epoch(table, tmp_path):
    train(FIXED, table, training=steps(26), run_dir=tmp_path)
    history = keras.callbacks.History()
    train(FIXED, table, training=steps(52), run_dir=tmp_path, callbacks=[history])
    assert history.epoch == [2, 3]


def test_settings_can_be_pickled():
    settings = Request(seed=3).resolve("search")
    assert pickle.loads(pickle.dumps((settings, FIXED))) == (settings, FIXED)


def test_a_suggested_command_keeps_max_dim_and_respects_the_covariance():
    settings = Request(max_dim=100, covariance="full").resolve("search")

    def suggested(status):
        return command_line(remedy(status, settings).changes.resolve("search", settings), ["x"])

    assert "--max_dim=100" in suggested("undertrained")
    assert "--max_dim=256" in suggested("at_max_dim")


def test_search_with_drops_copies_of_a_row():
    def probe(size, copies=1):
        rng, used = np.random.default_rng(size), np.arange(size) < 3
        mean = (rng.normal(size=(400, size)) * used).repeat(copies, axis=0)
        return mean, mean + rng.normal(size=mean.shape) * np.where(used, 0.01, 1)

    assert search_with(lambda size: probe(size, 30), data_dimension=3).latent_dim == 3


def test_python_takes_gpu_memory_as_it_needs_it(python, monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH")
    code = "import os, fondue_tf; print(os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    assert (python("-c", code).stdout, "configure_process" in backend.__all__) == ("true\n", True)


def test_a_second_model_of_one_shape_is_not_compiled_again(table, monkeypatch):
    first = train(FIXED, table, training=steps(50))
    monkeypatch.setattr(backend, "trace", lambda *_: pytest.fail("compiled again"))
    assert train(FIXED, table, training=steps(50), seed=1).loss != first.loss


def test_streamed_data_trains_as_resident_data_does(table, monkeypatch):
    resident = train(FIXED, table, training=steps(120)).loss
    monkeypatch.setattr("fondue_tf.training.feeding.CPU_SHARE", 0)
    monkeypatch.setattr("fondue_tf.training.feeding.GPU_SHARE", 0)
    assert train(FIXED, table, training=steps(120)).loss == pytest.approx(resident, rel=1e-4)


def test_two_writers_of_one_output_never_share_a_file(tmp_path):
    with (
        atomic.replacing(tmp_path / "a.csv") as first,
        atomic.replacing(tmp_path / "a.csv") as second,
    ):
        first.write_text("first")
        second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_a_lost_model_is_trained_again(table, tmp_path, damage):
    first = train(FIXED, table, training=steps(100), run_dir=tmp_path)
    damage(tmp_path / "model.keras")
    with pytest.warns(RunWarning, match="trained again"):
        again = train(FIXED, table, run_dir=tmp_path)
    assert again.loss == pytest.approx(first.loss, rel=1e-4)
    np.testing.assert_allclose(
        load_model(tmp_path).encode(table), first.model.encode(table), atol=1e-3
    )


def test_an_extension_that_is_stopped_leaves_the_finished_run(table, tmp_path):
    class Stop(Progress):
        def advance(self, task, done, total, detail=""):
            if done == 400:
                signal.default_int_handler(signal.SIGINT, None)

    first = train(FIXED, table, training=steps(100), run_dir=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train(FIXED, table, training=steps(3_000_000), run_dir=tmp_path, progress=Stop())
    assert load_run(tmp_path).result == first
    assert train(FIXED, table, training=steps(100), run_dir=tmp_path) == first
    assert train(FIXED, table, training=steps(200), run_dir=tmp_path).train_steps == 200


def test_a_file_saved_again_during_training_spoils_nothing(table, tmp_path, monkeypatch):
    class Rewrite(Progress):
        def advance(self, task, done, total, detail=""):
            with (tmp_path / "t.npy").open("r+b") as file:
                np.save(file, table[::-1])

    np.save(tmp_path / "t.npy", table)
    small = train(FIXED, tmp_path / "t.npy", training=steps(100), progress=Rewrite())
    assert small.loss == pytest.approx(train(FIXED, table, training=steps(100)).loss, rel=1e-4)
    monkeypatch.setattr("fondue_tf.datasets.arrays._LARGEST_COPIED", 0)
    with pytest.raises(DataError, match="changed while it was in use"):
        train(
            FIXED,
            tmp_path / "t.npy",
            training=steps(100),
            progress=Rewrite(),
            run_dir=tmp_path / "a",
        )
    assert not (tmp_path / "a/model.keras").exists()


def test_damaged_evidence_blocks_nothing(table, tmp_path):
    train(FIXED, table, training=steps(100), run_dir=tmp_path)
    (tmp_path / "evidence.npz").write_bytes(b"PK")
    with pytest.warns(RunWarning, match="lacks some charts"):
        write_report(tmp_path)
    with pytest.warns(RunWarning, match="lacks some charts"):
        assert train(FIXED, table, training=steps(200), run_dir=tmp_path).status == "ok"


def test_a_denied_lock_names_the_permission(table, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EACCES, "refused")

    monkeypatch.setattr(filelock.BaseFileLock, "acquire", refuse)
    with pytest.raises(ResourceError, match="Get permission"):
        train(FIXED, table, training=steps(50), run_dir=tmp_path / "b")
