import dataclasses
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fondue_tf import ModelConfig, TrainConfig, backend, load_data, preprocessing, train
from fondue_tf.backend import devices
from fondue_tf.training import feeding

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


@pytest.mark.parametrize(
    ("in_use", "mebibytes"),
    [("NVIDIA A100", 81_920), ("NVIDIA T400", 2_048), ("NVIDIA A100 MIG 1g.10gb", 8_192)],
)
def test_the_memory_is_that_of_the_card_in_use(driver, monkeypatch, in_use, mebibytes):
    driver("echo NVIDIA T400, 2048; echo NVIDIA A100, 81920; echo NVIDIA GB10, [N/A]")
    monkeypatch.setattr(devices, "gpu_names", lambda: [in_use, "NVIDIA T400"])
    assert backend.gpu_memory.__wrapped__() == mebibytes * 2**20


@pytest.fixture
def uploads(monkeypatch):
    """Has the feeds believe in a GPU, and lists those that copy their rows to it."""
    made, upload = [], feeding.Feed._upload
    card = SimpleNamespace(gpu_names=lambda: ["NVIDIA A100"], gpu_memory=lambda: 2**30)
    monkeypatch.setattr(feeding, "backend", card)
    monkeypatch.setattr(feeding, "_uploaded", {})
    monkeypatch.setattr(feeding.Feed, "_upload", lambda feed: made.append(feed) or upload(feed))
    return made


IMAGES = np.random.default_rng(0).integers(0, 256, (200, 8, 8, 1), np.uint8)


def test_runs_on_the_same_images_upload_them_once(uploads, tmp_path):
    def loss(run_dir):
        model, training = ModelConfig(2, hidden_units=4), TrainConfig(steps=2)
        return train(model, IMAGES.copy(), training=training, run_dir=run_dir).loss

    assert loss(tmp_path / "first") == loss(tmp_path / "second")
    assert len(uploads) == 1


def test_other_images_rows_or_scaling_are_never_served_from_the_card(uploads):
    def check(part, schema):
        feed = feeding.Feed(part, schema, shares=True)
        found = np.asarray(feed.take(np.arange(1))[0].inputs)[: len(feed)]
        np.testing.assert_array_equal(found, schema.batch(part).inputs)
        assert len(feeding._uploaded) == 1
        return feed

    images = IMAGES.copy()
    part = load_data(images).whole()
    schema = preprocessing.fit(part)
    check(part, schema)
    images[:] = 255 - images
    check(part, schema)
    images[1, 0, 0] += 1  # No spot check reads this row.
    check(part := load_data(images).whole(), schema)
    check(part._replace(rows=part.rows[[0, 2, 1, *range(3, 200)]]), schema)
    assert check(part, dataclasses.replace(schema, high=300.0)).release()
    assert (len(uploads), feeding._uploaded) == (5, {})
