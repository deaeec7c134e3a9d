"""Times whole searches on tables, as multiples of the time that Keras takes to import."""

import os
import tempfile
from pathlib import Path

import numpy as np

from experiments.benchmarks import large
from experiments.benchmarks.search import answer, search
from experiments.benchmarks.timing import header, overhead, python, row, seconds
from experiments.studies.tables import linear, noisy

_REAL = {"holzinger": 2, "bfi": 3}  # the goal of each


def beside_keras(rounds: int) -> None:
    header("`fondue search`", "Answer", "Steps", "Time", "`import keras`", "Ratio", "Goal")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rng = np.random.default_rng(0)
        straight = noisy(rng, linear(rng, large.FACTORS, large.SMALL, large.COLUMNS), 0.3)
        np.save(folder / "straight.npy", straight)
        large.write_table(str(folder / "curved.npy"), large.SMALL)
        goals = {folder / "straight.npy": 2, folder / "curved.npy": 2}
        real = Path(os.environ.get("FONDUE_TEST_DATA", ""), "tables")
        goals |= {real / f"{table}.csv": goal for table, goal in _REAL.items()}
        for file, goal in goals.items():
            if not file.exists():
                row(f"not run: FONDUE_TEST_DATA must name a folder with tables/{file.name}")
                continue
            runs = [
                (search(file), seconds(lambda: python("-c", "import keras"))) for _ in range(rounds)
            ]
            pairs = [(done.seconds, importing) for done, importing in runs]
            row(file.stem, *answer(runs[0][0]), *overhead(pairs, goal))
