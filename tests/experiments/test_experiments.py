import ast
import contextlib
import inspect
import json
import math
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fondue_tf
from experiments import benchmark, check_gpu
from experiments.fondue_paper import figures, models, searches
from experiments.lab import solids, writing
from experiments.lab.scales import SCALES
from experiments.lab.sources import Source
from experiments.reproduce_all import SCRIPTS
from experiments.studies import cases, summary
from fondue_tf import intrinsic_dimension, load_data

ROOT = Path(__file__).parents[2]


def script(name, results, *flags):
    command = [sys.executable, "-m", f"experiments.{name}", f"--results={results}", *flags]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def private_names(code):
    """List the names of fondue_tf that some code uses and that no `__all__` exports."""
    used = set(re.findall(r"\bfondue_tf(?:\.\w+)+", code))
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "fondue_tf":
            for each in node.names:
                after = re.findall(rf"(?<![\w.]){each.asname or each.name}((?:\.\w+)*)", code)
                used |= {f"{node.module}.{each.name}{rest}" for rest in after}
    return sorted(name for name in used if not is_public(name))


def is_public(name):
    value = fondue_tf
    for part in name.split(".")[1:]:
        if not inspect.ismodule(value):
            return not part.startswith("_")
        if part not in getattr(value, "__all__", [part]) and part != "__version__":
            return False
        value = getattr(value, part)
    return True


def test_the_experiments_use_only_public_names():
    wrong = "from fondue_tf import backend, train; backend.load(); fondue_tf.runs.atomic"
    assert private_names(wrong) == ["fondue_tf.backend.load", "fondue_tf.runs.atomic"]
    files = (ROOT / "experiments").rglob("*.py")
    found = {str(file.relative_to(ROOT)): private_names(file.read_text("utf-8")) for file in files}
    assert not {file: names for file, names in found.items() if names}


def test_each_part_of_the_benchmark_takes_the_rounds():
    for name in benchmark.PARTS.values():
        function = pkgutil.resolve_name(f"experiments.benchmarks.{name}")
        assert list(inspect.signature(function).parameters) == ["rounds"]


def test_no_script_loads_keras_before_the_process_is_set_up(python):
    names = ", ".join(
        f"experiments.{name}" for name in [*SCRIPTS, "study", "sensitivity", "covariances"]
    )
    python("-c", f"import sys, {names}; assert 'keras' not in sys.modules", PYTHONPATH=str(ROOT))


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("target", "module"), [("table1", "fondue_table1"), ("rp-figure4", "rp_figure4")]
)
def test_make_passes_its_variables(target, module):
    variables = ["DATA_DIR=/my data", "WORKERS=4", "SHARD=1/2", "FILES=mnist=a.npz"]
    command = ["make", "-n", f"reproduce-{target}", *variables]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    expected = f'experiments.{module} --scale=paper --results="results" --data_dir="/my data"'
    assert f"{expected} --file=mnist=a.npz --workers=4 --shard=1/2" in " ".join(out.split())


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("target", ["reproduce-epochs", "reproduce-all", "demo", "benchmark"])
def test_make_with_gpu_1_refuses_to_fall_back_on_the_cpu(target):
    def recipe(*variables):
        command = ["make", "-n", target, *variables]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    assert "--device=gpu" in recipe("GPU=1")
    assert "--device" not in recipe("GPU=0")


def test_a_file_keeps_the_key_under_which_its_measurements_are_kept(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9 * 16, dtype=np.uint8).reshape(9, 4, 4))
    assert Source("celeba", (str(tmp_path / "a.npy"),)).key == "celeba_6967e8"


def test_the_solids_have_their_areas_and_are_those_that_were_trained_on():
    images, shapes = solids.render(1000)
    # Over uniform rotations, a convex body's shadow is a quarter of its surface (Cauchy).
    surfaces = {
        0: 8 / 3**0.5,
        1: 8,
        4: 3 * np.pi,
    }  # tetrahedron, cube and cylinder in a unit sphere
    for shape, surface in surfaces.items():
        shadow = (images[shapes == shape] > 40).sum(axis=(1, 2)).mean() / (0.9 * 32) ** 2
        assert shadow == pytest.approx(surface / 4, rel=0.05)
    assert images[:5].mean(axis=(1, 2)) == pytest.approx(
        [40.88, 66.21, 82.38, 45.8, 81.23], rel=2e-3
    )


def test_the_f1_of_data_without_labels_is_drawn_as_not_run(tmp_path):
    common = (Source("celeba"), SCALES["paper"], "conv_2x2")
    done = [
        (models.Model(*common, 21, 0, 2850), {"reconstruction": 5330.0, "macro_f1": None}),
        (searches.Search(*common, "fondue", 1, 20, True, 0), {"status": "ok", "latent_dim": 21}),
    ]
    drawn = {}
    lab = SimpleNamespace(caption=lambda *_: "", figure=lambda *made: drawn.update([made[:2]]))
    figures.write(lab, 7, "VAEs", done, *map(figures.by_size, ("reconstruction", "macro_f1")))
    writing.write_figure(tmp_path / "figure", drawn["fondue_figure7"], "")
    reconstruction, f1 = drawn["fondue_figure7"].axes
    assert reconstruction.get_legend_handles_labels()[1] == ["FONDUE: 21"]
    assert [text.get_text() for text in f1.texts] == ["not run"]


