import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from fondue_tf import (
    VAE,
    ModelConfig,
    TrainConfig,
    backend,
    load_data,
    load_model,
    load_run,
    models,
    train,
)
from fondue_tf.errors import ConfigError, DataError, RunError
from fondue_tf.evaluation.losses import held_out_terms, loss_terms
from fondue_tf.records.request import Request
from fondue_tf.training.adam_loop import AdamLoop
from fondue_tf.training.schedule import Schedule


@given(n=st.integers(1, 90), batch_size=st.integers(1, 40), start=st.integers(0, 9))
def test_each_epoch_visits_every_row_from_any_start(n, batch_size, start):
    rows = np.arange(n) * 2
    schedule = Schedule(rows, min(batch_size, n), seed=0)
    steps = TrainConfig(batch_size=batch_size, epochs=3).length(n)
    batches = np.array(list(schedule.batches(0, steps)))
    for epoch in batches.reshape(3, -1):
        assert set(epoch) == set(rows)
        assert len(epoch) - n < batch_size
    assert [b.tolist() for b in schedule.batches(start, steps)] == batches[start:].tolist()


def test_the_order_differs_by_epoch_and_by_seed():
    schedules = [Schedule(np.arange(100), 50, seed) for seed in (0, 1)]
    assert len({tuple(batch) for schedule in schedules for batch in schedule.batches(0, 4)}) == 8


def test_the_paper_preset():
    search = Request(preset="fondue_paper").resolve("search")
    assert search.training.length(663_552) == 10_368  # 90% of dSprites
    assert (search.training.learning_rate, search.training.adam_epsilon) == (1e-4, 1e-8)
    assert search.model.architecture == "conv_2x2"
    assert Request(preset="fondue_paper").resolve("train").training.steps == 300_000


@pytest.fixture(scope="module")
def trained(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return train(VAE(12, 5), table, training=TrainConfig(steps=433), run_dir=folder)


def test_training_learns_in_exactly_the_steps_asked_for(trained, table):
    assert (trained.status, trained.train_steps) == ("ok", 433)
    assert int(trained.model.optimizer.iterations.numpy()) == 433
    assert trained.loss == pytest.approx(trained.reconstruction + trained.kl)
    error = (trained.model.reconstruct(table) - table) / table.std(axis=0)
    assert np.mean(error**2) < 0.1  # in the table's own units


def test_the_folder_holds_the_run_and_the_preprocessing(trained, table):
    run = load_run(trained.run_dir)
    assert run.result == trained
    assert run.config["settings"]["likelihood"] == "gaussian"
    assert run.evidence()["curve"][:, 0].tolist() == [200, 400, 433]
    loaded = load_model(trained.run_dir)
    np.testing.assert_array_equal(loaded.encode(table), trained.model.encode(table))
    assert int(loaded.optimizer.iterations.numpy()) == 433
    sampled = loaded.sample(500)
    assert (abs(sampled.mean(axis=0) - table.mean(axis=0)) < 0.3 * table.std(axis=0)).all()


def test_a_finished_run_is_loaded_and_not_repeated(trained, table, monkeypatch):
    monkeypatch.setattr(
        "fondue_tf.training.trainer.Trainer.run", lambda *_, **__: pytest.fail("trained again")
    )
    model = VAE(12, 5)
    assert train(model, table, run_dir=trained.run_dir) == trained
    np.testing.assert_array_equal(model.encode(table), trained.model.encode(table))


@pytest.mark.bitwise
def test_more_steps_go_on_to_the_same_model_as_one_training(trained, table, tmp_path):
    model = ModelConfig(latent_dim=5, likelihood="gaussian")
    train(model, table, training=TrainConfig(steps=120), run_dir=tmp_path)
    longer = train(ModelConfig(), table, training=TrainConfig(steps=433), run_dir=tmp_path)
    assert longer.loss == trained.loss
    assert load_run(tmp_path).evidence()["curve"][:, 0].tolist() == [120, 320, 433]
    with pytest.raises(RunError, match="only be made longer"):
        train(model, table, training=TrainConfig(steps=120), run_dir=tmp_path)


def test_callbacks_see_real_epochs_and_change_no_number(trained, table, capsys):
    history, batches = keras.callbacks.History(), []
    counter = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: batches.append(i))
    state = np.random.get_state()[1].tolist()  # noqa: NPY002
    result = train(VAE(12, 5), table, training=TrainConfig(steps=433), callbacks=[history, counter])
    assert (len(batches), max(batches)) == (433, 12)  # 810 rows make 13 batches
    assert len(history.history["val_loss"]) == 34
    assert result.loss == pytest.approx(trained.loss, rel=5e-3)
    assert result.run_dir is None
    assert capsys.readouterr() == ("", "")
    assert state == np.random.get_state()[1].tolist()  # noqa: NPY002


def test_validation_counts_a_layers_penalty_and_calls_the_test_hooks(table):
    layer = keras.layers.Dense(8, kernel_regularizer=keras.regularizers.L2(0.5))
    model = VAE(12, 2, beta=3, encoder=keras.Sequential([layer]))
    history, tested = keras.callbacks.History(), []
    hook = keras.callbacks.LambdaCallback(on_test_end=tested.append)
    train(model, table, training=TrainConfig(epochs=1), callbacks=[history, hook])
    [loss], [reconstruction], [kl] = (
        history.history[f"val_{name}"] for name in ("loss", "reconstruction", "kl")
    )
    penalty = 0.5 * np.square(layer.get_weights()[0]).sum()
    assert loss == pytest.approx(reconstruction + 3 * kl + penalty, rel=1e-5)
    assert tested == [{"loss": loss, "reconstruction": reconstruction, "kl": kl}]


