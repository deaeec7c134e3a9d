"""The package as a user gets it: in a new environment, with no extras, outside the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("install"),
    pytest.mark.skipif(not shutil.which("git"), reason="needs git"),
]


def run(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the tracked files as they are now, committed or not."""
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
def programs(tmp_path_factory):
    """One environment serves both installs, since its 2 GB of libraries are the same."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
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


def test_tables_are_read_with_the_libraries_that_a_user_gets(repository, programs):
    """Without the extras, nothing holds pandas back to the version of the other tests."""
    run(programs / "pip", "install", repository, "pytest", "hypothesis", "openpyxl", cwd=repository)
    names = (f"tests/test_{name}.py" for name in ("tables", "misreads", "doubts", "formats"))
    run(programs / "pytest", "-q", "-m", "not slow", *names, cwd=repository)