def test_text_stays_text_in_each_form_of_a_table(tmp_path):
    table = pd.DataFrame({"name": ["=1+1 & 50% a_b | <i>"], "kl": [-4.5]})
    markdown = writing.write_table(tmp_path / "t", table, r"$x \input")
    assert pd.read_csv(tmp_path / "t.csv").values.tolist() == [["'=1+1 & 50% a_b | <i>", -4.5]]
    assert r"| =1+1 \& 50% a_b \| \<i\> | -4.50 |" in markdown
    latex = (tmp_path / "t.tex").read_text("utf-8")
    assert r"\caption{\$x \textbackslash{}input}" in latex
    assert r"=1+1 \& 50\% a\_b" in latex


def test_files_are_joined_by_index_and_the_first_is_typical(tmp_path):
    images = np.random.default_rng(0).integers(0, 255, (9, 4, 4), np.uint8)
    for name, index in (("a", [5, 1, 3]), ("b", [3, 0, 8])):
        np.savez(tmp_path / f"{name}.npz", x=images[index], y=index, index=index)
    source = Source("dsprites", (str(tmp_path / "a.npz"), str(tmp_path / "b.npz")))
    np.testing.assert_array_equal(source.data.inputs[..., 0], images[[0, 1, 3, 5, 8]])
    assert (source.data.labels.tolist(), len(source.typical)) == ([0, 1, 3, 5, 8], 3)


def test_a_generated_table_has_its_factors():
    table = cases.generate(3, 30, 3000, ("curved", "units"), seed=0)
    assert np.ptp(np.log10(table.std(axis=0))) > 4
    assert intrinsic_dimension(load_data(table, scale="standard")) == pytest.approx(3, abs=0.5)


def test_a_table_counts_only_searches_that_are_ok_and_gives_the_populations_spread():
    lab = SimpleNamespace(scale=SCALES["paper"])
    job = SimpleNamespace(source=Source("dsprites"))
    shared = {"seconds": 1, "models_trained": 1, "data": "", "device": ""}
    # Five seeds that give the paper's 12.2 ± 0.4, and one that stopped at its limit.
    found = [*((size, "ok") for size in (12, 12, 12, 12, 13)), (1024, "max_dim")]
    done = [(job, {"latent_dim": size, "status": status, **shared}) for size, status in found]
    row = searches.row(lab, "dsprites", done)
    assert (row["latent_dim_mean"], row["latent_dim_sd"]) == pytest.approx((12.2, 0.4))
    assert (row["seeds"], row["reason"][:6]) == (5, "1 of 6")
    assert np.isnan(searches.row(lab, "dsprites", done[:1])["latent_dim_sd"])


def test_the_papers_steps_do_not_depend_on_our_copy_of_the_data():
    paper = SCALES["paper"]
    for name, images in {"symsol": 112_791, "dsprites": 737_280, "celeba": 202_599}.items():
        assert paper.steps_for(name, 2) == 2 * math.ceil(0.9 * images / 64)
    assert paper.rp_steps_for("mnist") == 100 * 60_000 / 100


def test_check_gpu_passes_only_a_gpu_that_agrees_and_is_faster():
    values = dict.fromkeys(check_gpu.TOLERANCES, (1e3, 10.0))
    cpu = {"placement": "/device:CPU:0", "values": values, "seconds": {"A step": 1.0}}
    gpu = cpu | {"placement": "/device:GPU:0", "seconds": {"A step": 0.1}}

    def failures(checked):
        return sum(not passed for *_, passed in check_gpu.compare(checked, cpu))

    wrong = [gpu | {"values": dict.fromkeys(values, (1e3, value))} for value in (12.0, math.nan)]
    assert [failures(each) for each in (gpu, cpu, *wrong)] == [0, 2, 7, 7]


@pytest.mark.slow
def test_check_gpus_convolutions_and_covariances_agree_with_and_without_xla():
    images = load_data("sprites").inputs[:16].astype("float32") / 255
    for part in (check_gpu.convolutions, check_gpu.covariances):
        compiled, plain = part(images, True), part(images, False)
        for name, values in compiled.items():
            assert check_gpu.difference(values, plain[name]) < check_gpu.TOLERANCES[name] / 10


