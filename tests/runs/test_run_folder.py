"""A run folder loses nothing, whatever happens to its files."""

import errno
import signal
from pathlib import Path

import filelock
import numpy as np
import pytest

from fondue_tf import (
    ModelConfig,
    Progress,
    TrainConfig,
    load_model,
    load_run,
    train,
    write_report,
)
from fondue_tf.errors import DataError, ResourceError, RunWarning
from fondue_tf.runs import atomic

FIXED = ModelConfig(3, likelihood="gaussian", hidden_units=16)


def steps(count):
    return TrainConfig(steps=count)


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
    monkeypatch.setattr("fondue_tf.readers.arrays._LARGEST_COPIED", 0)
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
        train(FIXED, table, training=steps(50), run_dir=tmp_path)
