"""`fondue inspect`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

N = 300


@pytest.fixture
def survey(fondue):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(N, 4)) + rng.normal(size=(30, 4)).repeat(10, axis=0)
    frame = pd.DataFrame(own.round(2), columns=["a", "b", "c [mm]", "d, dry"])
    frame = frame.assign(
        total=(frame["a"] + frame["b"]).round(2),
        rating=rng.integers(1, 6, N),
        colour=rng.choice(["red", "blue"], N),
        patient_id=np.arange(N) // 10,
        taken=pd.date_range("2020-01-01", periods=N)[rng.permutation(N)],
        remark=[f"seen {number} times" for number in range(N)],
        rig="A",
        site=rng.choice(["x", "y"], N),
        ill=rng.integers(2, size=N),
    )
    frame.to_csv("t.csv", index=False)
    return ["t.csv", "--covariates=site", "--label=ill"]


def decided(out):
    return {each["name"]: (each["role"], each["kind"]) for each in out["columns"]}


def test_every_column_has_its_role_kind_and_reason(fondue, survey):
    code, out, _ = fondue("inspect", *survey, "--json")
    assert (code, out["n_rows"], out["held_out_by"]["column"]) == (0, N, "patient_id")
    assert decided(out) == {
        **dict.fromkeys(["a", "b", "c [mm]", "d, dry"], ("input", "real")),
        "total": ("derived", "real"),
        "rating": ("input", "ordered"),
        "colour": ("input", "category"),
        "patient_id": ("group", None),
        "taken": ("time", None),
        "remark": ("unused", None),
        "rig": ("constant", None),
        "site": ("covariate", "category"),
        "ill": ("label", None),
    }
    assert list(decided(out)) == list(pd.read_csv("t.csv"))
    assert all(each["reason"].endswith(".") for each in out["columns"])
    assert out["derived"] == [{"name": "total", "rule": "the sum of a, b", "from": ["a", "b"]}]
    assert "c [mm]" in fondue("inspect", *survey)[1]


def test_each_flag_to_undo_a_decision_undoes_it(fondue, survey):
    before = fondue("inspect", *survey, "--json")[1]
    flags = {each["name"]: each["undo"] for each in before["columns"] if each["undo"]}
    assert decided(before).keys() - flags.keys() == {"site", "ill"}
    for name, flag in flags.items():
        code, after, _ = fondue("inspect", *survey, flag, "--json")
        assert code == 0, after
        assert decided(after)[name] != decided(before)[name], flag


def test_a_run_and_its_report_show_what_was_foreseen(fondue, survey):
    foreseen = fondue("inspect", *survey, "--json")[1]
    said = fondue("train", *survey, "--steps=10", "--hidden_units=4", "--run_dir=run")[2]
    assert "`fondue inspect run`" in said
    assert fondue("inspect", "run", "--json")[1] == foreseen
    page = Path("run/report.html").read_text("utf-8")
    assert all(f"<td>{each['name']}</td>" in page for each in foreseen["columns"])
    assert "--include=total" in page
    assert "inspect the data itself" in fondue("inspect", "run", "--exclude=a")[2]


def test_it_imports_no_keras(python, survey):
    script = (
        "import sys; from fondue_tf.cli.main import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'keras', 'tensorflow'} & sys.modules.keys()"
    )
    for source in (survey, [Path(__file__).parents[1] / "saved/format_3/table"]):
        assert "role" in python("-c", script, "inspect", *source).stdout
