import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import fondue_tf
from fondue_tf import backend
from fondue_tf.cli import terminal
from fondue_tf.dimension import MLE

ROOT = Path(__file__).parents[2]


def test_dimension(fondue, table):
    np.save("t.npy", np.vstack([table, table[:3]]))
    code, out, err = fondue("dimension", "t.npy", "--k=10", "--max-samples", 5000, "--json")
    fitted = MLE(10).fit(table)
    assert code == 0
    assert out["dimension"] == pytest.approx(fitted.dimension_)
    assert out["standard_error"] == pytest.approx(fitted.standard_error_)
    assert (out["n_samples"], out["n_features"], out["n_duplicates"]) == (900, 12, 3)
    assert [f"Warning: {warning}" in err for warning in out["warnings"]] == [True]
    assert (
        f"Intrinsic dimension: {fitted.dimension_:.2f} ±"
        in fondue("dimension", "t.npy", "--k=10")[1]
    )


def test_train_finds_its_folder_again(fondue):
    command = ["train", "digits", "--epochs=8", "--latent_dim=4", "--beta=2"]
    code, out, _ = fondue(*command, "--json")
    assert (code, out["status"], out["train_steps"]) == (0, "ok", 208)
    assert out["run_dir"].startswith("runs/digits-train-")
    assert fondue_tf.load_model(out["run_dir"]).beta == 2
    code, text, err = fondue(*command)
    assert f"Held-out loss: {out['loss']:.2f}" in text
    assert "finished already" in err


@pytest.mark.slow
def test_search_in_a_fresh_process_is_quiet_and_prints_a_table(python, fondue, table, tmp_path):
    np.save(tmp_path / "t [red].npy", table)
    command = ["search", "t [red].npy", "--method=fondue", "--steps=400"]
    done = python("-m", "fondue_tf", *command, "--json")
    out = json.loads(done.stdout)
    assert (out["status"], out["latent_dim"], out["warnings"]) == ("ok", 3, [])
    assert {"informative_dim", "data_dimension", "models_trained", "train_steps", "seconds"} < set(
        out
    )
    assert {"latent_dim", "mean_dimension", "sampled_dimension", "seconds"} < set(out["trials"][0])
    assert all(
        line.startswith(("Read t [red].npy", "The data", "Size "))
        for line in done.stderr.splitlines()
    )

    code, text, _ = fondue(*command)
    rows = [line.split()[:2] for line in text.splitlines()]
    assert all([str(t["latent_dim"]), f"{t['mean_dimension']:.2f}"] in rows for t in out["trials"])
    assert code == 0
    assert "Latent size: 3" in text


@pytest.mark.parametrize("command", ["train", "search"])
def test_diverging_exits_3_with_null_and_no_nan(fondue, command):
    words = [command, "digits", "--learning_rate=1e4", "--steps=500"]
    code, out, _ = fondue(*words, "--json")
    assert (code, out["status"]) == (3, "diverged")
    assert out["loss" if command == "train" else "latent_dim"] is None
    assert "a tenth of the --learning_rate" in fondue(*words)[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "required: COMMAND"),
        ("search nothing.npy", "There is no file nothing.npy"),
        ("search digits --stepz=3", "--stepz"),
        ("search digits --steps=many", "--steps"),
        ("search digits --steps=0", "--steps must be a whole number of at least 1; got 0"),
        ("search digits --threshold=nan", "threshold must be a finite number"),
        ("train digits --steps=1 --epochs=1", "Give only one"),
        ("train digits --likelihood=bernoulli --noise_scale=1", "is for --likelihood=gaussian"),
        ("train digits --seed=-1", "seed must be"),
        ("dimension digits --estimator=twonn --k=5", "--k: only for the mle"),
        ("dimension digits --k=2000", "Too few distinct rows"),
    ],
)
def test_bad_input_exits_2_with_one_message(fondue, words, message):
    code, out, err = fondue(*words.split(), "--json")
    assert (code, list(out)) == (2, ["error"])
    assert message in out["error"]
    assert message in err
    assert not Path("runs").exists()


def test_disk_memory_and_device_exit_4(fondue, monkeypatch):
    Path("file").touch()
    code, _, err = fondue("train", "digits", "--run_dir=file/run")
    assert (code, "Can't write file/run" in err) == (4, True)

    monkeypatch.setattr(backend.process, "gpu_names", list)
    code, _, err = fondue("dimension", "digits", "--device=gpu")
    assert (code, "finds no GPU" in err) == (4, True)

    monkeypatch.setattr("fondue_tf.dimension.exact.search", lambda *_: np.empty(2**60, np.uint8))
    code, _, err = fondue("dimension", "digits")
    assert (code, "--max_samples" in err) == (4, True)


def test_a_file_name_cannot_drive_the_terminal(fondue):
    assert "no file a\\x1b[2J[bold].npy" in fondue("dimension", "a\x1b[2J[bold].npy")[2]


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_time_left_leaves_out_the_compilation(monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    progress = terminal.TerminalProgress()
    for now, done in [(0, 0), (100, 50), (120, 150)]:
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        progress.advance("Size 3", done, 1000)
    progress.close()
    assert "0:02:50 left" in capsys.readouterr().err


@pytest.mark.parametrize(("method", "in_use"), [("single", 0), ("prune", None)])
def test_a_search_of_25_slow_steps_exits_3(fondue, method, in_use):
    words = ["search", "digits", "--steps=25", "--learning_rate=1e-4", f"--method={method}"]
    code, out, _ = fondue(*words, "--json")
    assert (code, out["status"], out["informative_dim"]) == (3, "undertrained", in_use)
    assert "Leave out --steps" in out["advice"]


def test_help_imports_neither_keras_nor_tensorflow(python):
    done = python("-X", "importtime", "-m", "fondue_tf", "search", "--help")
    assert "--threshold" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"keras", "tensorflow", "sklearn", "pandas"}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_says_first_that_python_is_too_old(tmp_path):
    old = tmp_path / "python"
    old.write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.1 || exit 1\n')
    old.chmod(0o755)
    command = ["make", "-s", "demo", f"PYTHON={old}", f"VENV={tmp_path}/venv"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode
    assert done.stderr.startswith(f"fondue_tf needs Python 3.11 to 3.14, and {old} is Python 3.9.1")
