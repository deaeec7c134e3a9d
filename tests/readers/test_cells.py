"""Reading single-cell data and other counts."""

import gzip
import sys
import tracemalloc
from io import BytesIO

import dask.array
import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.io.common import get_handle
from scipy import io, sparse

from fondue_tf import load_data
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets import load_for
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.detection import counts
from fondue_tf.errors import ConfigError, DataError, DataWarning
from fondue_tf.outputs.cells import write_h5ad
from fondue_tf.outputs.own_cells import own_cells
from fondue_tf.preprocessing.count_schema import CountSchema

anndata = pytest.importorskip("anndata")

RNG = np.random.default_rng(0)
CELLS, GENES, MARKERS = 300, 240, np.arange(10, 240, 23)
TYPES = RNG.integers(0, 2, CELLS)
RATES = np.tile(np.exp(RNG.normal(size=GENES) * 1.2), (CELLS, 1))
RATES[:, MARKERS] = np.where(TYPES[:, None] == MARKERS % 2, 3, 0.1)
COUNTS = RNG.poisson(RATES * RNG.uniform(0.5, 3, (CELLS, 1)))
NAMES, BARCODES = [f"G{j}" for j in range(GENES)], [f"AC{i}-1" for i in range(CELLS)]


def cells(matrix=None, names=NAMES, **more):
    obs = pd.DataFrame(
        {"batch": np.arange(CELLS) % 3, "cell_type": pd.Categorical(np.array(["B", "T"])[TYPES])},
        pd.Index(BARCODES, dtype=object),
    )
    matrix = sparse.csr_matrix(COUNTS, dtype=np.float32) if matrix is None else matrix
    return anndata.AnnData(matrix, obs, pd.DataFrame(index=pd.Index(names, dtype=object)), **more)


def lazy():
    return dask.array.from_array(COUNTS, (100, -1)).map_blocks(sparse.csr_matrix)


def saved(data, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)
    return path


