"""Arrays in memory, and `.npy` and `.npz` files. Nothing is unpickled."""

import dataclasses
import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from fondue_tf.data.blocks import blocks, check_finite
from fondue_tf.data.dataset import Dataset, FileStamp
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import COLUMNS, IMAGES, ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.errors import DataError
from fondue_tf.records import limits

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)

OPTIONS = (*COLUMNS, *IMAGES, "shape", "series", "transpose", "genes")
_LARGEST_COPIED = 2**28  # An .npy of more bytes than this (256 MiB) is memory-mapped, not copied.


def from_array(
    values: Any, name: str = "array", labels: np.ndarray | None = None, test: Dataset | None = None
) -> Dataset:
    """Wrap an array or a sparse matrix: one or two axes are a table, three or four are images."""
    inputs: Any
    if hasattr(values, "tocsr"):
        as_numbers(np.zeros(min(values.shape), values.dtype))  # refuses an empty or complex one
        inputs = SparseRows(values.astype(np.uint8) if values.dtype == bool else values)
    else:
        inputs = as_numbers(values)
    if inputs.ndim != 2:  # A table may be about to be transposed, or to lose columns.
        check_shape(inputs.shape, any_size=True)
        inputs = inputs[:, None] if inputs.ndim == 1 else as_images(inputs)
    if test and test.inputs.shape[1:] != inputs.shape[1:]:
        raise DataError(
            f"In {name}, the test rows have shape {test.inputs.shape[1:]} and the training rows "
            f"{inputs.shape[1:]}. Make them agree, or remove the test array."
        )
    return Dataset(inputs, labels, np.arange(len(inputs)), name, test)


def as_images(array: np.ndarray) -> np.ndarray:
    """A view with the channels last, of images that have them first, last or not at all."""
    if array.ndim == 3:
        return array[..., None]
    return array.transpose(0, 2, 3, 1) if _channels_first(array.shape) else array


def refuse_missing(data: Dataset) -> None:
    """Refuse NaN, infinity and −9999 in a bare array, where they are usually a mistake."""
    remedy = "Correct them" if data.is_image else "Pass --missing=impute or --missing=drop for NaN"
    for part in filter(None, (data, data.test)):
        if not (isinstance(part.inputs, SparseRows) and part.inputs.is_finite()):
            check_finite(part.inputs, f"{remedy}.")
    least = 0.0 if data.is_image else float(next(blocks(data.inputs)).min())
    if least in (-999, -9999, -99999):
        raise DataError(
            f"The least value of {data.name} is {least:.0f}. If that marks a missing value, pass "
            f"--na_values={least:.0f} --missing=impute. If not, name its columns with --include."
        )


def as_numbers(values: Any) -> np.ndarray:
    """An array of real numbers, without a copy where the values are one already."""
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The data must be numbers, in rows of one length: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DataError(f"The data must be real numbers; got values of type {array.dtype}.")
    if array.ndim == 0 or array.size == 0:
        raise DataError(f"The data is empty (shape {array.shape}). Give one row for each datum.")
    return array.view(np.uint8) if array.dtype == bool else array


def check_shape(shape: tuple[int, ...], *, any_size: bool = False) -> None:
    """Refuse a shape that is neither a table nor images, or is past a limit.

    `any_size` lets large images pass, for now, as they may be about to shrink.
    """
    if not 1 <= len(shape) <= 4:
        raise DataError(
            f"The data has shape {shape}. Reshape it to (rows, columns) for a table, or to "
            "(images, height, width) or (images, height, width, channels)."
        )
    limits.check_limit(shape[0], limits.MAX_ROWS, "rows", "Use a random sample of them.")
    if len(shape) == 2:
        limits.check_limit(shape[1], limits.MAX_FEATURES, "columns", "Select fewer.")
    elif len(shape) > 2:
        sides, channels = shape[1:3], math.prod(shape[3:])
        if _channels_first(shape):
            sides, channels = shape[2:], shape[1]
        limits.check_limit(channels, limits.MAX_CHANNELS, "channels", "Select fewer.")
        if not any_size:
            remedy = "Shrink them with --image_size."
            limits.check_limit(math.prod(sides), limits.MAX_PIXELS, "pixels in an image", remedy)


def _channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[1] < min(shape[2:]) and shape[3] > 4


