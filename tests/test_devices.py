import sys

import pytest

from fondue_tf import backend
from fondue_tf.backend import devices

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="writes a shell script")


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Puts an `nvidia-smi` with the given body on the path, beside a backend that sees no GPU."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "gpu_names", list)

    def install(body):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


def test_a_card_that_the_backend_cannot_load_gets_a_remedy(driver, monkeypatch):
    driver("echo NVIDIA A100; echo NVIDIA A100")
    warning = backend.unused_gpu_warning()
    assert all(part in warning for part in ("(NVIDIA A100)", "pip install", "--device=cpu"))
    monkeypatch.setattr(devices, "gpu_names", lambda: ["NVIDIA A100"])
    assert backend.unused_gpu_warning() is None


@pytest.mark.parametrize(("visible", "warns"), [("", 0), ("-1", 0), ("NoDevFiles", 0), ("1,2", 1)])
def test_a_hidden_card_is_no_cause_for_a_warning(driver, monkeypatch, visible, warns):
    driver("echo NVIDIA A100")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert bool(backend.unused_gpu_warning()) == warns


def test_no_driver_is_no_cause_for_a_warning(driver):
    assert backend.unused_gpu_warning() is None
    driver("echo NVIDIA-SMI has failed; exit 9")
    assert backend.unused_gpu_warning() is None
