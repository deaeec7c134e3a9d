import contextlib
import html
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import distributed
import numpy as np
import pandas as pd
import psutil
import pytest

from fondue_tf import LogProgress, Progress, load_run, sweep, write_report
from fondue_tf.errors import ConfigError, RunWarning
from fondue_tf.sweeps import Pool, cluster, remember

SPEC = """
command = "train"
[settings]
source = "=t.npy"
hidden-units = 16
likelihood = "gaussian"
steps = {steps}
[grid]
latent_dim = [1, 3]
seed = {seeds}
"""


@pytest.fixture
def spec(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=t.npy", table)

    def write(steps=200, seeds=(0,)):
        Path("spec.toml").write_text(SPEC.format(steps=steps, seeds=list(seeds)), "utf-8-sig")
        return "spec.toml"

    return write


@pytest.mark.parametrize(("count", "is_told"), [(5, False), (60, True)])
def test_many_runs_in_one_process_are_told_how_to_keep_memory_flat(count, is_told):
    progress = Mock(Progress)
    list(Pool().run({str(n): bool for n in range(count)}, progress))
    assert ("--workers" in progress.note.call_args_list[0].args[0]) == is_told


def test_shards_share_one_table_and_a_rerun_does_nothing(fondue, spec, monkeypatch):
    code, out, err = fondue("sweep", spec(), "--shard=1/2", "--json")
    assert (code, [row["status"] for row in out["runs"]]) == (0, ["pending", "ok"])
    assert "1 runs lie ahead" in err
    assert fondue("sweep", "spec.toml", "--shard=0/2")[0] == 0

    monkeypatch.setattr(
        "fondue_tf.training.loop.Loop.run", lambda *_, **__: pytest.fail("trained again")
    )
    assert "2 runs: 2 ok" in fondue("sweep", "spec.toml")[1]
    rows = pd.read_csv(out["output"])
    assert rows.latent_dim.tolist() == [1, 3]
    assert rows.source.tolist() == ["'=t.npy"] * 2  # text, and no formula, in a spreadsheet
    losses = [load_run(Path(out["run_dir"], "runs", name)).result.loss for name in rows.run]
    assert rows.loss.tolist() == pytest.approx(losses)
    assert losses[1] < losses[0]


def test_a_training_sweep_counts_the_latents_in_use_where_the_kl_is_a_true_one(spec):
    settings = {"source": "=t.npy", "steps": 1500, "hidden_units": 16, "latent_dim": 6}
    settings |= {"likelihood": "gaussian", "learning_rate": 0.01}
    grid = {"covariance": ["diagonal", "none"]}
    result = sweep({"command": "train", "settings": settings, "grid": grid})
    assert [row["informative_dim"] for row in result.runs] == [3, None]  # It has three factors.


def test_a_failed_run_does_not_stop_the_rest_and_is_tried_again(fondue, spec, table):
    runs = [{"source": "later.npy"}, {"architecture": "conv"}, {}]
    settings = {"source": "=t.npy", "steps": 400, "hidden_units": 8, "likelihood": "gaussian"}
    Path("s.json").write_text(json.dumps({"command": "train", "settings": settings, "runs": runs}))
    code, out, _ = fondue("sweep", "s.json", "--json")
    assert (code, [row["status"] for row in out["runs"]]) == (3, ["failed", "failed", "ok"])
    assert "later.npy" in out["runs"][0]["advice"]
    assert "needs images" in out["runs"][1]["advice"]
    np.save("later.npy", table[:200])
    code, out, _ = fondue("sweep", "s.json", "--json")
    assert [row["status"] for row in out["runs"]] == ["ok", "failed", "ok"]


@pytest.mark.parametrize("rates", [[1e30, 1e-3], [1e30]])
def test_the_page_never_names_a_diverged_run_as_the_best(spec, rates):
    settings = {"source": "=t.npy", "steps": 50, "hidden_units": 8}
    result = sweep({"command": "train", "settings": settings, "grid": {"learning_rate": rates}})
    diverged, *others = result.runs
    assert (diverged["status"], result.status) == ("diverged", "incomplete")
    page = html.unescape(write_report(result.run_dir).read_text("utf-8"))
    [command] = re.findall(r'id="next">(.*?)</pre>', page, re.S)
    assert ("lowest loss" in page) == bool(others)
    assert all(row["run"] in command and diverged["run"] not in command for row in others)


def test_shards_that_write_one_file_at_once_have_temporary_names_of_their_own(
    tmp_path, monkeypatch
):
    both, names, replace = threading.Barrier(2, timeout=10), [], Path.replace

    def replace_together(temporary, target):
        names.append(temporary.name)
        both.wait()
        return replace(temporary, target)

    monkeypatch.setattr(Path, "replace", replace_together)
    with ThreadPoolExecutor(2) as shards:
        found = list(shards.map(lambda n: remember(tmp_path / "r.json", lambda: [n] * 99), (0, 1)))
    assert len(set(names)) == 2
    assert all(each in ([0] * 99, [1] * 99) for each in found)
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"command": "encode"}, {}, "command must be"),
        ({"grid": {"latent_dims": [1]}}, {}, "latent_dims"),
        ({"grid": {"seed": 3}}, {}, "must be a list"),
        ({"grid": {"steps": [10, -1]}}, {}, "steps must be"),
        ({"settings": {}}, {}, "source"),
        ({}, {"shard": "2/2"}, "from 0 to n − 1"),
        ({}, {"workers": 2, "scheduler": "s.json"}, "Give one"),
    ],
)
def test_mistakes_are_named_before_any_run(tmp_path, change, arguments, message):
    spec = {"command": "train", "settings": {"source": "digits"}} | change
    with pytest.raises(ConfigError, match=message):
        sweep(spec, run_dir=tmp_path / "sweep", **arguments)
    assert not list(tmp_path.iterdir())


