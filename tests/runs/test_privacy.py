"""A run folder gives no row away."""

import json
import re
import zipfile
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from fondue_tf.preprocessing.columns import fit_column, make_normal

N = 400
SHAPES = {
    "normal": lambda x: 50 + 9 * x,
    "skewed": lambda x: np.exp(x + 5),
    "heavy": lambda x: 1e3 * x**3,
    "mostly_zero": lambda x: np.maximum(x - 0.8, 0) * 1e3,
    "one_amount": lambda x: (x == x.max()) * 7654.321,
    "rounded": lambda x: (1e4 + 900 * x).round(),
    "small_count": lambda x: np.exp(x).round(),
    "even": lambda x: x.argsort() * 0.37,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [3, 8, 13, 60, 600, 5000])
def test_no_knot_is_one_rows_value(shape, count):
    for seed in range(5):
        values = SHAPES[shape](np.random.default_rng(seed).normal(size=count))
        distinct, rows = np.unique(values, return_counts=True)
        fitted = fit_column(values, (), None)
        for column in (fitted, make_normal(fitted, values)):
            own = distinct[rows < (5 if column.kind == "real" else 2)]
            assert not np.isclose(np.array(column.knots)[:, None], own, 1e-12, 0).any()
            assert values.min() <= min(column.knots) <= max(column.knots) <= values.max()
            scores = np.mean(column.to_normal(distinct), axis=0)
            assert (np.diff(scores) >= 0).all()
            assert len(distinct) == 1 or scores[-1] > scores[0]


@pytest.mark.parametrize("count", [300, 3000])
def test_hiding_a_rare_end_leaves_the_range_that_many_rows_fill(count):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        ages = (18 + rng.gamma(3, 6, count)).round().clip(max=rng.choice([60, 200]))
        for values in (ages, -ages, np.maximum(ages, 22)):
            ordered, fitted = np.sort(values), fit_column(values, (), None)
            for column in (fitted, make_normal(fitted, values)):
                assert column.knots[0] <= ordered[11] + 0.5
                assert column.knots[-1] >= ordered[-12] - 0.5


def contents(data):
    """Yield a file's bytes, and those of whatever it has packed."""
    yield data
    if zipfile.is_zipfile(BytesIO(data)):
        with zipfile.ZipFile(BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from contents(archive.read(name))


def numbers_in(data):
    """Return the numbers in some bytes, whether they are text or an array."""
    found = [np.array(re.findall(rb"-?\d+\.\d+(?:e[-+]?\d+)?", data), float)]
    if data.startswith(b"\x93NUMPY") and (array := np.load(BytesIO(data))).dtype.kind in "fiu":
        found.append(array.ravel())
    if data.startswith(b"\x89HDF"):
        with h5py.File(BytesIO(data)) as file:
            file.visititems(lambda _, x: found.append(np.ravel(x)) if hasattr(x, "shape") else None)
    return np.concatenate(found)


def planted(seed):
    """Return a table in which every secret word has SECRET in it, and its secret numbers."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=N)

    def noisy():
        return 0.8 * trait + 0.6 * rng.normal(size=N)

    def words(common, *rare):
        cells = np.array(common, object)[np.digitize(noisy(), [-0.5, 0.5])]
        cells[rng.choice(N, len(rare), replace=False)] = rare
        return cells

    frame = pd.DataFrame({n: SHAPES[n](noisy()) + 1e3 for n in list(SHAPES)[:4]})
    frame["twice"], frame["salary"] = 2 * frame["normal"], 4e4 + 9e3 * noisy()
    numbers = frame.melt()["value"]
    numbers = numbers[~numbers.astype("float32").duplicated(keep=False)].to_numpy()
    frame["job"] = words(["a", "b", "c"], *["SECRET-spy"] * 4, "SECRET-king", "secret-KING")
    frame["job_code"] = frame["job"] + "1"
    frame["site"] = words(["x", "y", "z"], "SECRET-clinic", "SECRET-clinic")
    frame["group"] = words(["p", "q", "r"], "SECRET-label")
    frame["diagnosis"] = np.where(trait > 0, "SECRET-A", "SECRET-B")
    frame["name"] = [f"SECRET{number}" for number in range(N)]
    frame["note"] = ["SECRET remark", *[""] * (N - 1)]
    return frame, numbers


@pytest.mark.parametrize(
    ("seed", "command"),
    [
        (0, "train --steps=50 --latent_dim=1 --covariates=site"),
        pytest.param(1, "search --covariates=site", marks=pytest.mark.slow),
        pytest.param(2, "train --steps=50 --likelihood=gaussian", marks=pytest.mark.slow),
    ],
)
def test_no_byte_of_a_run_folder_holds_a_secret(fondue, seed, command):
    frame, numbers = planted(seed)
    Path("t.csv").write_text("Exported by SECRET\n" + frame.to_csv(index=False))
    name, *flags = command.split()
    flags += ["--exclude=diagnosis,salary", "--label=group", "--run_dir=run"]
    code, _, said = fondue(name, "t.csv", *flags)
    assert code in (0, 3), said
    code, _, said = fondue("sample", "run", "--count=3000")
    assert code == 0, said
    assert "(rare)" not in Path("run/sample.csv").read_text()
    assert json.loads(Path("run/config.json").read_text())["data"]["warnings"]
    for path in filter(Path.is_file, Path("run").rglob("*")):
        for data in contents(path.read_bytes()):
            assert b"secret" not in data.replace(b"\0", b"").lower(), path
            if path.name != "sample.csv":
                found = numbers_in(data)
                assert not np.isin(found, [*numbers, *np.float32(numbers)]).any(), path
    # The rare rows can still be used, and are not taken for impossible ones.
    assert fondue("score", "run", "t.csv", "--output=scores.csv")[0] == 0
    assert pd.read_csv("scores.csv")["score"][frame["job"] == "SECRET-spy"].median() < 3
