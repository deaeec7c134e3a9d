"""Folds that are pruned side by side give what they give one after another."""

import threading

import numpy as np
import pytest

from fondue_tf import ModelConfig, Progress, backend, find_latent_dim
from fondue_tf.errors import RunWarning

pytestmark = pytest.mark.slow


class Log(Progress):
    """Keeps each report with its thread, and interrupts the search at one task."""

    def __init__(self, interrupted_at=None):
        self.interrupted_at = interrupted_at
        self.reports = []
        self.pruning_threads = set()

    def advance(self, task, done, total, detail=""):
        self.reports.append((task, done, threading.current_thread()))
        self.pruning_threads |= {t for t in threading.enumerate() if t.name.startswith("fold")}
        if self.interrupted_at and task.startswith(self.interrupted_at):
            raise KeyboardInterrupt


def test_any_number_of_cores_gives_the_same_numbers_even_after_ctrl_c(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    bent = np.sin(rng.uniform(-2, 2, (150, 1)) * np.linspace(0.6, 1.8, 8) + np.arange(8))
    table = bent + 0.1 * rng.normal(size=bent.shape)

    def search(cores, log, run_dir=None):
        monkeypatch.setattr(backend, "cpu_count", lambda: cores)
        model = ModelConfig(hidden_units=16)
        return find_latent_dim(table, model=model, max_dim=3, run_dir=run_dir, progress=log)

    in_turn, at_once, interrupted = Log(), Log(), Log("Fold 3")
    alone = search(1, in_turn)
    together = search(3, at_once)
    assert (len(in_turn.pruning_threads), len(at_once.pruning_threads)) == (0, 3)
    assert at_once.reports == in_turn.reports

    with pytest.raises(KeyboardInterrupt):
        search(2, interrupted, tmp_path)
    assert not any(thread.is_alive() for thread in interrupted.pruning_threads)
    for checkpoint in tmp_path.glob("checkpoints/fold1*"):
        checkpoint.write_bytes(b"damaged")
    with pytest.warns(RunWarning):
        resumed = search(2, Log(), tmp_path)
    assert any("is damaged" in warning for warning in resumed.warnings)
    for result in (together, resumed):
        assert result.loss_by_size == alone.loss_by_size
        np.testing.assert_array_equal(result.model.encode(table), alone.model.encode(table))
