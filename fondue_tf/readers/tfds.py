"""Images from the builders of TensorFlow Datasets."""

import contextlib
import hashlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers import cache, downloads
from fondue_tf.readers.images import pixels
from fondue_tf.readers.papers import Recipe
from fondue_tf.records import limits
from fondue_tf.records.progress import Progress

_TFDS_HOME = "~/tensorflow_datasets"


def contents(
    name: str, recipe: Recipe | None, options: ReadOptions, manual: Path
) -> cache.Contents:
    """Prepare a paper's dataset by its recipe, or `tfds:NAME` by what its builder declares."""
    builder = _builder(recipe.builder if recipe else name.removeprefix("tfds:"), options)
    image = recipe.image if recipe else _feature(builder, tfds.features.Image)
    if image is None:
        raise DataError(f"{name} has no images. Save what you need of it as a table or an array.")
    if not builder.is_prepared():
        _prepare(builder, name, options, manual, needs_all=recipe is not None)
    recipe = recipe or _recipe(builder, image)

    height, width, channels = builder.info.features[image].shape
    native = pixels.default_size([(height, width)]) if height and width else (pixels.SIDE,) * 2
    size = options.image_size or recipe.size or native
    channels = options.channels or recipe.channels or channels or 3
    splits = {"train": recipe.train} | ({"test": recipe.test} if recipe.test else {})
    return cache.Contents(
        {
            part: _examples(builder, split, recipe, size, channels, options.progress)
            for part, split in splits.items()
        },
        () if size == (height, width) else ("resized",),
    )


def _builder(name: str, options: ReadOptions) -> Any:
    """The builder under the data folder, or under TFDS's own if the user prepared it there."""
    folders = [options.folder] + ([] if options.data_dir else [Path(_TFDS_HOME).expanduser()])
    builders, problem = [], ""
    for folder in folders:
        try:
            builders.append(tfds.builder(name, data_dir=folder))
        except (tfds.core.DatasetNotFoundError, ValueError, AssertionError) as error:
            problem = str(error).partition("\n")[0]
    if not builders:
        raise DataError(
            f"TFDS can't find {name!r} ({problem}). Check the name in its catalogue; for a dataset "
            "of your own, give the --data_dir that it was prepared in."
        )
    return next((builder for builder in builders if builder.is_prepared()), builders[0])


def _feature(builder: Any, kind: type) -> str | None:
    features = builder.info.features
    names = (
        [n for n in features if isinstance(features[n], kind)] if hasattr(features, "keys") else []
    )
    return next((name for name in ("image", "label", *names) if name in names), None)


def _recipe(builder: Any, image: str) -> Recipe:
    splits = list(builder.info.splits)
    train = "train" if "train" in splits else splits[0]
    test = next(
        (split for split in ("test", "validation") if split in splits and split != train), None
    )
    return Recipe(builder.name, _feature(builder, tfds.features.ClassLabel), train, test, image)


def _prepare(builder: Any, name: str, options: ReadOptions, manual: Path, needs_all: bool) -> None:
    raw = [
        downloads.RawFile(url, info.filename or url.rpartition("/")[2], int(info.size))
        for url, info in (builder.url_infos or {}).items()
    ]
    needed = downloads.missing(raw, manual, options.folder / "downloads")
    downloads.check_reachable(name, needed, manual, needs_all)
    fetching = f" It downloads {sum(f.size for f in needed) / 1e6:,.0f} MB first." * bool(needed)
    options.progress.note(f"Preparing {name} with TFDS, once, in {options.folder}.{fetching}")
    config = tfds.download.DownloadConfig(manual_dir=manual, try_download_gcs=False)
    try:
        with _routed_output(options.progress):
            builder.download_and_prepare(download_config=config)
    except MemoryError:
        raise
    except Exception as error:  # A builder raises whatever its raw files make it raise.
        if isinstance(error, OSError) and error.errno in downloads.DISK_ERRORS:
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(":")
        raise downloads.failure(name, cause, needed or raw, manual) from error


@contextlib.contextmanager
def _routed_output(progress: Progress) -> Iterator[None]:
    """TFDS prints and draws bars. Send that to stderr if progress is wanted, else nowhere."""
    sink = io.StringIO() if type(progress) is Progress else sys.stderr
    with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
        yield


def _examples(
    builder: Any, split: str, recipe: Recipe, size: pixels.Size, channels: int, progress: Progress
) -> Iterator[cache.Example]:
    total = builder.info.splits[split].num_examples
    limits.check_limit(total, limits.MAX_ROWS, "images", "Use a smaller dataset.")
    keys = [key for key in (recipe.image, recipe.label) if key]
    records = builder.as_dataset(split, decoders=tfds.decode.PartialDecoding(set(keys)))

    def convert(record: dict[str, Any]) -> cache.Example | None:
        image, label = record[recipe.image], record[recipe.label] if recipe.label else None
        if recipe.classes and label not in range(recipe.classes):
            return None
        if isinstance(label, dict):
            label = np.array([label[key] for key in sorted(label)])
        if recipe.binary and image.shape[:2] != size:
            # Resizing makes greys, which integers of 0 and 1 can't hold.
            image = image * np.uint8(255)
        return cache.Example(pixels.conform(image, size, channels, stretch=recipe.stretch), label)

    seen = set()
    for done, example in enumerate(pixels.in_parallel(convert, records.as_numpy_iterator())):
        progress.advance(f"Caching {split}", done, total)
        if example and recipe.classes:
            digest = hashlib.sha256(example.image.tobytes()).digest()
            if digest in seen:
                continue
            seen.add(digest)
        if example:
            yield example
