import json
import os
import socket
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from fondue_tf import backend

if "TF_XLA_FLAGS" not in os.environ:  # Every process of one run shares its compiled programs.
    COMPILED = tempfile.TemporaryDirectory(prefix="fondue-xla-")
    os.environ["TF_XLA_FLAGS"] = f"--tf_xla_persistent_cache_directory={COMPILED.name}"

# The tests compile far more than they train, and two processes share the cores.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

backend.configure_process()
backend.load()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """Each test has a cache of its own, and can reach no host but this one."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path_factory.mktemp("prepared")))
    monkeypatch.setenv("no_proxy", "*")
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        if host != "127.0.0.1":
            raise socket.gaierror(f"tests may not reach {host}")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


def pytest_runtest_setup(item):
    if item.get_closest_marker("bitwise") and backend.gpu_names():
        pytest.skip("a GPU may not repeat its numbers exactly")


@pytest.fixture(scope="session")
def rounding():
    """How far a network's outputs may move with its batch or device. A GPU multiplies in TF32."""
    return 3e-3 if backend.gpu_names() else 1e-5


@pytest.fixture(scope="session")
def real_data():
    """Opens a file of the real data, or skips the test."""
    folder = os.environ.get("FONDUE_TEST_DATA")
    if not folder:
        pytest.skip("FONDUE_TEST_DATA is unset; docs/development.md says what it should hold")
    return lambda name: Path(folder) / name


@pytest.fixture(scope="session")
def table():
    """Three factors, bent into twelve columns of mixed units."""
    rng = np.random.default_rng(0)
    values = np.tanh(rng.normal(size=(900, 3)) @ rng.normal(size=(3, 12)) / 2)
    values = values * np.logspace(-2, 3, 12) + np.arange(12) * 100
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def people():
    """A survey of three traits, with ratings, amounts, categories, missing cells and ids."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(3000, 3))
    items = 0.85 * traits.repeat(5, axis=1) + 0.53 * rng.normal(size=(3000, 15))
    frame = pd.DataFrame(items, columns=[f"{trait}{n}" for trait in "abc" for n in range(5)])
    for name in ("a0", "b0", "c0"):
        frame[name] = np.digitize(frame[name], [-1, -0.3, 0.4, 1.2]) + 1
    frame["a1"] = np.exp(frame["a1"] + 5)
    frame["b1"] = np.expm1(frame["b1"].clip(lower=0) * 3).round()
    frame["c1"] = np.array(["low", "@middle", "high"])[np.digitize(frame["c1"], [-0.5, 0.8])]
    frame["noise"] = rng.uniform(size=3000)
    frame["colour"] = rng.choice(["red", "green", "blue"], 3000, p=[0.9, 0.08, 0.02])
    for name in ("a2", "c1"):
        frame[name] = frame[name].mask(rng.random(3000) < 0.1)
    frame["batch no"], frame["side"] = 7, np.where(traits[:, 0] > 0, "left", "right")
    frame.insert(0, "id", [f"{number:04}" for number in range(3000)])
    return frame


@pytest.fixture(scope="session")
def pruned(people, tmp_path_factory):
    """The search of the first 2,000 people, with no flags but the label's."""
    from fondue_tf import find_latent_dim, load_data

    folder = tmp_path_factory.mktemp("pruned")
    people[:2000].to_csv(folder / "people.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        data = load_data(folder / "people.csv", label="side")
        return find_latent_dim(data, run_dir=folder / "run")


@pytest.fixture(scope="session")
def schema_of():
    """Gives the schema that a model of a source would save, without training one."""
    from fondue_tf import load_data
    from fondue_tf.datasets.splitting import Splitter
    from fondue_tf.preprocessing import restore
    from fondue_tf.preprocessing.column_schema import ColumnSchema

    def fit(source, **options):
        with warnings.catch_warnings(action="ignore"):
            data = Splitter.of(load_data(source, **options), 0).data
        return restore(json.loads(json.dumps(ColumnSchema.fit(data.whole()).to_config())))

    return fit


@pytest.fixture
def read(tmp_path):
    """Load a frame or a text through a CSV file."""
    from fondue_tf import load_data

    def load(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load_data(tmp_path / "t.csv", **options)

    return load


HOSTILE = ["<script>alert(1)</script>", "cost in $ or $k", "temp [degC]", "=1+1"]


@pytest.fixture(scope="session")
def pages(table, tmp_path_factory):
    """The folders of a search, a training, a sweep and a run that failed, with awkward names."""
    from fondue_tf import ModelConfig, TrainConfig, find_latent_dim, sweep, train

    root = tmp_path_factory.mktemp("pages")
    file = root / "<b>my & 'data' $x$.csv"
    pd.DataFrame(table, columns=[*HOSTILE, *"abcdefgh"]).assign(same=1).to_csv(file, index=False)
    small, settings = ModelConfig(hidden_units=32), {"source": file, "steps": 50, "hidden_units": 8}
    settings["likelihood"] = "gaussian"
    spec = {"command": "train", "settings": settings, "grid": {"latent_dim": [1, 3]}}
    with warnings.catch_warnings(action="ignore"):
        return {
            "search": find_latent_dim(file, model=small, run_dir=root / "search"),
            "single": find_latent_dim(file, method="single", model=small, run_dir=root / "single"),
            "train": train(small, "sprites", training=TrainConfig(steps=400), run_dir=root / "t"),
            "sweep": sweep(spec, run_dir=root / "sweep"),
            "doubt": find_latent_dim(file, model=small, max_steps=10, run_dir=root / "doubt"),
        }


@pytest.fixture
def fondue(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. Gives the code, stdout and stderr."""
    from fondue_tf.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in words else out, err

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a fresh Python process that must succeed."""

    def run(*words, **env):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | env
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
