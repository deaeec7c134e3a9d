import dataclasses
import json
import shutil
from pathlib import Path

import filelock
import numpy as np
import pytest

from fondue_tf import VAE, ModelConfig, TrainConfig, find_latent_dim, load_run
from fondue_tf.errors import ConfigError, RunError, RunWarning


@pytest.fixture(scope="module")
def found(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    training = TrainConfig(steps=600)
    return find_latent_dim(table, method="fondue", training=training, seed=1, run_dir=folder)


@pytest.fixture
def folder(found, tmp_path):
    return Path(shutil.copytree(found.run_dir, tmp_path / "copy"))


def numbers(trials):
    return [dataclasses.replace(trial, seconds=0) for trial in trials]


def test_it_finds_the_three_factors(found):
    assert (found.status, found.latent_dim, found.informative_dim) == ("ok", 3, 3)
    assert found.data_dimension == pytest.approx(3, abs=0.3)  # only once standardised
    assert found.max_gap == pytest.approx(0.2 * found.data_dimension)
    assert found.train_steps == 600 * found.models_trained == 600 * len(found.trials)
    assert {t.latent_dim: t.passed for t in found.trials}.items() >= {3: True, 4: False}.items()


def test_the_folder_holds_the_evidence(found):
    run = load_run(found.run_dir)
    assert (run.result, run.trials) == (found, found.trials)
    assert set(run.curves()) == {trial.latent_dim for trial in found.trials}
    assert run.config["format_version"] == 4


def test_a_finished_search_returns_at_once_and_inherits_its_settings(
    found, folder, table, monkeypatch
):
    monkeypatch.setattr(
        "fondue_tf.training.trainer.Trainer.run", lambda *_, **__: pytest.fail("trained again")
    )
    assert find_latent_dim(table, run_dir=folder) == dataclasses.replace(found, run_dir=str(folder))


@pytest.mark.bitwise
def test_a_search_cut_short_goes_on_to_the_same_numbers(found, folder, table):
    (folder / "result.json").unlink()
    log = folder / "trials.jsonl"
    log.write_bytes(log.read_bytes()[:-30])  # a torn last line
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"device": "abacus"}))
    with pytest.warns(RunWarning, match="began with device abacus"):
        resumed = find_latent_dim(table, run_dir=folder)
    assert numbers(resumed.trials) == numbers(found.trials)
    assert resumed.trials[:-1] == found.trials[:-1]  # kept, with their times
    assert load_run(folder).trials == resumed.trials


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 0}, "seed was 1 and is now 0"),
        ({"threshold": 0.3}, "threshold was 0.2 and is now 0.3"),
        ({"training": TrainConfig(steps=601)}, "steps was 600"),
        ({"model": "fc"}, "architecture was mlp"),
        ({"estimator": "twonn"}, "estimator was mle"),
        ({"data": np.eye(12)}, "other data"),
    ],
)
def test_changes_are_refused_by_name(folder, table, change, message):
    before = (folder / "result.json").read_bytes()
    with pytest.raises(RunError, match=message):
        find_latent_dim(**{"data": table, "run_dir": folder, **change})
    assert (folder / "result.json").read_bytes() == before


def test_a_folder_in_use_is_refused(folder, table):
    with filelock.FileLock(folder / ".lock"), pytest.raises(RunError, match="Another process"):
        find_latent_dim(table, run_dir=folder)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", '{"mine": 1}', "not written by fondue"),
        ("config.json", "{", "damaged"),
        ("result.json", "{}", "would be overwritten"),
        (
            "config.json",
            '{"format_version": 9, "command": "", "settings": {}, "data": {}}',
            "Upgrade",
        ),
    ],
)
def test_files_that_are_not_ours_are_left_alone(table, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(RunError, match=message):
        find_latent_dim(table, run_dir=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_model_function_and_duplicate_rows(table):
    shapes = []

    def estimator(x):
        shapes.append(x.shape)
        return 2.0

    result = find_latent_dim(
        np.vstack([table[:50]] * 9),
        groups="none",
        model=lambda size: VAE(12, size, beta=0.5),
        method="fondue",
        estimator=estimator,
        training=TrainConfig(steps=300),
        max_dim=2,
    )
    assert (result.status, result.latent_dim) == ("at_max_dim", 2)
    assert shapes == [(50, 12), (50, 2), (50, 2)]


def test_the_paper_preset_truncates_the_dimension_and_trains_one_epoch():
    result = find_latent_dim("digits", preset="fondue_paper", model="mlp", max_dim=1)
    assert result.max_gap == pytest.approx(0.2 * int(result.data_dimension))
    assert (result.train_steps, result.status) == (26, "undertrained")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "elbow"}, "method must be"),
        ({"preset": "paper"}, "preset must be"),
        ({"model": ModelConfig(latent_dim=3)}, "chooses the latent size"),
        ({"model": lambda size: VAE(12, 5)}, r"model\(1\) must return"),
        ({"max_dim": 2000}, "1,024"),
        ({"sizes": [2, 4]}, "`sizes` is for `method=grid`"),
        ({"method": "grid", "sizes": [4]}, "two or more"),
        ({"max_steps": 9, "training": TrainConfig(steps=9)}, "Give only one"),
        ({"model": ModelConfig(covariance="rp")}, "can't use the rp covariance"),
        ({"model": ModelConfig(covariance="none")}, "never part"),
    ],
)
def test_mistakes_leave_no_folder(table, tmp_path, arguments, message):
    with pytest.raises(ConfigError, match=message):
        find_latent_dim(table, run_dir=tmp_path / "run", **arguments)
    assert not list(tmp_path.iterdir())
