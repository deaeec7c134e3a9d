"""Whatever stops a run, the same call ends with the numbers of one that was left alone."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from fondue_tf import (
    ModelConfig,
    Progress,
    TrainConfig,
    find_latent_dim,
    load_run,
    train,
    write_report,
)
from fondue_tf.errors import ResourceError, RunError, RunWarning
from fondue_tf.training import trainer

MODEL = ModelConfig(latent_dim=4, hidden_units=16)
TINY = ModelConfig(hidden_units=16)
STEPS = TrainConfig(steps=400)


class At(Progress):
    """Does something at one step, and notes the step from which training went on."""

    def __init__(self, step=None, action=None):
        self.step, self.action, self.first = step, action, None

    def advance(self, task, done, total, detail=""):
        self.first = done if self.first is None else self.first
        if detail and done == self.step:
            self.action()


def interrupt():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def _interruptible():
    """A shell's background job starts with Ctrl-C ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.fixture(scope="module")
def alone(table):
    return train(MODEL, table, training=STEPS)


@pytest.fixture
def saving_often(monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_EVERY", 0)


def resumed_from(table, folder, alone):
    progress = At()
    result = train(ModelConfig(), table, run_dir=folder, progress=progress)
    assert (result.train_steps, result.loss) == (400, alone.loss)
    return progress.first


def test_ctrl_c_saves_first(table, tmp_path, alone):
    with pytest.raises(KeyboardInterrupt):
        train(MODEL, table, training=STEPS, run_dir=tmp_path, progress=At(150, interrupt))
    assert load_run(tmp_path).result is None
    assert resumed_from(table, tmp_path, alone) == 200
    assert not (tmp_path / "checkpoints").exists()


def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(
    table, tmp_path, alone, saving_often
):
    with pytest.raises(KeyboardInterrupt):
        train(MODEL, table, training=STEPS, run_dir=tmp_path, progress=At(150, interrupt))
    newest = tmp_path / "checkpoints" / "model-200.npz"
    newest.write_bytes(newest.read_bytes()[:-999])
    with pytest.warns(RunWarning, match="model-200.npz is damaged"):
        assert resumed_from(table, tmp_path, alone) == 150


def test_a_full_disk_loses_nothing_that_was_saved(table, tmp_path, alone, saving_often):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    progress = At(150, lambda: patch.setattr(os, "fsync", full))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ResourceError, match="No space left"):
        train(MODEL, table, training=STEPS, run_dir=tmp_path, progress=progress)
    assert not list(tmp_path.rglob(".partial*"))
    assert resumed_from(table, tmp_path, alone) == 150


def test_a_live_lock_refuses_and_a_dead_one_does_not(table, tmp_path, alone):
    hold = (
        "import filelock, sys; lock = filelock.FileLock('.lock'); lock.acquire(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", hold], cwd=tmp_path, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(RunError, match="Another process"):
            train(MODEL, table, training=STEPS, run_dir=tmp_path)
        holder.kill()
    assert (tmp_path / ".lock").exists()
    assert train(MODEL, table, training=STEPS, run_dir=tmp_path).loss == alone.loss


def test_a_search_stopped_while_it_lengthens(table, tmp_path):
    arguments = {"method": "single", "model": ModelConfig(hidden_units=16), "max_steps": 2000}
    with pytest.raises(KeyboardInterrupt):
        find_latent_dim(table, **arguments, run_dir=tmp_path, progress=At(1400, interrupt))
    progress = At()
    cut = find_latent_dim(table, run_dir=tmp_path, progress=progress)
    whole = find_latent_dim(table, **arguments)
    assert progress.first == 1450
    assert (cut.fit, cut.checks, cut.train_steps) == (whole.fit, whole.checks, whole.train_steps)
    assert [t.gap for t in cut.trials] == [t.gap for t in whole.trials]


@pytest.mark.slow
def test_pruning_goes_on_from_the_last_size_that_it_finished(table, tmp_path, saving_often):
    class Stop(Progress):
        def advance(self, task, done, total, detail=""):
            if task == "Size 2":
                interrupt()

    with pytest.raises(KeyboardInterrupt):
        find_latent_dim(table, model=TINY, run_dir=tmp_path, progress=Stop())
    assert "Not finished" in write_report(tmp_path).read_text("utf-8")
    progress = mock.Mock(Progress)
    cut = find_latent_dim(table, run_dir=tmp_path, progress=progress)
    assert progress.advance.call_args_list[0].args[0] == "Size 2"
    assert timeless(cut.to_dict()) == timeless(find_latent_dim(table, model=TINY).to_dict())


