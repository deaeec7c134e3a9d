import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from fondue_tf import backend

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
