"""Scores the dimension estimators on manifolds of known dimension: `make study-dimension`.

The peers' estimates are slow, so they are kept under `--results` and made only once. Ours are made
again each time. Run nothing else during the part that measures time.
"""

import functools
import itertools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import skdim
from absl import app, flags

from experiments.dimension.manifolds import HELD_OUT, USUAL, Manifold
from experiments.dimension.peers import PEERS
from experiments.lab.writing import write_table
from fondue_tf import backend, intrinsic_dimension
from fondue_tf.dimension import MLE, Calibrated, TwoNN, estimate_dimension, nearest_neighbors
from fondue_tf.sweeps import remember

_ROWS = 2_500  # As in the field's benchmark.
_DRAWS = 5
_HELD_OUT_ROWS = (300, 1_000, _ROWS, 10_000)
_HELD_OUT_DRAWS = 2
_LITTLE_NOISE = 0.01
_MORE_NOISE = 0.05
_ROUNDS = 5
# DANCo simulates every dimension up to the number of columns, so these span its range of times.
_TIMED_WITH_DANCO = ("M7_Roll", "M1_Sphere", "M9_Affine", "M6_Nonlinear")
_OURS = ("calibrated", "MLE")


def usual(results: Path) -> None:
    """Score ours and the peers on the 15 manifolds of the field's benchmark."""
    cases = itertools.product(USUAL, range(_DRAWS))
    found = pd.DataFrame(_ours(m, _ROWS, d, 0) | _peers(results, m, d, 0) for m, d in cases)
    names = [*_OURS, *PEERS]
    table = found.groupby(["manifold", "truth"], sort=False)[names].mean().map("{:.2f}".format)
    table.loc[("Mean error", ""), :] = _errors(found, names).mean().map("{:.1%}".format)
    table.loc[("Median error", ""), :] = _errors(found, names).median().map("{:.1%}".format)
    caption = (
        f"Means of {_DRAWS} draws of {_ROWS:,} points. The errors are of each draw, unrounded. The "
        f"goal is under 3.4%. {_covered(found):.0%} are within two standard errors"
    )
    _write(results, "usual", table.reset_index(), caption)


def held_out(results: Path) -> None:
    """Score ours on the manifolds that played no part in its design, and the peers on one draw."""
    noises = (0, _LITTLE_NOISE, _MORE_NOISE)
    cases = itertools.product(HELD_OUT, _HELD_OUT_ROWS, range(_HELD_OUT_DRAWS), noises)
    found = pd.DataFrame(itertools.starmap(_ours, cases))
    in_goal = found[found.noise <= _LITTLE_NOISE]
    groups = {
        "All, with noise of 0 and 1%": in_goal,
        **{f"{n:,} points": part for n, part in in_goal.groupby("rows")},
        **{f"Noise of {noise:.0%}": part for noise, part in found.groupby("noise")},
        **{
            f"{name} ({truth})": part
            for (name, truth), part in in_goal.groupby(["manifold", "truth"], sort=False)
        },
    }
    table = pd.DataFrame({"cases": name} | _scores(part) for name, part in groups.items())
    caption = "Mean errors. The goals, for the first row, are under 8%, and 85% within two errors"
    _write(results, "held_out", table, caption)

    shared = in_goal[(in_goal.rows == _ROWS) & (in_goal.draw == 0)].reset_index()
    pairs = itertools.product(HELD_OUT, noises[:2])
    shared[list(PEERS)] = pd.DataFrame(_peers(results, m, 0, noise) for m, noise in pairs)
    errors = _errors(shared, [*_OURS, *PEERS]).agg(["mean", "median"]).map("{:.1%}".format)
    caption = f"One draw of {_ROWS:,} points of each held-out manifold, with noise of 0 and 1%"
    _write(results, "held_out_peers", errors.reset_index(names="error"), caption)


def images(results: Path) -> None:
    """Estimate the dimensions of real images, with three seeds."""
    rows = []
    for name in ("mnist", "dsprites", "cifar10"):
        path = Path(os.environ.get("FONDUE_TEST_DATA", "")) / f"{name}.npz"
        if not path.exists():
            print(f"Not run: FONDUE_TEST_DATA must name a folder with {path.name}.")
            continue
        found = [estimate_dimension(path, seed=seed) for seed in range(3)]
        estimates = ", ".join(f"{each.dimension:.1f} ± {each.standard_error:.1f}" for each in found)
        plain = ", ".join(f"{each.mle:.1f}" for each in found)
        rows.append(
            {"data": name, "calibrated": estimates, "MLE": plain, "advice": found[0].advice}
        )
    if rows:
        table = pd.DataFrame(rows).rename(columns={"data": "images"})
        _write(results, "images", table, "Up to 10,000 images, with the seeds 0, 1 and 2")


