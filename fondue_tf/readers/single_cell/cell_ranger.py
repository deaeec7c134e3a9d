"""Cell Ranger's folders and `.h5` files, of version 2 and of later ones, and `.mtx` files."""

import re
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse

from fondue_tf.data import counts
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, check_choice, listing
from fondue_tf.readers.single_cell.base import OPTIONS, Cells
from fondue_tf.readers.sources import matrices_in
from fondue_tf.readers.tables.text import read_bytes

_REMEDY = "Use Cell Ranger's filtered matrix, or a sample of the cells."
_DAMAGE = (ValueError, EOFError, KeyError, zlib.error)
_FILE_WORDS = re.compile(r"(?i)matrix|(barcode|feature|gene)s?|metadata|mtx|[ct]sv|txt|[gx]z|bz2|")


def is_cell_ranger(path: Path) -> bool:
    """Tell whether an HDF5 file is Cell Ranger's."""
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return bool(_matrix_groups(file))


def read_h5(path: Path, options: ReadOptions) -> Cells:
    """Read a matrix of Cell Ranger. Up to version 2, each genome has its own."""
    options.allow(path.name, *OPTIONS, "key")
    with h5py.File(path) as file:
        groups = _matrix_groups(file)
        key = "matrix" if groups == ["matrix"] else _choose(groups, path, options.key)
        group = file[key]

        def text(name: str) -> np.ndarray:
            return group[name].asstr("utf-8")[:]

        try:
            check_memory(1.5 * (group["data"].nbytes + group["indices"].nbytes), path, _REMEDY)
            parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array(parts, shape=tuple(group["shape"][:][::-1]))
            if "features" in group:
                fields = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
                about = {
                    k: text(f"features/{v}") for k, v in fields.items() if v in group["features"]
                }
                var = pd.DataFrame(about, text("features/name"))
            else:
                var = pd.DataFrame({"gene_ids": text("genes")}, text("gene_names"))
            cells = Cells(matrix, pd.DataFrame(index=text("barcodes")), var, path.name)
        except _DAMAGE as error:
            raise _damaged(path, error) from error
    genome = options.key if key == "matrix" else None
    return _one_genome(cells.genes_only(), genome).turned(options.transpose)


def read_mtx(path: Path, options: ReadOptions) -> Cells:
    """Read a Matrix Market file, or a folder that holds one.

    The lists of barcodes and genes beside it say which way round it is, and either is enough.
    """
    options.allow(path.name, *OPTIONS, *(["key"] if path.is_dir() else []))
    name = path.resolve().name
    if path.is_dir():
        found = {
            each.parent.name if each.parent != path else _sample(each) or name: each
            for each in matrices_in(path)
        }
        path = found[_choose(list(found), path, options.key)]
    try:
        # SciPy opens only these suffixes itself. Others are read into memory, since it crashes on a
        # stream that is closed before it has finished.
        content = None if path.suffix in (".mtx", ".gz", ".bz2") else read_bytes(path)
        check_memory(32 * io.mminfo(BytesIO(content) if content else path)[2], path, _REMEDY)
        matrix = sparse.csr_array(io.mmread(BytesIO(content) if content else path))
        barcodes, genes = _beside(path, "barcode|cell"), _beside(path, "feature|gene|peak")
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    if barcodes is None and genes is None:
        # Genes differ in their totals far more than cells do.
        down, across = (np.log1p(abs(matrix).sum(axis=axis)).std() for axis in (1, 0))
        if options.transpose is None and counts.are_counts(matrix.data) and across < 1.5 * down:
            raise DataError(
                f"{name} has no barcodes and genes beside it. If its rows are genes, pass "
                "--transpose. If they are cells, pass --no_transpose."
            )
        obs, var = (pd.DataFrame(index=pd.RangeIndex(size)) for size in matrix.shape)
        return Cells(matrix, obs, var, name).turned(options.transpose)
    # A square matrix is taken to be Cell Ranger's, with genes down, unless the user says otherwise.
    turns = (matrix, matrix.T) if options.transpose is False else (matrix.T, matrix)
    fitting = [each for each in turns if set(_spare_lines(each, barcodes, genes)) <= {0, 1}]
    if not fitting:
        raise DataError(
            f"{path} has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns. Put beside it a "
            "features.tsv and a barcodes.tsv, with a line for each gene and each cell."
        )
    matrix = min(fitting, key=lambda each: sum(_spare_lines(each, barcodes, genes)))
    cell_count, gene_count = matrix.shape
    obs = pd.DataFrame(index=range(cell_count) if barcodes is None else barcodes[-cell_count:, 0])
    var = pd.DataFrame(index=range(gene_count)) if genes is None else _var(genes[-gene_count:])
    return Cells(matrix, obs, var, name).genes_only()


def _spare_lines(matrix: Any, *lists: np.ndarray | None) -> list[int]:
    """Count the lines that each axis's list has beyond the matrix. One may be a header."""
    pairs = zip(lists, matrix.shape, strict=True)
    return [len(lines) - size for lines, size in pairs if lines is not None]


def _var(genes: np.ndarray) -> pd.DataFrame:
    """Read a list of genes, whose columns are the id and perhaps the name and the type."""
    about = {"gene_ids": genes[:, 0]}
    if genes.shape[1] > 2:
        about["feature_types"] = genes[:, 2]
    return pd.DataFrame(about, genes[:, min(1, genes.shape[1] - 1)])


def _matrix_groups(file: Any) -> list[str]:
    groups = (name for name, item in file.items() if isinstance(item, h5py.Group))
    return [name for name in groups if {"barcodes", "indptr"} <= set(file[name])]


def _choose(names: list[str], path: Path, key: str | None) -> str:
    if key is None and len(names) > 1:
        raise DataError(
            f"{path} holds several genomes or matrices: {listing(names)}. Choose with --key."
        )
    check_choice("key", key or names[0], names)
    return key or names[0]


def _sample(path: Path) -> str:
    """Return the words of a file's name that say which sample it belongs to."""
    words = re.split(r"[_.\- ]", path.name)
    return "_".join(word for word in words if not _FILE_WORDS.fullmatch(word))


def _beside(matrix: Path, pattern: str) -> np.ndarray | None:
    """Read the list of barcodes or genes whose file name best matches the matrix's, if any."""
    own = set(_sample(matrix).split("_"))
    distances = {
        path: (-len(own & words), len(words - own), path.name)
        for path in matrix.parent.iterdir()
        if re.search(r"(?i)\.(tsv|txt|csv)(\.\w+)?$", path.name)
        # Only the last keyword counts: cell_line_genes.tsv lists genes, not cells.
        and re.match(f"(?i).*({pattern})(?!.*(barcode|cell|feature|gene))", path.name)
        and (words := set(_sample(path).split("_")))
    }
    if not distances:
        return None
    path = min(distances, key=distances.__getitem__)
    separator = "," if ".csv" in path.name.lower() else "\t"
    return pd.read_csv(path, sep=separator, header=None, dtype=str, na_filter=False).to_numpy()


def _one_genome(cells: Cells, genome: str | None) -> Cells:
    """Keep the genes of one genome, which must be named if there are several."""
    genomes = sorted(set(cells.var.genome) - {""}) if "genome" in cells.var else []
    if not genome and len(genomes) <= 1:
        return cells
    chosen = _choose(genomes, Path(cells.name), genome)
    return cells.with_features((cells.var.genome == chosen).to_numpy())


def _damaged(path: Path, error: Exception) -> DataError:
    return DataError(f"{path} is not a whole matrix ({error}). Copy it again.")