def timeless(value):
    if isinstance(value, dict):
        return {k: timeless(v) for k, v in value.items() if k not in ("seconds", "run_dir")}
    return [timeless(each) for each in value] if isinstance(value, list) else value


# The real command, but saving five times a second, so that a kill may land in a write.
OFTEN = (
    "import sys; from fondue_tf import backend; backend.configure_process(); backend.load(); "
    "from fondue_tf.training import trainer; trainer.SAVE_EVERY = 0.2; "
    "from fondue_tf.cli.main import main; sys.exit(main())"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "train t.npy --steps=12000",
        "search t.npy --steps=12000 --method=single",
        "search t.npy --steps=3000 --method=fondue",
    ],
)
def test_killed_again_and_again(python, fondue, table, tmp_path, words):
    np.save(tmp_path / "t.npy", table)
    command = ["-c", OFTEN, *words.split(), "--json"]

    def saved():
        return set((tmp_path / "cut").glob("checkpoints/[!.]*.npz"))

    for how, code in ((signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        before = saved()
        with subprocess.Popen([sys.executable, *command, "--run_dir=cut"], cwd=tmp_path) as process:
            while process.poll() is None and saved() <= before:
                time.sleep(0.05)
            time.sleep(0.3)
            process.send_signal(how)
        assert process.returncode == code
    python("-m", "fondue_tf", "report", "cut")
    assert "Not finished" in (tmp_path / "cut" / "report.html").read_text("utf-8")
    cut, whole = (fondue(*command[2:], f"--run_dir={d}")[1] for d in ("cut", "whole"))
    assert "error" not in whole
    assert timeless(cut) == timeless(whole)


MANY = """
import gc, psutil, numpy as np, fondue_tf
fondue_tf.backend.configure_process()
images, training = np.load("t.npy"), fondue_tf.TrainConfig(steps=4)
for seed in range(50):
    fondue_tf.train(fondue_tf.ModelConfig(architecture="mlp"), images, training=training, seed=seed)
    gc.collect()
    print(psutil.Process().memory_info().rss / 2**20)
"""


@pytest.mark.slow
def test_memory_stays_flat_over_many_models(python, tmp_path):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).integers(0, 256, (99, 16, 16), np.uint8))
    megabytes = np.array(python("-c", MANY).stdout.split(), float)
    assert len(megabytes) == 50
    assert np.polyfit(range(45), megabytes[5:], 1)[0] < 1, megabytes.round()


class Fuse(Progress):
    """Counts the reports of a search, and has the process killed a little after one of them."""

    def __init__(self, report=None, delay=0.0):
        self.report, self.delay, self.count = report, delay, 0

    def advance(self, task, done, total, detail=""):
        self.count += 1
        if self.count == self.report:
            threading.Timer(self.delay, os.kill, (os.getpid(), signal.SIGKILL)).start()


def search_until_killed(table, folder, report, delay):
    trainer.SAVE_EVERY = 0
    find_latent_dim(table, model=TINY, max_dim=3, run_dir=folder, progress=Fuse(report, delay))
    time.sleep(60)


def bent_table(rng):
    bent = np.sin(rng.uniform(-2, 2, (1500, 1)) * np.linspace(0.6, 1.8, 8) + np.arange(8))
    return bent + 0.15 * rng.normal(size=(1500, 8))


def table_with_gaps(rng):
    """The linear model counts its factors, and its gaps make the model train."""
    table = rng.normal(size=(600, 2)).repeat(4, axis=1) + 0.7 * rng.normal(size=(600, 8))
    return pd.DataFrame(np.where(rng.random(table.shape) < 0.1, np.nan, table)).add_prefix("x")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("make", "decided_by", "moments"), [(bent_table, "network", 20), (table_with_gaps, "linear", 3)]
)
def test_a_search_killed_at_any_moment_gives_the_same_answer(make, decided_by, moments, tmp_path):
    fuse, rng = Fuse(), np.random.default_rng(0)
    table = make(rng)
    alone = find_latent_dim(table, model=TINY, max_dim=3, progress=fuse)
    assert alone.decided_by == decided_by
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["fondue_tf.search.find", "fondue_tf.report.run_page"])
    for number, report in enumerate(np.linspace(1, fuse.count, moments).astype(int)):
        folder = tmp_path / str(number)
        delay = rng.uniform(0, 0.2)
        process = forks.Process(target=search_until_killed, args=(table, folder, report, delay))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        resumed = find_latent_dim(table, run_dir=folder)
        assert timeless(resumed.to_dict()) == timeless(alone.to_dict()), report
        np.testing.assert_array_equal(resumed.model.encode(table), alone.model.encode(table))
