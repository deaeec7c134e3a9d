"""Runs saved by each format version must open for ever. Never write these folders again."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from fondue_tf import (
    ModelConfig,
    Progress,
    TrainConfig,
    find_latent_dim,
    load_model,
    load_run,
    train,
    write_report,
)

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.RunWarning")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("saved/format_*")), ids=lambda p: p.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def test_a_training_opens_encodes_and_goes_on(saved, rounding):
    model = load_model(saved / "train")
    np.testing.assert_allclose(
        model.encode(saved / "table.csv"), np.load(saved / "means.npy"), atol=max(rounding, 1e-4)
    )
    before = load_run(saved / "train").result
    assert (before.status, before.train_steps) == ("ok", 100)
    after = train(
        model, saved / "table.csv", training=TrainConfig(steps=400), run_dir=saved / "train"
    )
    assert after.loss < before.loss
    assert load_run(saved / "train").evidence()["curve"][:, 0].tolist() == [100, 300, 400]


def test_a_search_opens_and_is_taken_up_from_its_trials(saved):
    before = load_run(saved / "search").result
    (saved / "search" / "result.json").unlink()
    after = find_latent_dim(saved / "table.csv", run_dir=saved / "search")
    assert (after.latent_dim, after.trials) == (before.latent_dim, before.trials)


def test_a_projected_training_goes_on_from_its_checkpoint(saved):
    assert load_run(saved / "cut").result is None
    progress = mock.Mock(Progress)
    result = train(ModelConfig(), saved / "table.csv", run_dir=saved / "cut", progress=progress)
    assert progress.advance.call_args_list[0].args[1:3] == (50, 100)
    pytest.importorskip("tensorflow_probability")
    covariances = result.model.posterior(np.eye(7, dtype="float32")).covariance()
    np.testing.assert_allclose(covariances, np.load(saved / "covariances.npy"), atol=1e-3)


def test_a_sweep_opens(saved):
    assert "2 runs: 2 ok" in write_report(saved / "sweep").read_text("utf-8")