def zarr(data, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_zarr(path)
    return path


def folder(path, new=True, prefix=""):
    path.mkdir(parents=True)
    opener, end = (gzip.open, ".gz") if new else (open, "")
    kind = "\tGene Expression" * new
    with opener(path / f"{prefix}matrix.mtx{end}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS.T))
    with opener(path / f"{prefix}{'features' if new else 'genes'}.tsv{end}", "wt") as file:
        file.writelines(f"ENS{name}\t{name}{kind}\n" for name in NAMES)
    with opener(path / f"{prefix}barcodes.tsv{end}", "wt") as file:
        file.writelines(f"{barcode}\n" for barcode in BARCODES)
    return path


def h5(path, groups=("matrix",), **features):
    matrix, names = sparse.csc_array(COUNTS.T), np.array(NAMES, "S")
    with h5py.File(path, "w") as file:
        for group in map(file.create_group, groups):
            for part in ("data", "indices", "indptr", "shape"):
                group[part] = getattr(matrix, part)
            group["barcodes"] = np.array(BARCODES, "S")
            for key in (
                ("features/id", "features/name") if "matrix" in groups else ("genes", "gene_names")
            ):
                group[key] = names
            for key, values in features.items():
                group[f"features/{key}"] = np.array(values, "S")
    return path


SOURCES = {
    "in memory": lambda _: cells(),
    "dense": lambda p: saved(cells(COUNTS), p / "a.h5ad"),
    "by columns": lambda p: saved(cells(sparse.csc_matrix(COUNTS)), p / "a.h5ad"),
    "backed": lambda p: anndata.read_h5ad(saved(cells(), p / "a.h5ad"), backed="r"),
    "backed dense": lambda p: anndata.read_h5ad(saved(cells(COUNTS), p / "a.h5ad"), backed="r"),
    "zarr": lambda p: zarr(cells(), p / "a.zarr"),
    "dask": lambda _: cells(lazy(), layers={"unused": lazy()}),
    "folder": lambda p: folder(p / "out"),
    "old folder": lambda p: folder(p / "out/hg19", new=False).parent,
    "GEO's files": lambda p: folder(p / "out", prefix="GSM1_") / "GSM1_matrix.mtx.gz",
    "h5": lambda p: h5(p / "a.h5"),
    "old h5": lambda p: h5(p / "a.h5", ["hg19"]),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_source_gives_the_same_counts_and_a_copy_with_latents(tmp_path, kind):
    source = SOURCES[kind](tmp_path)
    data = load_data(source)
    np.testing.assert_array_equal(data.inputs.matrix.toarray(), COUNTS)
    assert (data.columns, data.ids.tolist(), data.is_counts) == (tuple(NAMES), BARCODES, True)
    assert data.fingerprint == load_data(cells()).fingerprint
    latents = RNG.normal(size=(CELLS, 2)).astype(np.float32)
    write_h5ad(source, latents, tmp_path / "copy.h5ad", ReadOptions())
    copy = anndata.read_h5ad(tmp_path / "copy.h5ad")
    np.testing.assert_array_equal(copy.obsm["X_fondue"], latents)
    np.testing.assert_array_equal(sparse.csr_array(copy.X).toarray(), COUNTS)
    assert copy.obs_names.tolist() == BARCODES
    assert "X_fondue" not in getattr(source, "obsm", {})


def test_the_most_variable_genes_are_the_markers_and_totals_count_all():
    data = load_data(cells(), genes=len(MARKERS))
    assert data.columns == tuple(NAMES[j] for j in MARKERS)
    np.testing.assert_array_equal(data.totals, COUNTS.sum(axis=1))
    chosen = load_data(cells(), genes=len(MARKERS) - 1, exclude="g10", include="G0").columns
    assert chosen == ("G0", *data.columns[1:])


def test_sparse_residuals_match_the_dense_formula():
    means = np.outer(COUNTS.sum(1), COUNTS.sum(0)) / COUNTS.sum()
    expected = ((COUNTS - means) ** 2 / (means + means**2 / 100)).mean(axis=0)
    found = counts.residual_variances(sparse.csr_array(COUNTS), COUNTS.sum(1).astype(float))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_obs_gives_labels_covariates_and_columns_to_keep():
    source = cells()
    data = load_data(source, covariates="batch")
    assert data.labels.tolist() == source.obs.cell_type.tolist()
    assert data.covariates.categories == {"batch": ("0", "1", "2")}
    np.testing.assert_array_equal(data.covariates.inputs[:, 0], source.obs.batch)
    assert load_data(source, exclude="cell_type").labels is None
    new = load_for(CountSchema.fit(data.whole()), source)
    assert own_cells(new, ["batch"]).equals(source.obs[["batch"]])
    assert load_data(source, label="batch").labels[:3].tolist() == ["0", "1", "2"]
    with pytest.raises(DataError, match=r"no column 'plate'.*'batch', 'cell_type'"):
        load_data(source, covariates="plate")


@pytest.mark.parametrize(("shift", "cause"), [(0, "logged"), (-1, "negative")])
@pytest.mark.parametrize("layer", ["counts", "raw"])
def test_processed_values_give_way_to_the_layer_of_counts(tmp_path, shift, cause, layer):
    where = {"raw": cells()} if layer == "raw" else {"layers": {"counts": COUNTS}}
    source = cells(np.log1p(COUNTS) + shift, **where)
    for each in (source, saved(source, tmp_path / "a.h5ad")):
        with pytest.warns(DataWarning, match=f"Read the counts in '{layer}'"):
            np.testing.assert_array_equal(load_data(each).inputs[:], COUNTS)
        with pytest.warns(DataWarning, match=cause):
            assert not load_data(each, layer="X").is_counts
        np.testing.assert_array_equal(load_data(each, layer=layer).inputs[:], COUNTS)
        assert load_for(CountSchema.fit(load_data(each, layer=layer).whole()), each).is_counts
        with pytest.raises(DataError, match=f"no layer 'umi'. It has: {layer}, X"):
            load_data(each, layer="umi")


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_empty_cells_empty_genes_and_repeated_names_are_named():
    matrix = COUNTS.copy()
    matrix[4], matrix[:, 7] = 0, 0
    with pytest.warns(DataWarning) as caught:
        data = load_data(cells(matrix, ["G1", *NAMES[1:]]))
    messages = " ".join(str(each.message) for each in caught)
    assert all(text in messages for text in ("repeat: G1", "such as 'AC4-1'", "no counts: G7"))
    assert (data.columns[:2], data.inputs.shape) == (("G1", "G1-1"), (CELLS, GENES - 1))
    assert 4 not in np.concatenate([part.rows for part in Splitter.of(data, 0).split()])


def test_a_genome_must_be_chosen_and_antibodies_are_no_genes(tmp_path):
    old = h5(tmp_path / "old.h5", ["hg19", "mm10"])
    kinds = ["Gene Expression"] * 230 + ["Antibody Capture"] * 10
    new = h5(tmp_path / "new.h5", genome=["hg19"] * 200 + ["mm10"] * 40, feature_type=kinds)
    with pytest.raises(DataError, match=r"hg19, mm10\. Choose with --key"):
        load_data(old)
    assert len(load_data(old, key="mm10")) == CELLS
    with pytest.warns(DataWarning, match="10 features that are not genes: Antibody"):
        assert load_data(new, key="mm10").columns == tuple(NAMES[200:230])


CONTAINERS = {
    "in memory": lambda data, _: data,
    "h5ad": lambda data, p: saved(data, p / "a.h5ad"),
    "zarr": lambda data, p: zarr(data, p / "a.zarr"),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("column", "types", "layer"),
    [
        ("feature_types", ["Antibody Capture", "Gene Expression"], None),
        ("feature_type", ["ADT", "GEX"], "raw"),
    ],
)
def test_an_anndatas_antibodies_are_no_genes(tmp_path, container, column, types, layer):
    source = cells(raw=cells())
    source.var[column] = pd.Categorical(np.repeat(types, [10, 230]))
    with pytest.warns(DataWarning, match=f"10 features that are not genes: {types[0]}"):
        data = load_data(CONTAINERS[container](source, tmp_path), layer=layer)
    assert data.fingerprint == load_data(cells()[:, 10:].copy()).fingerprint


@pytest.mark.parametrize("types", [["ADT", "ADT"], ["protein_coding", "lncRNA"], [None, "GEX"]])
def test_types_that_set_nothing_apart_from_genes_leave_all_in(types):
    source = cells()
    source.var["feature_type"] = pd.Categorical(types * (GENES // 2))
    assert load_data(source).columns == tuple(NAMES)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("transpose", [False, True])
def test_the_copy_of_an_anndata_is_whole(tmp_path, container, transpose):
    whole = cells(np.log1p(COUNTS), layers={"counts": COUNTS}, uns={"note": "ours"})
    whole.obsm["X_pca"] = RNG.normal(size=(CELLS, 3))
    whole.obsp["distances"] = sparse.eye(CELLS, format="csr")
    whole.var["feature_types"] = pd.Categorical(["ADT"] * 10 + ["GEX"] * 230)
    source = CONTAINERS[container](whole.T.copy() if transpose else whole, tmp_path)
    options = ReadOptions(layer="counts", transpose=transpose)
    write_h5ad(source, np.zeros((CELLS, 2)), tmp_path / "copy.h5ad", options)
    copy = anndata.read_h5ad(tmp_path / "copy.h5ad")
    np.testing.assert_array_equal(copy.X, whole.X)
    np.testing.assert_array_equal(copy.layers["counts"], COUNTS)
    np.testing.assert_array_equal(copy.obsm["X_pca"], whole.obsm["X_pca"])
    assert set(copy.obsm) == {"X_pca", "X_fondue"}
    assert (copy.obsp["distances"].nnz, copy.uns["note"]) == (CELLS, "ours")
    assert copy.var.feature_types.tolist() == whole.var.feature_types.tolist()


def test_new_data_is_matched_to_a_model_by_gene():
    schema = CountSchema.fit(load_data(cells(), columns=NAMES[:20], covariates="batch").whole())
    data = load_for(schema, cells()[:, ::-1].copy())
    np.testing.assert_array_equal(data.inputs[:], COUNTS[:, :20])
    assert load_for(schema, cells()[[2, 1]].copy()).covariates.inputs[:, 0].tolist() == [2, 1]
    with pytest.warns(DataWarning, match="lacks 1 of the model's 20 genes: G0"):
        data = load_for(schema, cells()[:, 1:])
    np.testing.assert_array_equal(data.inputs[:], COUNTS[:, :20] * (np.arange(20) > 0))
    with pytest.raises(DataError, match="lacks 5 of the model's 20 genes"):
        load_for(schema, cells()[:, 5:])


def test_tables_of_counts(tmp_path, recwarn):
    frame = pd.DataFrame(COUNTS, BARCODES, NAMES)
    frame.T.to_csv(tmp_path / "bulk.tsv", sep="\t")
    io.mmwrite(tmp_path / "alone.mtx", sparse.coo_array(COUNTS.T))
    expected = load_data(cells()).fingerprint
    assert load_data(tmp_path / "bulk.tsv", transpose=True).fingerprint == expected
    assert load_data(frame, genes=0).fingerprint == expected
    np.testing.assert_array_equal(
        load_data(tmp_path / "alone.mtx", transpose=True).inputs[:], COUNTS
    )
    assert not load_data(RNG.integers(1, 6, COUNTS.shape), transpose=True).is_counts
    assert not [each for each in recwarn if each.category is DataWarning]
    assert load_data(frame).fingerprint == expected
    assert not load_data(frame, scale="standard").is_counts
    with pytest.warns(DataWarning, match="looks like counts.*--genes"):
        assert not load_data(COUNTS).is_counts
    with pytest.raises(DataError, match="--genes needs whole counts"):
        load_data(frame / 2, genes=10)
    with pytest.raises(DataError, match=r"a row for each gene.*--transpose.*--no_transpose"):
        load_data(frame[:12].T)
    assert load_data(frame[:12].T, transpose=False).arguments == ()


def test_a_matrix_alone_is_read_only_if_its_rows_look_like_cells(tmp_path):
    io.mmwrite(tmp_path / "cells.mtx", sparse.coo_array(COUNTS))
    np.testing.assert_array_equal(load_data(tmp_path / "cells.mtx").inputs[:], COUNTS)
    io.mmwrite(path := tmp_path / "genes.mtx", sparse.coo_array(COUNTS.T))
    with pytest.raises(DataError, match=r"--transpose.*--no_transpose"):
        load_data(path)
    data = load_data(path, transpose=False)
    assert (len(data), data.arguments[1:]) == (GENES, ("--no_transpose",))


@pytest.mark.parametrize(
    ("matrix", "barcodes", "genes", "turned"),
    [
        ("GSM1_matrix_a.mtx.gz", "GSM1_a_barcodes.txt.gz", "GSM1_a_genes.txt.gz", False),
        ("matrix.mtx.bz2", "barcodes.tsv.bz2", "features.tsv.bz2", False),
        ("matrix.mtx.xz", "barcodes.tsv", "genes.tsv", False),
        ("GSM1_a-matrix.mtx.gz", "GSM1_a-barcodes.tsv.gz", "GSE1_features.tsv.gz", False),
        ("count_matrix.mtx", "cell_metadata.csv", "all_genes.csv", True),
    ],
)
def test_a_matrix_finds_its_lists_under_any_name(tmp_path, matrix, barcodes, genes, turned):
    io.mmwrite(content := BytesIO(), sparse.coo_array(COUNTS if turned else COUNTS.T))
    with get_handle(tmp_path / matrix, "wb", compression="infer", is_text=False) as file:
        file.handle.write(content.getvalue())
    others = {"GSM2_b_barcodes.tsv": [f"other{i}" for i in range(CELLS)]}
    for name, lines in ({barcodes: BARCODES, genes: NAMES} | others).items():
        pd.Series(lines).to_csv(tmp_path / name, index=False, header=turned)
    for source in (tmp_path, tmp_path / matrix):
        data = load_data(source)
        assert (data.fingerprint, list(data.ids)) == (load_data(cells()).fingerprint, BARCODES)


@pytest.mark.parametrize("genes_down", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("listed", ["cell_barcodes", "genes"])
def test_one_list_settles_which_axis_is_the_cells(tmp_path, listed, header, genes_down):
    with gzip.open(path := tmp_path / "GSM7_umi.mtx.gz", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS.T if genes_down else COUNTS))
    lines = NAMES if listed == "genes" else BARCODES
    pd.Series(lines).to_csv(tmp_path / f"GSM7_{listed}.txt", index=False, header=header)
    data = load_data(path)
    np.testing.assert_array_equal(data.inputs[:], COUNTS)
    assert list(data.columns if listed == "genes" else data.ids) == lines
    pd.Series(lines[5:]).to_csv(tmp_path / f"GSM7_{listed}.txt", index=False)
    with pytest.raises(DataError, match="a line for each gene and each cell"):
        load_data(path)


@pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")
def test_what_a_counting_program_adds_is_no_gene_and_no_sample(tmp_path):
    table = pd.DataFrame(COUNTS.T, pd.Index(NAMES, name="Geneid"), BARCODES)
    table.loc["__no_feature"] = table.loc["N_unmapped"] = 9000
    about = pd.DataFrame({"Chr": 1, "Start": 5, "End": 900, "Length": 896, "gc": 40}, table.index)
    about.join(table).to_csv(tmp_path / "counts.txt", sep="\t")
    data = load_data(tmp_path / "counts.txt", transpose=True, genes=0, exclude="gc")
    assert data.fingerprint == load_data(cells()).fingerprint


def test_layers_that_may_be_the_counts_are_not_guessed_between():
    source = cells(np.log1p(COUNTS), layers={"spliced": COUNTS, "unspliced": COUNTS // 3})
    with pytest.raises(DataError, match=r"spliced, unspliced\. Choose.*--layer=X"):
        load_data(source)


def test_keeping_every_gene_neither_copies_nor_changes_the_matrix():
    source = cells()
    for data in (load_data(source, genes=0), load_data(source.X, genes=0)):
        assert np.shares_memory(data.inputs.matrix.data, source.X.data)
    renamed = cells()
    renamed.var_names = ["other", *NAMES[1:]]
    schema = CountSchema.fit(load_data(renamed, genes=0).whole())
    with pytest.warns(DataWarning, match="lacks 1 of"):
        load_for(schema, source)
    np.testing.assert_array_equal(source.X.toarray(), COUNTS)


@pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")
def test_a_wide_matrix_is_never_dense():
    places = RNG.integers(0, 10_000, 200_000), RNG.integers(0, 50_000, 200_000)
    source = anndata.AnnData(sparse.csr_matrix((np.ones(200_000, np.float32), places)))
    tracemalloc.start()
    data = load_data(source, genes=0)
    assert data.fingerprint
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.inputs.shape == source.shape
    assert peak < 100e6  # It has 2 GB when dense.


def test_without_anndata_the_remedy_is_one_line(tmp_path, monkeypatch):
    path = saved(cells(), tmp_path / "a.h5ad")
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(ConfigError, match="pip install anndata"):
        load_data(path)
    assert load_data(h5(tmp_path / "a.h5")).is_counts


@pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")
@pytest.mark.parametrize(
    ("names", "shape"),
    [
        (("v1/filtered_gene_bc_matrices", "v1/filtered_gene_bc_matrices_h5.h5"), (12, 343)),
        (("v3/filtered_feature_bc_matrix", "v3/filtered_feature_bc_matrix.h5"), (1107, 507)),
    ],
)
def test_cell_rangers_own_folder_and_file_agree(real_data, names, shape):
    first, second = (load_data(real_data(f"cells/10x/{name}"), genes=0) for name in names)
    assert (first.inputs.shape, first.fingerprint) == (shape, second.fingerprint)


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit -f")
@pytest.mark.parametrize("kind", ["dense", "folder"])
def test_a_full_disk_is_an_error_and_no_crash(tmp_path, kind):
    import resource

    source, latents = SOURCES[kind](tmp_path), np.zeros((CELLS, 50))
    write_h5ad(source, latents, tmp_path / "fits.h5ad", ReadOptions())
    size, before = (
        (tmp_path / "fits.h5ad").stat().st_size,
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    assert size < 2**20
    for limit in (size // 2, size - 1000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                write_h5ad(source, latents, tmp_path / "copy.h5ad", ReadOptions())
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
