"""Runs saved by each format version must open for ever. Never write these folders again."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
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
from fondue_tf.errors import RunError

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.FondueWarning")


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "saved/format_1", tmp_path / "saved")


@pytest.fixture
def second(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "saved/format_2", tmp_path / "saved")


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


def test_an_old_model_gives_its_old_columns(saved, fondue):
    output = fondue("score", saved / "mixed", saved / "mixed.csv", "--json")[1]["output"]
    assert list(pd.read_csv(output))[-2:] == ["reconstruction", "kl"]
    model = load_model(saved / "mixed")
    codes = model.reconstruct(saved / "mixed.csv")
    assert model.encode(codes).shape == (len(codes), model.latent_dim)


def test_an_old_runs_automatic_folder_is_not_taken_for_a_new_run(saved, fondue, monkeypatch):
    monkeypatch.chdir(saved)
    [finished] = Path("runs").iterdir()
    code, out, _ = fondue("search", "mixed.csv", f"--run_dir={finished}", "--json")
    assert (code, out["method"]) == (0, "single")
    flags = ["--hidden_units=16", "--learning_rate=0.005", "--max_steps=4000"]
    assert fondue("search", "mixed.csv", *flags, "--json")[1]["method"] == "prune"


def test_an_old_run_whose_data_now_reads_differently_opens_but_does_not_resume(saved):
    config = json.loads((saved / "killed/config.json").read_text())
    config["data"]["fingerprint"] = "as an older reader saw it"
    (saved / "killed/config.json").write_text(json.dumps(config))
    assert "Not finished" in write_report(saved / "killed").read_text("utf-8")
    with pytest.raises(RunError, match="this release reads it differently"):
        find_latent_dim(saved / "mixed.csv", run_dir=saved / "killed")


@pytest.mark.parametrize(("name", "source"), [("pruned", "mixed.csv"), ("counts", "counts.npy")])
def test_a_model_of_format_2_gives_the_outputs_that_it_gave(second, name, source, rounding):
    model, data = load_model(second / name), second / source
    found = {
        "encode": model.encode(data),
        "score": evaluation.outliers(model, data).score,
        "reconstruct": model.reconstruct(data)[:8],
        "impute": evaluation.impute(model, data)[:40],
    }
    with np.load(second / "outputs.npz") as then:
        for use, values in found.items():
            limit = max(rounding, 1e-3)
            np.testing.assert_allclose(values, then[f"{name}_{use}"], rtol=limit, atol=limit)


@pytest.mark.parametrize(
    ("version", "name", "source"),
    [
        (1, "mixed", "mixed.csv"),
        (1, "rp", "mixed.csv"),
        (1, "image", "images.npy"),
        (2, "pruned", "mixed.csv"),
        (2, "counts", "counts.npy"),
        (2, "sites", "sites.csv"),
        (2, "image", "images.npy"),
        (3, "table", "table.csv"),
        (3, "counts", "counts.npy"),
        (3, "components", "images.npy"),
        (3, "pixels", "images.npy"),
        ("3/tables", "written", "written.csv"),
        ("3/tables", "commas", "commas.tsv"),
        ("3/tables", "labelled", "labelled.sav"),
        ("3/tables", "ordered", "ordered.parquet"),
        (4, "panel", "panel.csv"),
        (4, "linear", "plain.csv"),
    ],
)
def test_every_use_of_a_saved_model_gives_what_it_gave(version, name, source, rounding):
    folder = Path(__file__).parents[1] / f"saved/format_{version}"
    model, data = load_model(folder / name), folder / source
    uses = {
        "encode": lambda: model.encode(data)[:40],
        "scaled": lambda: model.encode(data, scaled=True)[:40],
        "terms": lambda: np.stack(evaluation.score(model, data), axis=1)[:40],
        "sample": lambda: model.sample(6, seed=1),
        "reconstruct": lambda: model.reconstruct(data)[:4],
        "score": lambda: evaluation.outliers(model, data).score[:40],
        "p_value": lambda: evaluation.outliers(model, data).p_value[:40],
        "impute": lambda: evaluation.impute(model, data)[:40],
        "draws": lambda: evaluation.impute(model, data, draws=2)[:, :40],
    }
    with np.load(folder / "uses.npz") as then:
        pinned = {use: then[key] for use in uses if (key := f"{name}_{use}") in then}
    assert len(pinned) >= 4
    for use, values in pinned.items():
        limit = max(rounding, 1e-3)
        np.testing.assert_allclose(uses[use](), values, rtol=limit, atol=limit, err_msg=use)


def test_a_fraction_that_format_3_took_for_a_unit_is_no_longer_written(fondue):
    folder = Path(__file__).parents[1] / "saved/format_3/tables"
    assert fondue("sample", folder / "written", "--count=300", "--output=new.csv")[0] == 0
    assert fondue("impute", folder / "written", folder / "written.csv", "--output=full.csv")[0] == 0
    for name in ("new.csv", "full.csv"):
        table = pd.read_csv(name)
        assert table["width"].between(0, 3).all()
        assert table["wing"].between(170, 240).all()
        assert table["wing"].mod(1).round(1).eq(0.3).mean() < 0.3
        assert table["mass"].str.fullmatch(r"\d+\.\d kg").all()
    Path("one.tsv").write_text("income\trooms\tage\tshift\n32.818\t3\t57\tday\n")
    assert evaluation.impute(load_model(folder / "commas"), "one.tsv").tolist() == [[32818, 3, 57]]


@pytest.mark.parametrize(
    "run", ["format_1/mixed", "format_2/sites", "format_3/table", "format_4/panel"]
)
def test_an_old_run_can_be_inspected(fondue, run):
    folder = Path(__file__).parents[1] / "saved" / run
    code, out, _ = fondue("inspect", folder, "--json")
    used = [each["name"] for each in out["columns"] if each["role"] in ("input", "derived")]
    assert (code, used) == (0, list(load_model(folder).preprocessing.names))


def test_a_training_of_format_2_goes_on_from_its_checkpoint(second):
    progress = mock.Mock(Progress)
    result = train(ModelConfig(), second / "mixed.csv", run_dir=second / "cut", progress=progress)
    first_step = progress.advance.call_args_list[0].args[1]
    assert (result.status, first_step >= 300) == ("ok", True)
    before, after = (row[1] for row in result.curve[1:3])
    assert after < before + 0.2


def test_a_killed_prune_of_format_2_starts_again_and_ends_like_the_one_that_was_left_alone(second):
    alone, progress = load_run(second / "pruned").result, mock.Mock(Progress)
    resumed = find_latent_dim(second / "mixed.csv", run_dir=second / "killed", progress=progress)
    assert progress.advance.call_args_list[0].args[0] == "Size 4"
    assert (resumed.status, resumed.latent_dim) == ("ok", alone.latent_dim)
    assert resumed.fit.loss == pytest.approx(alone.fit.loss, abs=0.1)


def test_a_prune_and_a_training_of_format_3_go_on_from_their_checkpoints(tmp_path):
    third = shutil.copytree(Path(__file__).parents[1] / "saved/format_3", tmp_path / "saved")
    alone, progress = load_run(third / "table").result, mock.Mock(Progress)
    resumed = find_latent_dim(third / "table.csv", run_dir=third / "killed", progress=progress)
    assert progress.advance.call_args_list[0].args[0] != "Size 4"
    assert (resumed.status, resumed.latent_dim) == ("ok", alone.latent_dim)
    assert (resumed.derived, resumed.held_out_by) == (alone.derived, alone.held_out_by)
    progress = mock.Mock(Progress)
    trained = train(ModelConfig(), third / "table.csv", run_dir=third / "cut", progress=progress)
    assert (trained.status, progress.advance.call_args_list[0].args[1] >= 100) == ("ok", True)
    assert "Latent traversals" in write_report(third / "components").read_text("utf-8")
