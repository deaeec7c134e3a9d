"""Measures the time and peak memory of whole searches on generated tables and counts."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from experiments.benchmarks.search import answer, median_time, search
from experiments.benchmarks.timing import header, in_own_process, is_linux, row, under

FACTORS = 6
SMALL, LARGE, COLUMNS = 5_000, 1_000_000, 100
CELLS, GENES, FILLED = 200_000, 20_000, 0.05

_BLOCK = 5_000
_POOL = 2**18


def write_table(path: str, rows: int) -> float:
    """Write noisy, gently curved functions of the factors, and return the table's size in MB."""
    rng = np.random.default_rng(0)
    inner = rng.normal(size=(FACTORS, 8 * FACTORS)) / np.sqrt(FACTORS)
    outer = rng.normal(size=(8 * FACTORS, COLUMNS)) / np.sqrt(3 * FACTORS)
    table = np.lib.format.open_memmap(path, "w+", np.float32, (rows, COLUMNS))
    for start in range(0, rows, _BLOCK):
        block = table[start : start + _BLOCK]
        block[:] = np.tanh(rng.normal(size=(len(block), FACTORS)) @ inner) @ outer
        block += rng.normal(0, 0.3, block.shape)
    table.flush()
    return table.nbytes / 1e6


def small_table(rounds: int) -> None:
    header(f"`fondue search`, {FACTORS} factors", "Answer", "Steps", "Time (range)", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := f"{folder}/table.npy", SMALL)
        runs = [search(path) for _ in range(rounds)]
    seconds, cell = median_time(runs)
    row(f"{SMALL:,} × {COLUMNS}", *answer(runs[0]), cell, under(seconds, 45, " s"))


def large_table(rounds: int) -> None:
    """Search the small table and the large one, once each."""
    title = f"`fondue search`, {FACTORS} factors"
    header(title, "Answer", "Steps", "Time", "Peak memory beyond the data")
    if not is_linux():
        return
    found = []
    for rows in (SMALL, LARGE):
        with tempfile.TemporaryDirectory() as folder:
            size = in_own_process(write_table, path := f"{folder}/table.npy", rows)
            done = search(path)
        beyond = done.peak - size
        row(f"{rows:,} × {COLUMNS}", *answer(done), f"{done.seconds:.0f} s", f"{beyond:,.0f} MB")
        found.append(done.seconds)
    ratio = found[1] / found[0]
    row("Goals", "", "", f"{ratio:.2f}×; {under(ratio, 3, '×')}", under(beyond, 1000, " MB"))


def write_counts(path: str, cells: int, genes: int) -> tuple[float, float]:
    """Write an `.h5ad` whose cells mix some programs of genes. Return its MB and its share filled.

    Each cell's molecules are drawn one by one, which costs nothing for the zeros.
    """
    import anndata

    rng = np.random.default_rng(0)
    programs = rng.lognormal(0, 1, genes) * rng.lognormal(0, 1, (FACTORS + 1, genes))
    programs /= programs.sum(axis=1, keepdims=True)
    pools = np.concatenate([rng.choice(genes, _POOL, p=each) for each in programs]).astype(np.int32)
    depths = np.arange(1, genes // 2, 10)
    filled = [-np.expm1(-depth * programs.mean(axis=0)).mean() for depth in depths]
    depth, blocks = 1.03 * np.interp(FILLED, filled, depths), []
    for start in range(0, cells, _BLOCK):
        count = min(_BLOCK, cells - start)
        shares = rng.dirichlet(np.ones(FACTORS + 1), count)
        molecules = rng.poisson(depth * rng.uniform(0.5, 1.5, (count, 1)) * shares)
        program = np.repeat(np.tile(np.arange(FACTORS + 1), count), molecules.ravel())
        drawn = pools[program * _POOL + rng.integers(_POOL, size=len(program))]
        ends = np.cumsum([0, *molecules.sum(axis=1)])
        block = sparse.csr_matrix((np.ones(len(drawn), np.float32), drawn, ends), (count, genes))
        block.sum_duplicates()
        blocks.append(block)
    matrix = sparse.vstack(blocks, "csr")
    anndata.AnnData(matrix).write_h5ad(Path(path))
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    return size / 1e6, matrix.nnz / (cells * genes)


def counts(rounds: int) -> None:
    """Search sparse counts, once."""
    title = f"`fondue search` on counts, {FACTORS} factors"
    header(title, "Answer", "Steps", "Time", "Peak memory", "Goal")
    if not importlib.util.find_spec("anndata"):
        row("not run: it needs the `cells` extra")
    elif is_linux():
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "counts.h5ad")
            size, filled = in_own_process(write_counts, path, CELLS, GENES)
            done = search(path)
        row(
            f"{CELLS:,} × {GENES:,}, {filled:.1%} filled, {size:,.0f} MB",
            *answer(done),
            f"{done.seconds:.0f} s",
            f"{done.peak:,.0f} MB",
            under(done.peak, round(2 * size + 1500), " MB"),
        )