# One process runs every script as a program, so that they share their imports and their runs.
EACH_SCRIPT = """
import runpy, sys
names, flags = sys.argv[1].split(), sys.argv[2:]
for name in names:
    sys.argv = [name, *flags]
    try:
        runpy.run_module(f"experiments.{name}", run_name="__main__")
    except SystemExit as end:
        assert not end.code, f"{name}: {end.code}"
"""


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """The results of every script at the scale `smoke`."""
    results, names = tmp_path_factory.mktemp("results"), " ".join(SCRIPTS)
    command = [sys.executable, "-c", EACH_SCRIPT, names, "--scale=smoke", f"--results={results}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return results


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_every_script_writes_its_table_or_figure_and_none_trains_twice(smoke):
    for name in SCRIPTS:
        is_table = "table" in name or name == "rp_kl"
        expected = {".csv", ".md", ".tex"} if is_table else {".png", ".pdf"}
        assert expected <= {path.suffix for path in smoke.glob(f"{name}.*")}, name
    again = script("reproduce_all", smoke, "--scale=smoke")
    assert (again.returncode, again.stderr[:11]) == (0, "Ahead: 0 of"), again.stderr


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_table_1_at_smoke_scale(smoke):
    table = pd.read_csv(smoke / "fondue_table1.csv").set_index("dataset")
    assert table.index.tolist() == ["symsol", "dsprites", "celeba", "sprites"]
    assert table.published_mean.tolist()[:3] == [11, 12.2, 50.2]
    assert table.latent_dim_mean[:3].isna().all()
    assert table.reason[:3].str.startswith("no data").all()
    assert table.status.sprites == "ok"
    assert 3 <= table.latent_dim_mean.sprites <= 7  # It has five factors.


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_a_model_of_the_figures_learns_at_smoke_scale(smoke):
    [widest] = smoke.glob("runs/smoke/sprites-fc-beta1-full-size10-seed0-steps100-*/measured.json")
    assert json.loads(widest.read_text())["macro_f1"] > 0.8


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_figures_can_be_drawn_from_the_searches_models_with_no_training(smoke):
    done = script("fondue_figure7", smoke, "--scale=smoke", "--short")
    assert done.returncode == 0, done.stderr
    assert re.match(r"Ahead: 0 of ([4-9]|\d\d) ", done.stderr)


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_an_rp_table_at_smoke_scale(smoke):
    table = pd.read_csv(smoke / "rp_table2.csv").query("dataset == 'sprites'")
    assert (len(table), table.is_bound.tolist()) == (3, (table.covariance != "rp").tolist())
    assert table.log_likelihood.notna().tolist() == table.is_bound.tolist()


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_the_search_by_epochs_at_smoke_scale(smoke):
    table = pd.read_csv(smoke / "fondue_epochs.csv").query("dataset == 'sprites'")
    assert table.steps_per_model.tolist() == [200, 400, 600]
    longest = pd.read_csv(smoke / "fondue_table1.csv").latent_dim_mean.iloc[-1]  # 600 steps too
    assert table.latent_dim_mean.iloc[-1] == longest


@pytest.mark.slow
@pytest.mark.xdist_group("smoke")
def test_table_2_by_size_at_smoke_scale_says_that_it_fell_short(smoke):
    assert "has NOT yet reached the published 103.27" in (smoke / "rp_by_size.md").read_text()
    assert (smoke / "rp_by_size_grid.png").exists()
    matched, usual = (pd.read_csv(smoke / f"rp_{name}.csv") for name in ("by_size", "table2"))
    assert matched.loss.dropna().tolist() == pytest.approx(usual.loss.dropna().tolist(), rel=1e-3)


@pytest.mark.slow
def test_a_script_runs_on_the_manuals_cluster_whose_workers_lack_the_experiments(tmp_path):
    manual = (ROOT / "docs" / "clusters.md").read_text("utf-8")
    scheduler, worker = re.findall(r"^(dask (?:scheduler|worker) .*) &$", manual, re.M)
    local = "--host=127.0.0.1 --no-dashboard --dashboard-address=127.0.0.1:0"
    (tmp_path / "fondue_tf").symlink_to(ROOT / "fondue_tf")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    with contextlib.ExitStack() as stack:
        for line in (f"{scheduler} {local} --port=0", f"{worker} {local}"):
            command = [sys.executable, "-m", *line.split()]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=env))
            stack.callback(process.terminate)
        file, deadline = tmp_path / "scheduler.json", time.monotonic() + 60
        while not file.exists():
            assert time.monotonic() < deadline, "the scheduler didn't start"
            time.sleep(0.1)
        done = script("fondue_figure1", tmp_path, "--scale=smoke", f"--scheduler={file}")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "fondue_figure1.csv").set_index("estimator")
    assert table.dimension_mean["MLE k=20"] == pytest.approx(5, abs=1)


@pytest.mark.slow
def test_missing_data_fails_the_paper_scale_after_the_rest_is_done(tmp_path):
    np.save(tmp_path / "d.npy", load_data("sprites").inputs[:300])
    files = [f"--file=dsprites={tmp_path}/d.npy", f"--file=celeba={tmp_path}/none.npy"]
    done = script("fondue_figure1", tmp_path, "--datasets=celeba,dsprites", *files)
    assert (done.returncode, "celeba has no data" in done.stderr) == (1, True)
    assert set(pd.read_csv(tmp_path / "fondue_figure1.csv").dataset) == {"dsprites"}


def test_the_study_counts_a_withheld_answer_as_a_miss():
    [row] = summary.totals({"survey": {"prune": [5, None, 8, 6]}}).to_dict("records")
    assert (row["exact"], row["far off"], row["withheld"]) == ("1 of 4", 1, 1)
