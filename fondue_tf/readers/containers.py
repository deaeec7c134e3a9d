"""MATLAB and HDF5 files, which hold several arrays by name, and TensorFlow's datasets."""

import re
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
_MOST_COLOURS = 4  # RGBA. A longer axis may as well be a batch's or an image's side.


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
    if not all(hasattr(each, "dtype") for each in source.element_spec[:2]):
        raise DataError("Give a tf.data.Dataset of one tensor, or of a tensor and its label.")
    if _gives_batches(source, bool(options.series)):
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


def _gives_batches(source: Any, is_series: bool) -> bool:
    """Tell batches from single data, by the labels, else by the pipeline, else by the shape."""
    shape, *others = (each.shape for each in source.element_spec[:2])
    label = others[0] if others and others[0] != shape else None  # An (x, x) pair has no label.
    if shape.rank == 0 or (label is not None and label.rank == 0):
        return False
    # A time window is often made with batch(), yet is a single datum. So go by the rank alone.
    if is_series:
        return shape.rank == 3
    step = _last_grouping(source)
    if "Batch" in step or (shape.rank or 0) > 3:
        return True
    if shape.rank in (None, 1) or "Unbatch" in step:
        return False
    if label is not None and label.rank == 1 and label[0] == shape[0]:
        return True
    sides = shape.as_list()
    has_colours = [side is not None and side <= _MOST_COLOURS for side in sides]
    if len(sides) == 3 and (has_colours[0] or has_colours[2]):
        return False
    if sides[0] is None and None not in sides[1:]:
        return True
    if (len(sides) == 2 and sides[0] is not None) or "TensorSlice" in step:
        return False
    raise DataError(
        f"Each element of the tf.data.Dataset has shape {tuple(sides)}, which could be a batch or "
        "one image. Add unbatch().batch(1) to batches, or batch(1) to single images."
    )


def _last_grouping(source: Any) -> str:
    """Name the class of a pipeline's last step that made, joined or split its elements.

    A shape can't tell 32 rows from one grey image, and tf.data has no public way to ask.
    """
    while True:
        name = type(source).__name__
        earlier = source._inputs()
        if not earlier or re.search("(?i)batch|flatmap|interleave|window", name):
            return name
        source = earlier[0]


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], options: ReadOptions) -> str:
    """Choose an array. Scalars and vectors don't compete with the only matrix."""
    matrices = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    key = options.key.strip("/") if options.key else matrices[0] if len(matrices) == 1 else None
    return arrays.choose_key(path, list(shapes), key)


def _labels_key(shapes: dict[str, tuple[int, ...]], key: str, count: int) -> str | None:
    fitting = ((count,), (count, 1), (1, count))
    return next((n for n in ("y", "Y") if n != key and shapes.get(n) in fitting), None)
