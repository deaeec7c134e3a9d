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
    evaluation,
    find_latent_dim,
    load_model,
    load_run,
    train,
    write_report,
)

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.FondueWarning")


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


@pytest.mark.parametrize(
    ("name", "source"), [("mixed", "mixed.csv"), ("image", "images.npy"), ("rp", "mixed.csv")]
)
def test_a_model_gives_the_outputs_that_it_gave_when_it_was_saved(saved, name, source, rounding):
    model, data = load_model(saved / name), saved / source
    found = {
        "encode": model.encode(data),
        "score": np.stack(evaluation.score(model, data), axis=1),
        "reconstruct": model.reconstruct(data)[:8],
        "sample": model.sample(4),
    }
    with np.load(saved / "outputs.npz") as then:
        for use, values in found.items():
            limit = max(rounding, 1e-4)
            np.testing.assert_allclose(values, then[f"{name}_{use}"], rtol=limit, atol=limit)


def test_a_killed_search_ends_like_the_one_that_was_left_alone(saved):
    [finished] = (saved / "runs").iterdir()
    alone, progress = load_run(finished).result, mock.Mock(Progress)
    resumed = find_latent_dim(saved / "mixed.csv", run_dir=saved / "killed", progress=progress)
    assert progress.advance.call_args_list[0].args[1] > 0
    assert (resumed.status, resumed.method) == ("ok", alone.method)
    assert (resumed.latent_dim, resumed.train_steps) == (alone.latent_dim, alone.train_steps)
    assert resumed.fit.loss == pytest.approx(alone.fit.loss, rel=0.01)
