import html
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from fondue_tf import write_report
from fondue_tf.errors import RunError
from fondue_tf.prose import sentences
from tests.conftest import HOSTILE


def text_of(folder):
    return Path(folder, "report.html").read_text("utf-8")


def next_command(folder):
    return shlex.split(
        html.unescape(re.findall(r'id="next">(.*?)</pre>', text_of(folder), re.S)[0])
    )


@pytest.mark.parametrize(
    ("kind", "titles"),
    [
        (
            "search",
            "loss falls|columns go together|rows on the first|is explained|was read|Settings",
        ),
        ("single", "dimensions part|each latent|Training|settled|error by column|was read"),
        ("train", "each latent|Training|Reconstructions|traversals|was read|versions"),
        ("sweep", "loss by latent_dim|Runs|Settings"),
    ],
)
def test_the_evidence_is_in_order(pages, kind, titles):
    headings = " ".join(re.findall("<h2>(.*?)</h2>", text_of(pages[kind].run_dir)))
    assert re.search(titles.replace("|", ".*"), headings), headings


def test_it_opens_with_the_answer_and_says_what_was_set_aside(pages):
    text = text_of(pages["search"].run_dir)
    assert "<h1>Latent size: 3</h1>" in text
    assert "same" in text[text.index("What was read") : text.index("<h2>Settings")]
    assert "<script" not in text
    assert all(name in html.unescape(text) for name in HOSTILE)


def test_the_next_commands_run_as_written(pages, fondue):
    _, *words = next_command(pages["search"].run_dir)
    assert (words[0], fondue(*words, "--json")[1]["n_rows"]) == ("encode", 900)
    code, out, _ = fondue(*next_command(pages["doubt"].run_dir)[1:], "--json")
    assert (pages["doubt"].status, code, out["latent_dim"]) == ("undertrained", 0, 3)


@pytest.mark.parametrize(("before", "words"), [(3, "answer held"), (4, "moved only from 4")])
def test_an_answer_that_moved_is_not_said_to_have_held(pages, before, words):
    *_, earlier, last = pages["single"].checks
    result = replace(pages["single"], checks=(replace(earlier, latent_dim=before), last))
    assert words in " ".join(sentences.explanation(result))


def test_report_needs_only_the_folder_and_no_keras(pages, python, tmp_path):
    folder = shutil.copytree(pages["search"].run_dir, tmp_path / "moved")
    before = text_of(folder)
    (folder / "report.html").unlink()
    done = python("-X", "importtime", "-m", "fondue_tf", "report", "moved")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"keras", "tensorflow"}
    assert text_of(folder) == before.replace(pages["search"].run_dir, str(folder))


@pytest.mark.parametrize("lost", [[], ["evidence.npz", "trials.jsonl", "fits.jsonl"]])
def test_an_unfinished_run_has_a_page(pages, tmp_path, lost):
    folder = shutil.copytree(pages["single"].run_dir, tmp_path / "cut")
    for name in ["result.json", *lost]:
        (folder / name).unlink()
    text = write_report(folder).read_text("utf-8")
    assert "Not finished" in text
    assert ("dimensions part" in text) == (not lost)
    assert next_command(folder)[-1] == f"--run_dir={folder}"


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(RunError, match="not a run folder"):
        write_report(tmp_path)


@pytest.mark.parametrize("kind", ["search", "train", "sweep", "doubt"])
def test_in_a_notebook(pages, kind):
    table = pages[kind]._repr_html_()
    assert f"<td>{pages[kind].status}</td>" in table
    assert "<b>" not in table
    figure = pages[kind].plot()
    assert figure.axes
    charts = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert all(axes.get_xlabel() and axes.has_data() for axes in charts)
