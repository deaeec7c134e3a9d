"""The package as a user gets it: on the newest Python and libraries, outside the checkout."""

import json
import os
import shutil
import subprocess
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ALLOWED = SpecifierSet(PROJECT["requires-python"])
PYTHONS = list(ALLOWED.filter(f"3.{minor}" for minor in range(100)))
NEWEST_PYTHON = PYTHONS[-1]

# What runs again under pandas 3, as files or folders of tests/, and what those tests import.
READERS_AND_OUTPUTS = [
    "datasets",
    "detection",
    "export",
    "outputs/test_outputs.py",
    "outputs/test_spelling.py",
    "readers",
    "test_sklearn.py",
]
TEST_TOOLS = [
    "anndata",
    "dask[array]",
    "hypothesis",
    "onnx",
    "onnxruntime",
    "openpyxl",
    "pytest",
    "pytest-xdist",
]

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("install")]


def unavailable(reason):
    """Skip, except under `.ci/run`, which must not pass without these tests."""
    if os.environ.get("FONDUE_CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def run(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the tracked files as they are now, committed or not."""
    if not shutil.which("git"):
        unavailable("needs git")
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "All"]):
        run("git", *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def newest_python(tmp_path_factory):
    """The one on the PATH, or else conda-forge's."""
    name = f"python{NEWEST_PYTHON}"
    # pyenv leaves a command for each Python, which fails unless that one is selected.
    if shutil.which(name) and not subprocess.run([name, "-V"], capture_output=True).returncode:
        return run(name, "-c", "import sys; print(sys.executable)", cwd=ROOT).stdout.strip()
    if not shutil.which("micromamba"):
        unavailable(f"needs {name} on the PATH, or micromamba to fetch it")
    folder = tmp_path_factory.mktemp("python") / NEWEST_PYTHON
    options = ["--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", *options, f"python={NEWEST_PYTHON}", cwd=ROOT)
    return folder / "bin" / name


@pytest.fixture(scope="module")
def programs(newest_python, tmp_path_factory):
    """One environment serves every install, since its 2 GB of libraries are the same."""
    folder = tmp_path_factory.mktemp("environment")
    run(newest_python, "-m", "venv", folder, cwd=folder)
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_search_runs(repository, programs, tmp_path, source):
    pip, requirement = programs / "pip", f"git+{repository.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", repository, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
        with zipfile.ZipFile(requirement) as wheel:
            tops = {name.split("/")[0] for name in wheel.namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"fondue_tf"}
    run(pip, "uninstall", "--yes", "fondue_tf", cwd=tmp_path)
    run(pip, "install", "--no-compile", requirement, cwd=tmp_path)

    done = run(programs / "fondue", "search", "digits", "--steps=2000", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert result["status"] == "ok"
    assert "Latent size" in (tmp_path / result["run_dir"] / "report.html").read_text("utf-8")
    ours = ("Read digits", "Parallel analysis", "The loss is", "After ", "Size ", "Fold ")
    assert all(line.startswith(ours) for line in done.stderr.splitlines()), done.stderr


def test_readers_and_outputs_work_under_pandas_3(repository, programs):
    """The other tests run under the pandas 2 of constraints.txt."""
    requirements = [repository, "pandas>=3", *TEST_TOOLS]
    run(programs / "pip", "install", "--no-compile", *requirements, cwd=repository)
    names = [f"tests/{name}" for name in READERS_AND_OUTPUTS]
    run(programs / "pytest", "-q", "-m", "not slow", *names, cwd=repository)


def test_the_tested_versions_can_be_installed_too(repository, programs):
    """The other tests show that only for their own Python."""
    options = ["--dry-run", "--constraint=constraints.txt"]
    run(programs / "pip", "install", *options, ".[dev]", cwd=repository)


def test_each_tested_version_accepts_the_first_release_of_every_python():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    installed = [each for each in metadata.distributions() if pinned.get(each.name) == each.version]
    assert installed
    for each in installed:
        accepted = SpecifierSet(each.metadata.get("Requires-Python", ""))
        assert list(accepted.filter(PYTHONS)) == PYTHONS, f"Add {each.name} to UNPINNED in Makefile"