def test_each_worker_has_a_gpu_and_cores_of_its_own():
    with pytest.warns(RunWarning, match="one for each GPU"):
        each = cluster.environments(3, ["4", "7"], range(6))
    assert [env["CUDA_VISIBLE_DEVICES"] for env in each] == ["4", "7"]
    assert [env["FONDUE_WORKER_CORES"] for env in each] == ["0,2,4", "1,3,5"]
    assert {env["OMP_NUM_THREADS"] for env in each} == {"3"}


def wait_for(find, process):
    while not (found := find()):
        assert process.poll() is None, "it ended too soon"
        time.sleep(0.1)
    return found


def holders(process):
    """Those of our command's own descendants that hold the lock of one of its runs."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [
                child
                for file in child.open_files()
                if file.path.endswith(".lock") and "-train-" in file.path
            ]
    return found


@pytest.mark.slow
def test_a_killed_worker_and_a_killed_sweep_change_no_number(spec, python):
    command = [sys.executable, "-m", "fondue_tf", "sweep", spec(3000, (0, 1)), "--device=cpu"]
    with subprocess.Popen([*command, "--workers=2", "--run_dir=dask"]) as process:
        wait_for(lambda: holders(process), process)[0].kill()
    assert process.returncode == 0

    with subprocess.Popen([*command, "--run_dir=cut"]) as process:
        [first, *_] = wait_for(lambda: list(Path("cut").glob("runs/*/report.html")), process)
        time.sleep(1)
        os.kill(process.pid, signal.SIGKILL)
    written = first.stat().st_mtime_ns
    assert "done already" in python(*command[1:], "--run_dir=cut").stderr
    assert first.stat().st_mtime_ns == written

    dask, cut = (pd.read_csv(f"{name}/results.csv") for name in ("dask", "cut"))
    assert dask.status.tolist() == cut.status.tolist() == ["ok"] * 4
    assert dask.loss.tolist() == pytest.approx(cut.loss.tolist(), rel=1e-3)  # other threads


@pytest.mark.slow
def test_local_workers_are_replaced_before_their_memory_grows(monkeypatch):
    monkeypatch.setattr(cluster, "TASKS_PER_WORKER", 2)
    tasks = dict.fromkeys("abc")
    ends = dict(cluster.run(lambda *_: str(os.getpid()), tasks, 1, None, "cpu"))
    assert ends["a"] == ends["b"] != ends["c"]
    assert not psutil.pid_exists(int(ends["a"]))


@pytest.mark.slow
def test_a_plain_script_starts_workers_with_their_threads_and_keeps_its_environment(
    python, tmp_path
):
    (tmp_path / "script.py").write_text(
        """
import os, threadpoolctl
from fondue_tf import backend
from fondue_tf.sweeps import cluster

def threads(*_):
    return {p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"}

before = dict(os.environ)
assert dict(cluster.run(threads, {"a": 0}, 1, None, "cpu")) == {"a": {backend.cpu_count()}}
assert dict(os.environ) == before
print(__file__)
"""
    )
    assert python("script.py").stdout.count("script.py") == 1


@pytest.mark.slow
def test_a_workers_progress_is_shown_while_its_task_runs(tmp_path):
    seen, notes = tmp_path / "seen", []

    def task(progress):
        progress._every = 0
        for step in range(600):
            progress.advance("Size 3", step, 600, "loss 9.5")
            if seen.exists():
                return
            time.sleep(0.05)
        raise TimeoutError

    progress = LogProgress(lambda line: (notes.append(line), seen.touch()))
    assert list(Pool(1, device="cpu").run({"search": task}, progress)) == [("search", None)]
    assert re.fullmatch(r"search: Size 3: \d/600, loss 9.5, .* left", notes[0])


@pytest.mark.slow
def test_a_cluster_that_exists(spec):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as existing:
        result = sweep(spec(), scheduler=existing.scheduler_address)
    assert [row["status"] for row in result.runs] == ["ok", "ok"]