def test_the_loss_on_a_few_rows_is_not_that_of_their_luck(trained, table):
    model, few = trained.model, load_data(table[:12]).whole()
    found = [held_out_terms(model, few, seed).loss for seed in range(5)]
    many = loss_terms(model, load_data(table[:12].repeat(2_000, axis=0)).whole(), seed=9).loss
    np.testing.assert_allclose(found, many, atol=0.15)  # One draw a row strays by about 0.5.


@pytest.mark.slow
def test_a_bright_background_spares_the_units_of_an_mlp(tmp_path):
    def alive(model):
        first = model.encoder.activations(images / np.float32(255))["dense_1"]
        return (keras.ops.convert_to_numpy(first) > 0).any(axis=0).mean()

    images, training = 255 - load_data("sprites").inputs[:600], TrainConfig(steps=200)
    train(VAE((32, 32), 8), images, training=training, run_dir=tmp_path)
    centred, plain = load_model(tmp_path), VAE((32, 32), 8, encoder=models.DenseEncoder())
    train(plain, images, training=training)
    assert (centred.encoder.background, plain.encoder.background) == (1, 0)
    assert alive(centred) > 3 * alive(plain)


def test_a_callback_can_stop_training():
    class Stop(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.model.stop_training = True

    images = np.random.default_rng(0).integers(0, 2, (100, 9, 9), np.uint8)
    model = VAE((9, 9), 2, architecture="conv")
    result = train(model, images, training=TrainConfig(epochs=5), callbacks=[Stop()])
    assert (result.status, result.train_steps) == ("ok", 2)


def test_a_nan_loss_stops_the_run_as_diverged(table, tmp_path):
    training = TrainConfig(steps=5000, learning_rate=1e3)
    result = train(VAE(12, 3), table, training=training, run_dir=tmp_path)
    assert (result.status, result.loss) == ("diverged", None)
    assert result.train_steps <= 100
    assert "learning_rate" in result.advice
    assert not (tmp_path / "model.keras").exists()


def test_a_last_step_that_ruins_the_weights_is_diverged_too(table):
    result = train(VAE(12, 3), table, training=TrainConfig(steps=1, learning_rate=1e6))
    assert result.status == "diverged"


def test_mistakes_leave_no_folder(table, tmp_path):
    with pytest.raises(DataError, match="shape"):
        train(VAE(11, 3), table, run_dir=tmp_path / "run")
    with pytest.raises(DataError, match="constant"):
        train(VAE(3, 3), np.ones((50, 3)), run_dir=tmp_path / "run")
    with pytest.raises(ConfigError, match="TrainConfig"):
        train(VAE(12, 3), table, training={"steps": 1}, run_dir=tmp_path / "run")
    unsavable = VAE(12, 3, encoder=models.Encoder([keras.layers.Dense(3)]))
    with pytest.raises(ConfigError, match="get_config"):
        train(unsavable, table, run_dir=tmp_path / "run")
    assert not list(tmp_path.iterdir())


FIXED = ModelConfig(3, likelihood="gaussian", hidden_units=16)


def steps(count):
    return TrainConfig(steps=count)


@pytest.mark.slow
def test_training_with_no_length_stops_and_keeps_its_best():
    values, config = load_breast_cancer().data, ModelConfig(8, likelihood="gaussian")
    result = train(config, values)
    assert result.best_step < result.train_steps < 6_000
    assert result.loss < train(config, values, training=steps(6_000)).loss


def test_a_second_model_of_one_shape_is_not_compiled_again(table, monkeypatch):
    first = train(FIXED, table, training=steps(50))
    monkeypatch.setattr(backend, "trace", lambda *_: pytest.fail("compiled again"))
    assert train(FIXED, table, training=steps(50), seed=1).loss != first.loss


def test_streamed_data_trains_as_resident_data_does(table, monkeypatch):
    resident = train(FIXED, table, training=steps(120)).loss
    monkeypatch.setattr("fondue_tf.training.feeding.CPU_SHARE", 0)
    monkeypatch.setattr("fondue_tf.training.feeding.GPU_SHARE", 0)
    assert train(FIXED, table, training=steps(120)).loss == pytest.approx(resident, rel=1e-4)


def test_a_device_that_runs_out_of_memory_streams_the_rows(table, monkeypatch):
    def run(loop, data, *arguments, **controls):
        if len(data.inputs) != 50 * 64:
            raise MemoryError
        return usual(loop, data, *arguments, **controls)

    resident, usual = train(FIXED, table, training=steps(120)).loss, AdamLoop.run
    monkeypatch.setattr(AdamLoop, "run", run)
    assert train(FIXED, table, training=steps(120)).loss == pytest.approx(resident, rel=1e-4)


def test_a_loops_state_does_not_follow_the_models_variables():
    model = VAE(4, 2, hidden_units=4)
    model.compile("adam")
    model.optimizer.build(model.trainable_variables)
    state = AdamLoop(model).state
    before = [np.array(each) for each in (*state.weights, *state.slots)]
    for variable in (*model.trainable_variables, *model.optimizer.variables[2:]):
        variable.assign(variable + 1)
    for then, now in zip(before, (*state.weights, *state.slots), strict=True):
        np.testing.assert_array_equal(then, now)