def read_npy(path: Path, options: ReadOptions) -> Dataset:
    """Read a `.npy` file, or map it into memory if it is large. The values are read-only."""
    options.allow(path.name, *OPTIONS)
    try:
        with path.open("rb") as file:
            _check_header(file, path, options, mapped=True)
        stamp = FileStamp.of(path)
        values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.nbytes > _LARGEST_COPIED:
            return dataclasses.replace(from_array(values, path.name), mapped=stamp)
        values = np.array(values)  # A copy is safe from a program that saves the file again.
        values.flags.writeable = False
        return from_array(values, path.name)
    except DataError:
        raise
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    """Read the array that `key` names, else `x`, `x_train` or the only one.

    Its labels (`y`, `y_train`) and its test split (`x_test`) are read too, if the file has them.
    """
    options.allow(path.name, *OPTIONS, "key")
    try:
        with zipfile.ZipFile(path) as archive:
            keys = [n.removesuffix(".npy") for n in archive.namelist() if n.endswith(".npy")]
            if {"data", "format", "shape"} <= set(keys) and options.key is None:
                return _read_sparse(path)
            by_lower = {key.lower(): key for key in keys}

            def read(key: str, test: Dataset | None = None) -> Dataset:
                with archive.open(f"{key}.npy") as file:
                    _check_header(file, path, options)
                    file.seek(0)
                    inputs = np.lib.format.read_array(file, allow_pickle=False)
                label_key = by_lower.get("y" + key[1:].lower()) if key[:1] in "xX" else None
                labels = _read_labels(archive, label_key, len(inputs)) if label_key else None
                return from_array(inputs, path.name, labels, test)

            key = choose_key(path, keys, options.key)
            has_test = key.lower() == "x_train" and "x_test" in by_lower
            return read(key, read(by_lower["x_test"]) if has_test else None)
    except DataError:
        raise
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _read_sparse(path: Path) -> Dataset:
    """What `scipy.sparse.save_npz` wrote."""
    from scipy import sparse

    with np.load(path, allow_pickle=False) as stored:
        check_shape(tuple(stored["shape"].tolist()))
        check_memory(sum(member.file_size for member in stored.zip.infolist()), path)
    matrix = sparse.load_npz(path)
    if hasattr(matrix, "check_format"):  # Indices out of range would crash SciPy's own code.
        matrix.check_format()
    return from_array(matrix, path.name)


def choose_key(path: Path | str, keys: list[str], key: str | None) -> str:
    """Return `key` if a file has it, or without one, the usual array or the only one."""
    if key in keys:
        return key
    if key is None:
        usual = [found for name in ("x", "x_train") for found in keys if found.lower() == name]
        if usual or len(keys) == 1:
            return (usual or keys)[0]
    cause = f"has no array {key!r}" if key else "has no array named x or x_train"
    raise DataError(f"{path} {cause}. It holds: {', '.join(keys) or 'nothing'}. Choose with --key.")


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    major, _ = np.lib.format.read_magic(file)
    read = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    return shape, dtype


def _check_header(file: IO[bytes], path: Path, options: ReadOptions, mapped: bool = False) -> None:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise DataError(
            "The array holds pickled Python objects, which are never loaded, since they can run "
            "code. Save it as numbers: np.save(path, np.asarray(array, dtype=float))."
        )
    check_size(shape, 0 if mapped else dtype.itemsize, path, options)


def check_size(shape: tuple[int, ...], itemsize: int, path: Path, options: ReadOptions) -> None:
    """Refuse an array by the size that its file declares, before it is read."""
    check_shape(shape[::-1] if options.transpose else shape, any_size=bool(options.image_size))
    remedy = "Use a sample of its rows, or save it as .npy, which is read from the disk."
    check_memory(math.prod(shape) * itemsize, path, remedy)


def _read_labels(archive: zipfile.ZipFile, key: str, count: int) -> np.ndarray | None:
    """Return an array as labels, or None if it can't serve. Labels are optional, so no error."""
    with archive.open(f"{key}.npy") as file:
        shape, dtype = _header(file)
        if dtype.hasobject or shape[:1] != (count,) or len(shape) > 2:
            return None
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _damaged(path: Path, error: Exception) -> DataError:
    return DataError(
        f"{path} is not a whole NumPy file ({error}). Copy it again, or write it with "
        "np.save (.npy) or np.savez (.npz)."
    )
