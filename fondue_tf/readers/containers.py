"""MATLAB and HDF5 files, which hold several arrays by name, and TensorFlow's datasets."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, FondueError
from fondue_tf.readers import arrays

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque")


def read_mat(path: Path, options: ReadOptions) -> Dataset:
    """Read the matrix that `key` names, else `x` or the only one."""
    from scipy import io

    if h5py.is_hdf5(path):  # since version 7.3
        return read_hdf5(path, options, reverse_axes=True)
    options.allow(path.name, *arrays.OPTIONS, "key")
    try:
        found = {
            n: (shape, kind) for n, shape, kind in io.whosmat(path) if kind not in _NOT_NUMBERS
        }
        shapes = {name: shape for name, (shape, _) in found.items()}
        key = _choose(path, shapes, options)
        if found[key][1] != "sparse":
            arrays.check_size(shapes[key], 8, path, options)
        label = _labels_key(shapes, key, shapes[key][0])
        stored = io.loadmat(path, variable_names=[key, label or key])
    except DataError:
        raise
    except (io.matlab.MatReadError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise DataError(f"{path} is not a whole MATLAB file ({error}). Save it again.") from error
    return arrays.from_array(stored[key], path.name, stored[label].ravel() if label else None)


def read_hdf5(path: Path, options: ReadOptions, reverse_axes: bool = False) -> Dataset:
    """Read the array that `key` names, else `x` or the only one."""
    options.allow(path.name, *arrays.OPTIONS, "key")
    shapes = {}

    def visit(name: str, item: Any) -> None:
        if "pandas_type" in item.attrs:  # Its columns are split by type, and some are pickled.
            raise DataError(
                f"{path} was written by pandas. Convert it first: "
                f"pandas.read_hdf({str(path)!r}, {name!r}).to_parquet('table.parquet')."
            )
        numbers = isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.shape
        if numbers and not name.startswith("#") and "MATLAB_sparse" not in item.parent.attrs:
            shapes[name] = item.shape[::-1] if reverse_axes else item.shape

    with h5py.File(path) as file:
        file.visititems(visit)
        key = _choose(path, shapes, options)
        arrays.check_size(shapes[key], file[key].dtype.itemsize, path, options)
        label = _labels_key(shapes, key, shapes[key][0])
        values, labels = file[key][:], file[label][:].ravel() if label else None
    return arrays.from_array(values.T if reverse_axes else values, path.name, labels)


def from_tf_data(source: Any, options: ReadOptions) -> Dataset:
    """Read a `tf.data.Dataset` once. It may give rows or batches, alone, with labels or by name."""
    options.allow("a tf.data.Dataset", *arrays.OPTIONS, "key")
    if source.cardinality() == -1:
        raise DataError("The tf.data.Dataset never ends. Remove its repeat(), or add take(n).")
    spec = source.element_spec
    if isinstance(spec, dict):
        usual = "image" if "image" in spec else None  # as TFDS names it
        key = arrays.choose_key("The tf.data.Dataset", list(spec), options.key or usual)
        source = source.map(lambda x: (x[key], x["label"]) if "label" in x else (x[key],))
    elif not isinstance(spec, tuple):
        source = source.map(lambda x: (x,))
    spec = source.element_spec[:2]
    if not all(hasattr(each, "dtype") for each in spec):
        raise DataError("Give a tf.data.Dataset of one tensor, or of a tensor and its label.")
    # Only a batch has no fixed first axis, or one that it shares with a number for a label.
    first, label = spec[0].shape, spec[-1].shape
    if first.rank and (first[0] is None or first.rank > 3 or first[:1] == label != first):
        source = source.unbatch()
    parts, size = [], 0
    try:
        for part in source.batch(1024).as_numpy_iterator():
            parts.append(part[:2])
            check_memory(size := size + part[0].nbytes, "the tf.data.Dataset", "Add take(n).")
        values, *labels = [np.concatenate(each) for each in zip(*parts, strict=True)] or [
            np.empty(0)
        ]
    except Exception as error:
        if isinstance(error, FondueError | MemoryError):
            raise
        raise DataError(f"Can't read the tf.data.Dataset as rows of one shape: {error}") from error
    is_label = labels and labels[0].ndim <= 2 and labels[0].shape != np.shape(values)
    return arrays.from_array(values, "tf.data", labels[0] if is_label else None)


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], options: ReadOptions) -> str:
    """Choose an array. Scalars and vectors don't compete with the only matrix."""
    matrices = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    key = options.key.strip("/") if options.key else matrices[0] if len(matrices) == 1 else None
    return arrays.choose_key(path, list(shapes), key)


def _labels_key(shapes: dict[str, tuple[int, ...]], key: str, count: int) -> str | None:
    fitting = ((count,), (count, 1), (1, count))
    return next((n for n in ("y", "Y") if n != key and shapes.get(n) in fitting), None)
