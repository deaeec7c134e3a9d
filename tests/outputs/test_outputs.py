"""`encode`, `score`, `reconstruct`, `sample` and `evaluate`, from a run folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fondue_tf import ModelConfig, TrainConfig, load_data, load_model, train
from fondue_tf.runs import atomic

NUMBERS = [f"m{number} [mm]" for number in range(11)] + ["=1+1"]


@pytest.fixture(scope="module")
def frame(table):
    frame = pd.DataFrame(table, columns=NUMBERS)
    frame["side"] = np.where(table[:, 0] > 0, "@left", "right")
    frame.insert(0, "id", [f"{number:04}" for number in range(900)])
    return frame


@pytest.fixture(scope="module")
def run(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    frame.to_csv(folder / "plants.csv", index=False)
    data = load_data(folder / "plants.csv", id_column="id")
    return train(
        ModelConfig(4), data, training=TrainConfig(steps=400), run_dir=folder / "run"
    ).run_dir


def write_images(folder, side=8):
    folder.mkdir()
    for number, image in enumerate(load_data("digits").inputs[:40, ..., 0] * 15):
        Image.fromarray(image).resize((side, side), 0).save(folder / f"{number:02}.png")


def use(fondue, command, run, frame, output="out.csv"):
    frame.to_csv("new.csv", index=False)
    code, out, _ = fondue(command, run, "new.csv", f"--output={output}", "--json")
    assert code == 0, out
    read = {".csv": lambda p: pd.read_csv(p, dtype={"id": str}), ".parquet": pd.read_parquet}
    return read.get(Path(output).suffix, np.load)(out["output"]), out["warnings"]


def test_each_format_has_a_row_for_each_row(fondue, run, frame):
    means = load_model(run).encode(frame)
    np.testing.assert_allclose(use(fondue, "encode", run, frame, "z.npy")[0], means, atol=1e-6)
    for output in ("z.csv", "deep/z.parquet"):
        found, _ = use(fondue, "encode", run, frame, output)
        assert found["id"].tolist() == frame["id"].tolist()
        np.testing.assert_allclose(found[["z0", "z1", "z2", "z3"]], means, atol=1e-6)


def test_a_table_comes_back_in_its_own_units_and_names(fondue, run, frame):
    found, _ = use(fondue, "reconstruct", run, frame, "out.parquet")
    assert list(found) == list(frame)
    assert (((found[NUMBERS] - frame[NUMBERS]) / frame[NUMBERS].std()) ** 2).mean().max() < 0.2
    assert (found["side"] == frame["side"]).mean() > 0.9
    fondue("sample", run, "--count=500", "--output=new.parquet")
    new = pd.read_parquet("new.parquet")
    assert (abs(new[NUMBERS].mean() - frame[NUMBERS].mean()) < 0.3 * frame[NUMBERS].std()).all()


def test_no_text_in_a_csv_is_a_formula_and_it_reads_back(fondue, run, frame):
    found, _ = use(fondue, "reconstruct", run, frame)
    assert "'=1+1" in found
    assert set(found["side"]) == {"'@left", "right"}
    assert fondue("score", run, "out.csv", "--output=s.csv", "--json")[1]["warnings"] == []


def test_an_odd_row_stands_out(fondue, run, frame):
    odd = frame.copy()
    odd.loc[5, NUMBERS[0]] = 0.2
    found, _ = use(fondue, "score", run, odd)
    assert list(found) == ["id", "reconstruction", "kl", "score", "p_value", "why"]
    assert (found["score"].idxmax(), found["why"][5]) == (5, NUMBERS[0])


def test_new_data_is_matched_by_name(fondue, run, frame, rounding):
    usual, _ = use(fondue, "encode", run, frame)
    other = frame[frame.columns[::-1]].assign(extra=3).rename(columns=str.upper)
    found, _ = use(fondue, "encode", run, other.iloc[3:4])
    np.testing.assert_allclose(found.iloc[:, 1:], usual.iloc[3:4, 1:], atol=rounding)
    found, warnings = use(fondue, "encode", run, frame.assign(side="middle"))
    assert len(found) == 900
    assert "'side' has categories unseen in training" in warnings[0]

    frame.drop(columns=NUMBERS[2]).to_csv("short.csv", index=False)
    code, _, err = fondue("encode", run, "short.csv")
    assert (code, "no column 'm2 [mm]'" in err) == (2, True)
    assert "Leave out --columns" in fondue("encode", run, "new.csv", "--columns=side")[2]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("./new.csv", "is the input"),
        ("link.csv", "is the input"),
        ("plants.csv", "was trained on"),
        ("out.json", "ending in"),
        ("out.png", "is for images"),
    ],
)
def test_an_output_never_replaces_an_input(fondue, run, frame, output, message):
    for name in ("new.csv", "plants.csv"):
        frame.to_csv(name, index=False)
    Path("link.csv").symlink_to("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, err = fondue("encode", run, "new.csv", f"--output={output}")
    assert (code, message in err) == (2, True)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_row_of_units_or_totals_is_copied_by_impute_and_left_empty_by_the_rest(
    fondue, run, frame
):
    lines = frame[:3].to_csv(index=False).splitlines()
    units, total = ",".join(["", *["mm"] * 12, ""]), ",".join(["Total", *["7"] * 12, ""])
    Path("new.csv").write_text("\n".join([lines[0], units, *lines[1:], total]) + "\n")
    for command in ("encode", "score", "reconstruct"):
        assert fondue(command, run, "new.csv", "--output=out.csv")[0] == 0
        is_empty = pd.read_csv("out.csv").iloc[:, 1:].isna().all(axis=1)
        assert is_empty.tolist() == [True, False, False, False, True]
    assert fondue("impute", run, "new.csv", "--output=out.csv")[0] == 0
    assert Path("out.csv").read_text().splitlines()[1::4] == [units, total]
    latents = load_model(run).encode("new.csv")
    np.testing.assert_allclose(latents[1:4], load_model(run).encode(frame[:3]), atol=1e-5)
    assert np.isnan(latents[[0, 4]]).all()


def test_only_score_and_evaluate_take_data_in_other_units_unasked(fondue, run, frame):
    frame.assign(**{NUMBERS[3]: frame[NUMBERS[3]] * 25.4}).to_csv("inches.csv", index=False)
    for command in ("encode", "impute", "reconstruct"):
        code, _, said = fondue(command, run, "inches.csv", "--output=out.csv")
        assert (code, NUMBERS[3] in said, Path("out.csv").exists()) == (2, True, False)
    assert fondue("encode", run, "inches.csv", "--output=out.csv", "--allow_shift")[0] == 0
    assert fondue("score", run, "inches.csv", "--output=out.csv")[0] == 0
    assert pd.read_csv("out.csv")["why"].eq(NUMBERS[3]).all()


def test_each_level_of_an_index_names_the_rows(fondue, run, frame):
    panel = (
        frame[:6]
        .drop(columns="id")
        .set_axis(
            pd.MultiIndex.from_product([["a", "b"], [1990, 1991, 1992]], names=["firm", "year"])
        )
    )
    panel.to_parquet("panel.parquet")
    for command in ("encode", "impute"):
        assert fondue(command, run, "panel.parquet", "--output=out.csv")[0] == 0
        assert pd.read_csv("out.csv", index_col=[0, 1]).index.equals(panel.index)


def test_evaluate(fondue, run, frame):
    frame.to_csv("new.csv", index=False)
    code, out, _ = fondue("evaluate", run, "new.csv", "--label=side", "--json")
    assert (code, out["is_bound"], sum(out["variable_types"].values())) == (0, True, 4)
    assert -out["loss"] < out["log_likelihood"] < -out["reconstruction"]
    assert out["macro_f1"] > 0.9
    assert f"Loss: {out['loss']:.2f} ±" in fondue("evaluate", run, "new.csv")[1]


def test_images_of_another_size_are_brought_to_the_models(fondue, tmp_path):
    write_images(tmp_path / "small")
    write_images(tmp_path / "large", 32)
    fondue("train", "small", "--steps=100", "--run_dir=run")
    small, large = (
        pd.read_csv(fondue("encode", "run", name, "--json")[1]["output"], index_col="file")
        for name in ("small", "large")
    )
    assert large.index[:2].tolist() == ["00.png", "01.png"]
    assert np.corrcoef(small.to_numpy().ravel(), large.to_numpy().ravel())[0, 1] > 0.95
    assert "is inside small" in fondue("reconstruct", "run", "small", "--output=small/00.png")[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["plants.csv", "images"])
def test_each_use_in_a_fresh_process(python, frame, tmp_path, source):
    def command(*words):
        return json.loads(python("-m", "fondue_tf", *words, "--json").stdout)

    frame.to_csv(tmp_path / "plants.csv", index=False)
    write_images(tmp_path / "images")
    run = command("train", source, "--steps=400", "--covariance=rp_diagonal")["run_dir"]
    rows = 40 if source == "images" else 900
    for name in ("encode", "score"):
        assert len(pd.read_csv(tmp_path / command(name, run, source)["output"])) == rows
    for words, count in ((["reconstruct", run, source], rows), (["sample", run], 64)):
        path = tmp_path / command(*words)["output"]
        if source == "images":
            assert np.asarray(Image.open(path)).std() > 10
        else:
            assert len(pd.read_csv(path).dropna()) == count


def test_no_output_replaces_a_part_of_the_data_or_another_sources_output(fondue, run, frame):
    for month in ("jan", "feb", "parts"):
        Path(month).mkdir()
    frame.to_parquet("parts/0.parquet")
    for output in ("parts/0.parquet", "parts/z.csv"):
        assert "is inside parts" in fondue("encode", run, "parts", f"--output={output}")[2]
    frame[:5].to_csv("jan/data.csv", index=False)
    frame[:9].to_csv("feb/data.csv", index=False)
    sources = ("jan/data.csv", "feb/data.csv", "jan/data.csv")
    jan, feb, again = (fondue("encode", run, each, "--json")[1]["output"] for each in sources)
    assert (len(pd.read_csv(jan)), len(pd.read_csv(feb)), again) == (5, 9, jan)

    shutil.copy(Path(run) / "model.keras", "model.keras")
    assert "could be the data" in fondue("sample", "model.keras", "--output=jan/data.csv")[2]
    assert len(pd.read_csv("jan/data.csv")) == 5
    for _ in range(2):
        assert fondue("encode", "model.keras", "feb/data.csv", "--output=z.csv")[0] == 0


def test_a_killed_writers_file_is_cleared_by_the_next(tmp_path):
    script = (
        "import os, pathlib; from fondue_tf.runs import atomic\n"
        "with atomic.replacing(pathlib.Path('a.csv')) as file: file.touch(); os._exit(0)"
    )
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
    )
    assert len(list(tmp_path.iterdir())) == 1
    with atomic.replacing(tmp_path / "b.csv") as live:
        live.touch()
        atomic.write_json(tmp_path / "c.json", 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "c.json"]
