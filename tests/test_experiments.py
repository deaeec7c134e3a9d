import ast
import inspect
import json
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fondue_tf
from experiments import benchmark
from experiments.lab import writing
from experiments.lab.sources import Source
from experiments.reproduce_all import SCRIPTS
from experiments.studies import cases, summary
from experiments.studies.searches import Search
from fondue_tf import FondueError, Progress, intrinsic_dimension, load_data

ROOT = Path(__file__).parent.parent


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


def test_every_script_is_in_the_manual():
    manual = (ROOT / "docs" / "reproduction.md").read_text("utf-8")
    targets = [name.removeprefix("fondue_").replace("_", "-") for name in SCRIPTS]
    assert len(targets) == 27
    assert not [target for target in targets if f"reproduce-{target}`" not in manual]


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


def test_a_grid_is_not_saved_with_other_sizes_than_those_around_the_answer(tmp_path):
    grid = Search("wine", None, "grid", seed=0)
    with pytest.raises(FondueError, match="sizes from `single`"):
        grid.run(tmp_path, Progress())
    assert grid.saved(tmp_path) is None


def test_the_share_of_the_gain():
    assert summary.judge({2: 200, 4: 120, 8: 101, 16: 100}, 4) == (0.8, 8)


@pytest.mark.slow
def test_table_1_at_smoke_scale(tmp_path):
    done = script("fondue_table1", tmp_path, "--scale=smoke")
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("Ahead: 2 of 2 runs")
    table = pd.read_csv(tmp_path / "fondue_table1.csv").set_index("dataset")
    assert table.index.tolist() == ["symsol", "dsprites", "celeba", "sprites"]
    assert table.published_mean.tolist()[:3] == [11, 12.2, 50.2]
    assert table.latent_dim_mean[:3].isna().all()
    assert table.reason[:3].str.startswith("no data").all()
    assert table.status.sprites == "ok"
    assert 3 <= table.latent_dim_mean.sprites <= 7  # It has five factors.
    assert {path.suffix for path in tmp_path.glob("fondue_table1.*")} == {".csv", ".md", ".tex"}
    assert script("fondue_table1", tmp_path, "--scale=smoke").stderr.startswith("Ahead: 0 of 2")


@pytest.mark.slow
def test_a_figure_of_trained_models_at_smoke_scale(tmp_path):
    done = script("fondue_figure11", tmp_path, "--scale=smoke")
    assert done.returncode == 0, done.stderr
    widest = tmp_path / "runs" / "smoke" / "sprites-fc-beta1-size10-seed0" / "measured.json"
    assert json.loads(widest.read_text())["macro_f1"] > 0.8
    assert {path.suffix for path in tmp_path.glob("fondue_figure11.*")} == {".png", ".pdf"}


@pytest.mark.slow
def test_an_rp_table_at_smoke_scale_and_the_figures_that_share_its_models(tmp_path):
    done = script("rp_table2", tmp_path, "--scale=smoke", "--workers=2", "--device=cpu")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "rp_table2.csv").query("dataset == 'sprites'")
    bounds = table[table.is_bound.astype(bool)]
    assert (len(table), len(bounds)) == (12, 10)
    assert table.log_likelihood.notna().tolist() == table.is_bound.tolist()
    assert script("rp_grids", tmp_path, "--scale=smoke").stderr.startswith("Ahead: 0 of 12")
    assert {path.suffix for path in tmp_path.glob("rp_grids.*")} == {".png", ".pdf"}


@pytest.mark.slow
def test_missing_data_fails_the_paper_scale_after_the_rest_is_done(tmp_path):
    np.save(tmp_path / "d.npy", load_data("sprites").inputs[:300])
    files = [f"--file=dsprites={tmp_path}/d.npy", f"--file=celeba={tmp_path}/none.npy"]
    done = script("fondue_figure1", tmp_path, "--datasets=celeba,dsprites", *files)
    assert (done.returncode, "celeba has no data" in done.stderr) == (1, True)
    assert set(pd.read_csv(tmp_path / "fondue_figure1.csv").dataset) == {"dsprites"}
