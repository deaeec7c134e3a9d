"""Containers of tables and arrays, and the memory that reading them needs."""

import os
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from scipy import io, sparse

from fondue_tf import load_data
from fondue_tf.data import memory
from fondue_tf.errors import ConfigError, DataError, ResourceError
from fondue_tf.readers import arrays

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(40, 3)).round(3)
FRAME = pd.DataFrame(VALUES, columns=list("abc"))


def as_csv(path):
    FRAME.to_csv(path, index=False)


def as_parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, part in enumerate(FRAME[at : at + 2] for at in range(0, 40, 2)):
        part.to_parquet(path / f"part-{number}.parquet", index=False)


def as_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


def as_hdf5(path, values=VALUES):
    with h5py.File(path, "w") as file:
        file["run/values"], file["rate"] = values, [50]


def as_arff(path):
    names = "".join(f"@attribute {name} numeric\n" for name in FRAME)
    path.write_text(f"@relation t\n{names}@data\n{FRAME.to_csv(index=False, header=False)}")


def as_strict_workbook(path):
    FRAME.to_excel(path.with_stem("usual"), index=False)
    with zipfile.ZipFile(path.with_stem("usual")) as usual, zipfile.ZipFile(path, "w") as strict:
        for name in usual.namelist():
            text = usual.read(name)
            for part in (b"spreadsheetml", b"officeDocument"):
                old = b"schemas.openxmlformats.org/%s/2006/" % part
                text = text.replace(old, b"purl.oclc.org/ooxml/%s/" % part)
            strict.writestr(name, text)