def times(results: Path) -> None:
    """Time `intrinsic_dimension` beside itself with the plain MLE, and beside DANCo."""
    rows = []
    for n_rows, manifolds in ((300, USUAL), (_ROWS, USUAL), (10_000, USUAL[::3])):
        pairs = [_time_ours(manifold.sample(n_rows, 0)) for manifold in manifolds]
        rows.append(_ratios(f"Our MLE, {len(pairs)} manifolds of {n_rows:,} points", pairs))
    pairs = [_time_ours(manifold.sample(_ROWS, 0), estimate_dimension) for manifold in USUAL]
    rows.append(_ratios(f"The same at {_ROWS:,} points, with the command's checks", pairs))
    skdim.id.DANCo().fit(USUAL[0].sample(100, 0))  # Its first call is slower.
    pairs = []
    for manifold in USUAL:
        if manifold.name in _TIMED_WITH_DANCO:
            points = manifold.sample(_ROWS, 0)
            theirs = _seconds(functools.partial(skdim.id.DANCo().fit, points))
            pairs.append((_time_ours(points)[0], theirs))
    rows.append(_ratios(f"DANCo, {len(pairs)} manifolds of {_ROWS:,} points", pairs))
    caption = "Mean times. The goals are 1.2 times our MLE's, and 0.05 of DANCo's"
    _write(results, "times", pd.DataFrame(rows), caption)


def _ours(manifold: Manifold, n_rows: int, draw: int, noise: float) -> dict[str, object]:
    neighbors = nearest_neighbors(manifold.sample(n_rows, draw, noise))
    calibrated = Calibrated().fit(neighbors)
    return {
        "manifold": manifold.name,
        "truth": manifold.dimension,
        "rows": n_rows,
        "draw": draw,
        "noise": noise,
        "calibrated": calibrated.dimension_,
        "standard_error": calibrated.standard_error_,
        "MLE": MLE().fit(neighbors).dimension_,
        "our TwoNN": TwoNN().fit(neighbors).dimension_,
    }


def _peers(results: Path, manifold: Manifold, draw: int, noise: float) -> dict[str, float]:
    def estimate() -> dict[str, float]:
        points = manifold.sample(_ROWS, draw, noise)
        return {name: peer(points) for name, peer in PEERS.items()}

    name = f"{manifold.name}-{_ROWS}-{draw}-{noise:g}.json"
    return remember(results / "runs" / "dimension" / name, estimate)


def _errors(found: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return (found[names].astype(float).div(found.truth, axis=0) - 1).abs()


def _covered(found: pd.DataFrame) -> float:
    return ((found.calibrated - found.truth).abs() <= 2 * found.standard_error).mean()


def _scores(found: pd.DataFrame) -> dict[str, str]:
    errors = _errors(found, [*_OURS, "our TwoNN"])
    scores = errors.mean().to_dict() | {
        "median of calibrated": errors.calibrated.median(),
        "its standard error": (found.standard_error / found.calibrated).mean(),
        "within two of those": _covered(found),
    }
    return {name: f"{value:.1%}" for name, value in scores.items()}


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _time_ours(points: np.ndarray, estimate: Callable = intrinsic_dimension) -> tuple[float, float]:
    """Return the median times with the calibrated estimator and with the MLE, taken in turn."""
    calibrated = []
    plain = []
    for _ in range(_ROUNDS):
        calibrated.append(_seconds(lambda: estimate(points)))
        plain.append(_seconds(lambda: estimate(points, estimator="mle")))
    return statistics.median(calibrated), statistics.median(plain)


def _ratios(beside: str, pairs: list[tuple[float, float]]) -> dict[str, str]:
    ours, theirs = np.transpose(pairs)
    return {
        "beside": beside,
        "calibrated": f"{1000 * ours.mean():,.1f} ms",
        "the other": f"{1000 * theirs.mean():,.1f} ms",
        "ratio": f"{ours.mean() / theirs.mean():.3g}",
        "range": f"{min(ours / theirs):.3g} to {max(ours / theirs):.3g}",
    }


def _write(results: Path, name: str, table: pd.DataFrame, caption: str) -> None:
    caption = f"{caption}. Hardware: {backend.describe_device(gpu=False)}."
    print(write_table(results / f"dimension_{name}", table, caption), flush=True)


PARTS = {"usual": usual, "held-out": held_out, "images": images, "times": times}

_PARTS = flags.DEFINE_multi_enum("part", [*PARTS], [*PARTS], "What to measure. Repeatable.")
_RESULTS = flags.DEFINE_string("results", "results", "The folder for the tables.")


def main(_: list[str]) -> None:
    for part in _PARTS.value:
        PARTS[part](Path(_RESULTS.value))


if __name__ == "__main__":
    app.run(main)
