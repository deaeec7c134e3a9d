"""docs/reproduction.md says what data/measured holds, and its readings of the papers are sound."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fondue_tf
from experiments import rp_kl
from experiments.fondue_paper import models
from experiments.lab import measured
from experiments.lab.scales import SCALES
from experiments.lab.sources import Source
from experiments.reproduce_all import SCRIPTS
from experiments.rp_paper import losses
from experiments.rp_paper import models as rp

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "reproduction.md").read_text("utf-8")


def test_every_script_is_in_the_manual():
    targets = [name.removeprefix("fondue_").replace("_", "-") for name in SCRIPTS]
    assert len(targets) == 30
    assert not [target for target in targets if f"reproduce-{target}`" not in MANUAL]


@pytest.mark.parametrize("file", sorted(measured.FOLDER.iterdir()), ids=lambda file: file.stem)
def test_a_measured_table_has_its_provenance(file):
    table = pd.read_csv(file, dtype=str)
    assert table[["command", "scale", "data", "hardware", "commit"]].notna().all(axis=None)
    assert not table.command.str.contains("/(?!\\d)").any()  # no machine's folders


def test_the_manual_has_each_answer_of_table_1():
    names = {"celeba": "CelebA", "dsprites": "dSprites", "solids": "solids"}
    for row in pd.read_csv(measured.FOLDER / "fondue_table1.csv").itertuples():
        assert re.search(rf"^\|.*{names[row.dataset]}.*\b{row.latent_dim}\b", MANUAL, re.M), row


def test_the_manual_and_the_readme_have_the_mean_and_spread_of_table_1():
    table = pd.read_csv(measured.FOLDER / "fondue_table1.csv").query("shared_adam")
    rows = MANUAL.split("\n| Table 1:")[1].splitlines()[:3]
    readme = (ROOT / "README.md").read_text("utf-8").lower()
    for name, row in zip(("solids", "dsprites", "celeba"), rows, strict=True):
        answers = table[table.dataset == name].sort_values("seed").latent_dim
        mean, spread = f"{answers.mean():.1f}", f"{answers.std(ddof=0):.1f}"
        assert row.endswith(f"| {mean}±{spread} ({', '.join(map(str, answers))}) |")
        assert re.search(rf"{name} \|.*\| {re.escape(f'{mean} ± {spread}')}, ", readme)


@pytest.mark.parametrize(("number", "varied"), [(6, "architecture"), (7, "epochs"), (8, "k")])
def test_the_manual_has_the_answers_of_tables_6_to_8_in_order(number, varied):
    rows = MANUAL.split(f"\n| Table {number}:")[1].splitlines()[:3]
    table = pd.read_csv(measured.FOLDER / f"fondue_table{number}.csv")
    for name, row in zip(("solids", "dsprites", "celeba"), rows, strict=True):
        answers = table[table.dataset == name].groupby(varied).latent_dim.mean()
        assert name in row.lower()
        assert row.endswith(f"| {', '.join(f'{each:.3g}' for each in answers) or 'not run'} |")


def test_the_manual_has_the_answers_by_epochs():
    files = (measured.FOLDER / f"fondue_{name}.csv" for name in ("epochs", "table1"))
    table = pd.concat(map(pd.read_csv, files)).query("dataset == 'solids' and seed == 0")
    answers = table[table.shared_adam].groupby("epochs").latent_dim.first()
    cells = [str(answers.get(epochs, "not run")) for epochs in models.SEARCH_EPOCHS]
    assert f"| The preset | {' | '.join(cells)} |" in MANUAL


def test_the_manual_has_the_time_of_a_step():
    times = pd.read_csv(measured.FOLDER / "rp_step_times.csv").query("latent_dim == 100")
    times = times[times.settings.str.contains("batches=50 ")]
    assert len(times) == 21
    for label, rows in times.groupby(times["rank"].fillna(times.covariance).astype(str)):
        seconds = rows.set_index("dataset").seconds[["mnist", "cifar10", "flowers102"]]
        cells = " | ".join(f"{1000 * each:.1f}" for each in seconds)
        assert f"| {cells} |" in MANUAL or label in ("0.3", "0.7"), label


def test_the_manual_has_the_kl_of_table_5_in_order():
    table = pd.read_csv(measured.FOLDER / "rp_table4.csv").query("latent_dim == 50")
    kl = table.set_index("covariance").kl[["full", "diagonal", "rp"]]
    row = MANUAL.split("\n| Table 5:")[1].splitlines()[0].replace("\N{MINUS SIGN}", "-")
    assert row.endswith(f"| {', '.join(f'{each:.2f}' for each in kl)} |")


def test_the_manual_has_each_loss_of_the_rp_tables():
    table = pd.concat(map(pd.read_csv, measured.FOLDER.glob("rp_table*.csv")))
    each = [f"{loss:.2f}" for loss in table.query("latent_dim == 50").loss]
    assert each
    assert not [loss for loss in each if loss not in MANUAL]


@pytest.mark.parametrize("covariance", ["diagonal", "full", "rp"])
def test_the_manual_has_the_losses_by_size_under_the_published_ones(covariance):
    chosen = "covariance == @covariance and latent_dim in (10, 50, 100) and not rank > 0.1"
    ours = pd.read_csv(measured.FOLDER / "rp_by_size.csv").query(chosen).sort_values("latent_dim")
    theirs = pd.read_csv(ROOT / "data" / "rp_table2.csv").query(chosen).itertuples()
    rows = {
        "Published": [f"{row.published_loss:.2f} ± {row.published_sd:.2f}" for row in theirs],
        "Ours": [f"{loss:.2f}" for loss in ours.loss],
    }
    if covariance == "rp":
        rows["Ours, with n for J"] = [f"{loss:.2f}" for loss in ours.loss + 0.45 * ours.latent_dim]
    lines = [f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()]
    assert "\n| ".join(lines) in MANUAL


def test_reading_n_for_j_gives_the_kl_of_the_projected_block():
    # With n for J the KL is that of N(0, QQᵀ) in n dimensions, plus half the squared mean.
    covariance = fondue_tf.models.RandomProjection(0.1)
    model = fondue_tf.VAE(4, 30, covariance=covariance, hidden_units=4)
    mean, parameters = model.infer(np.random.default_rng(0).normal(size=(1, 4)))
    block = np.asarray(parameters["factor"][0] @ np.transpose(parameters["factor"][0]))
    expected = (np.trace(block) - 3 - np.linalg.slogdet(block)[1] + np.sum(np.square(mean))) / 2
    job = rp.Model(Source("mnist"), SCALES["paper"], 30, "rp", 0.1, "free")
    found = losses.with_n(job, {"loss": 0, "kl": float(covariance.kl(mean, parameters)[0])})
    assert found["kl_with_n"] == pytest.approx(expected, abs=1e-4)


def test_the_manual_has_each_loss_of_rp_with_n_for_j():
    table = pd.concat(map(pd.read_csv, measured.FOLDER.glob("rp_table*.csv")))
    for row in table.query("covariance == 'rp' and latent_dim == 50 and rank == 0.1").itertuples():
        assert f"{row.loss + 22.5:.2f}" in MANUAL


def test_the_checks_of_table_5_find_what_is_planted_and_the_manual_has_what_they_find():
    table = rp_kl.published()
    planted = table.assign(published_kl=5 + (2 * table["rank"] - 0.5) * table.latent_dim)
    assert rp_kl.regression(planted).coefficient.tolist() == pytest.approx([5, 2, -0.5])
    for row in rp_kl.regression(table)[1:].itertuples():
        assert f"{row.coefficient:.2f} ± {row.standard_error:.2f}".replace("-", "−") in MANUAL
    wrong = rp_kl.sums(table).query("not adds_up")
    assert len(wrong) == 4
    assert all(f"{excess:.2f}".replace("-", "−") in MANUAL for excess in wrong.excess)