WRITERS = {
    **dict.fromkeys(["t.data", "t.csv.gz", "t.txt.bz2", "t.csv.xz", "t.zip"], as_csv),
    "parts": as_parts,
    "t.feather": FRAME.to_feather,
    "stream.arrow": as_stream,
    "lr=0.1/t.parquet": lambda path: path.parent.mkdir() or FRAME.to_parquet(path),
    "lr=0.1/parts": lambda path: path.parent.mkdir() or as_parts(path),
    "t.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "t.dta": lambda path: FRAME.to_stata(path, write_index=False),
    "t.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "t.arff": as_arff,
    "strict.xlsx": as_strict_workbook,
    "t.mat": lambda path: io.savemat(path, {"values": VALUES, "rate": 50, "note": "ours"}),
    "t.h5": as_hdf5,
    "v73.mat": lambda path: as_hdf5(path, VALUES.T),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_gives_its_values(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(load_data(tmp_path / name).inputs, VALUES)


@pytest.mark.parametrize(
    "name",
    [
        "t.csv.gz",
        "t.zip",
        "t.xz",
        "t.feather",
        "t.arff",
        "t.mat",
        "t.h5",
        "t.mtx",
        "t.ods",
        "t.sav",
        "t.dta",
        "t.sas7bdat",
        "t.mtx.xz",
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(RNG.bytes(3000))
    with pytest.raises(DataError, match=name):
        load_data(tmp_path / name)


def test_a_refusal_gives_the_line_that_converts_the_file(tmp_path):
    (tmp_path / "t.json").touch()
    with pytest.raises(DataError, match=r"pandas\.read_json\(.*to_csv"):
        load_data(tmp_path / "t.json")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_group("df").attrs["pandas_type"] = "frame"
    with pytest.raises(DataError, match=r"pandas\.read_hdf\("):
        load_data(tmp_path / "t.h5")


@pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")
def test_declared_codes_are_missing_and_labels_name_categories(tmp_path):
    answers = pd.DataFrame(RNG.integers(1, 5, (40, 4)), columns=["q1", "q2", "q3", "region"])
    scale = {1: "never", 2: "seldom", 3: "often", 4: "always"}
    labels = dict.fromkeys(answers, scale) | {"region": dict(enumerate("ENSW", 1))}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(answers, path, variable_value_labels=labels, missing_ranges={"q1": [4]})
    data = load_data(path)
    expected = answers.assign(q1=answers.q1.mask(answers.q1 == 4), region=answers.region - 1)
    np.testing.assert_array_equal(data.inputs, expected)
    assert data.categories == {"region": tuple("ENSW")}


def test_a_finite_tf_dataset_is_read_however_it_is_batched():
    import tensorflow as tf

    slices, classes = tf.data.Dataset.from_tensor_slices, np.arange(40) % 3
    images = RNG.integers(0, 255, (40, 6, 6, 1), np.uint8)
    for values in (VALUES, images):
        plain, pairs = slices(values), slices((values, classes))
        named = slices({"image": values, "label": classes})
        for source in (plain, plain.batch(7), plain.map(lambda x: (x, x)).batch(7)):
            data = load_data(source)
            assert (data.fingerprint, data.labels) == (load_data(values).fingerprint, None)
        for source in (pairs, pairs.batch(8, drop_remainder=True), named.batch(7)):
            data = load_data(source)
            np.testing.assert_array_equal(data.inputs, values)
            np.testing.assert_array_equal(data.labels, classes)
    with pytest.raises(DataError, match="never ends"):
        load_data(plain.repeat())
    with pytest.raises(DataError, match="empty"):
        load_data(plain.take(0))


def test_a_tf_dataset_of_decoded_files_has_one_image_for_each():
    import tensorflow as tf

    images = RNG.integers(0, 255, (12, 8, 8, 3), np.uint8)
    contents = tf.data.Dataset.from_tensor_slices([tf.io.encode_png(each) for each in images])
    decoded = contents.map(lambda content: tf.io.decode_png(content, channels=3))
    assert decoded.element_spec.shape.as_list() == [None, None, 3]
    for source in (
        decoded,
        decoded.batch(5),
        decoded.map(lambda image: (image, 1)),
        decoded.map(lambda image: (image, image)),
        contents.map(tf.io.decode_png),
        contents.map(tf.io.decode_image),
        contents.map(tf.io.decode_image).batch(5),
    ):
        np.testing.assert_array_equal(load_data(source).inputs, images, strict=True)


@pytest.mark.parametrize("shape", [(3,), (8, 8), (8, 3), (8, 8, 3), (6, 6, 8)])
def test_batches_of_a_fixed_size_are_not_taken_for_images(shape):
    import tensorflow as tf

    values = RNG.integers(0, 255, (24, *shape), np.uint8)
    single = tf.data.Dataset.from_tensor_slices(values)
    batches = single.batch(8, drop_remainder=True)
    for source in (
        single,
        batches,
        batches.map(tf.identity).cache().prefetch(1),
        batches.unbatch(),
        single.padded_batch(4, drop_remainder=True),
    ):
        assert load_data(source).fingerprint == load_data(values).fingerprint


def test_windows_of_a_series_stay_whole():
    import tensorflow as tf

    windows = tf.data.Dataset.from_tensor_slices(VALUES).batch(4)
    for source in (windows, windows.batch(3)):
        np.testing.assert_array_equal(load_data(source, series=True).inputs, VALUES.reshape(10, 12))


def test_a_generator_is_read_by_its_shape_or_refused_with_a_remedy_that_works():
    import tensorflow as tf

    def generated(elements, shape):
        signature = tf.TensorSpec(shape, elements.dtype)
        return tf.data.Dataset.from_generator(lambda: elements, output_signature=signature)

    grey = RNG.integers(0, 255, (24, 8, 8), np.uint8)
    batches = grey.reshape(3, 8, 8, 8)
    for source, expected in [
        (generated(VALUES, [None]), VALUES),
        (generated(VALUES.reshape(5, 8, 3), [None, 3]), VALUES),
        (generated(grey, [8, 8]), grey),
        (generated(batches, [None, 8, 8]), grey),
        (generated(batches, [8, 8, 8]).unbatch().batch(1), grey),
        (generated(grey, [None, None]).batch(1), grey),
    ]:
        assert load_data(source).fingerprint == load_data(expected).fingerprint
    for source in (generated(batches, [8, 8, 8]), generated(grey, [None, None])):
        with pytest.raises(DataError, match="could be a batch or one image"):
            load_data(source)


@pytest.mark.parametrize(
    ("membership", "limit"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_an_outer_control_group_counts(tmp_path, monkeypatch, membership, limit):
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / limit).parent.mkdir(parents=True)
    (tmp_path / limit).write_text(str(psutil.Process().memory_info().rss + 10**8))
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_memory() == pytest.approx(10**8, rel=0.2)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs ulimit -v")
def test_ulimit_counts():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**8, before[1]))
    try:
        free = memory.free_memory()
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
    assert free == pytest.approx(10**8, rel=0.2)


UNDER_ULIMIT = """
import sys, psutil
import fondue_tf.readers.tables.arrow
from fondue_tf import load_data
from fondue_tf.errors import ResourceError

if sys.argv[1]:
    load_data(sys.argv[1])
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 4 * 10**6, psutil.RLIM_INFINITY))
try:
    load_data("large.parquet")
except ResourceError as error:
    print(error)
"""


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs ulimit -v")
@pytest.mark.parametrize("earlier", ["", "small.parquet"], ids=["no threads yet", "with threads"])
def test_a_parquet_file_that_outgrows_ulimit_is_not_called_damaged(tmp_path, python, earlier):
    FRAME.to_parquet(tmp_path / "small.parquet")
    text = pa.DictionaryArray.from_arrays(np.zeros(2_000, int), ["x" * 200_000])
    pq.write_table(pa.table({"text": text}), tmp_path / "large.parquet", store_schema=False)
    # Arrow's own pool reserves its addresses in advance, so it would take gigabytes to run out.
    done = python("-c", UNDER_ULIMIT, earlier, ARROW_DEFAULT_MEMORY_POOL="system")
    assert f"The memory ran out while reading large.parquet. {memory.USE_LESS}" in done.stdout


def test_partitions_are_a_column(tmp_path):
    FRAME.assign(site=["x"] * 20 + ["y"] * 20).to_parquet(tmp_path / "t", partition_cols=["site"])
    data = load_data(tmp_path / "t")
    np.testing.assert_array_equal(data.inputs, np.c_[VALUES, np.repeat([0, 1], 20)])


def test_a_far_cell_costs_nothing_unless_it_has_a_value(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**7)
    book = openpyxl.Workbook()
    for row in [list("abc"), *VALUES.tolist()]:
        book.active.append(row)
    book.active["XFD1"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "t.xlsx")
    np.testing.assert_array_equal(load_data(tmp_path / "t.xlsx").inputs, VALUES)
    book.active["XFD1000000"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ResourceError, match=r"524\.3 GB.*stray cells"):
        load_data(tmp_path / "t.xlsx")
    del book.active["XFD1000000"]
    book.active["ZZ10000"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ResourceError, match="225 MB"):  # 702 columns of 32 bytes, before loading
        load_data(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.npz", "t.h5", "t.mat"])
def test_a_file_that_cannot_fit_in_memory_is_refused(tmp_path, monkeypatch, name):
    path, frame = tmp_path / name, pd.DataFrame(np.ones((100_000, 3), int), columns=list("abc"))
    writers = {
        ".parquet": frame.to_parquet,
        ".npz": lambda path: np.savez_compressed(path, frame),
        ".h5": lambda path: as_hdf5(path, frame),
        ".mat": lambda path: io.savemat(path, {"x": frame.to_numpy()}),
    }
    writers.get(path.suffix, frame.to_csv)(path)
    monkeypatch.setattr(memory, "free_memory", lambda: 2 * 10**6)
    with pytest.raises(ResourceError, match=r"needs about \d+ MB .* 2 MB is free.*sample"):
        load_data(path)


def test_an_array_that_is_saved_again_spoils_nothing(tmp_path, monkeypatch):
    path = tmp_path / "a.npy"
    np.save(path, VALUES)
    copied = load_data(path)
    monkeypatch.setattr(arrays, "_LARGEST_COPIED", 0)
    mapped = load_data(path)
    assert isinstance(mapped.inputs.base, np.memmap)
    mapped.check_unchanged()
    np.save(path, VALUES + 1)
    os.utime(path, (1, 1))  # Two quick writes may share a tick of the clock.
    copied.check_unchanged()
    np.testing.assert_array_equal(copied.inputs, VALUES)
    with pytest.raises(DataError, match=r"a\.npy changed"):
        mapped.check_unchanged()


def test_windows_of_sensors_are_a_table_with_series(tmp_path):
    windows = RNG.normal(size=(30, 24, 3)) * [1000, 1, 0.001]
    np.save(tmp_path / "w.npy", windows)
    for source in (windows, tmp_path / "w.npy"):
        with pytest.raises(DataError, match=r"--channels=1.*--series"):
            load_data(source)
    assert load_data(load_data("digits").inputs[1400:1600, ..., 0] / 16).is_image
    data = load_data(tmp_path / "w.npy", series=True)
    np.testing.assert_array_equal(data.inputs[:, data.columns.index("t5_s2")], windows[:, 5, 2])
    assert (data.spec.is_series, data.arguments[1:]) == (True, ("--series",))
    with pytest.raises(ConfigError, match="rows, times, sensors"):
        load_data(VALUES, series=True)


def test_choosing_columns_keeps_a_matrix_sparse():
    matrix = sparse.random_array((50, 8), density=0.2, rng=0)
    data = load_data(matrix, exclude=[1, 4])
    assert sparse.issparse(data.inputs.matrix)
    assert data.fingerprint == load_data(matrix.toarray(), exclude=[1, 4]).fingerprint
