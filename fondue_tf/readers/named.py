"""A paper's dataset, or `tfds:NAME`. Once it is in the cache, TFDS isn't even imported."""

import shutil
from pathlib import Path

from fondue_tf import backend
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.options import IMAGES, ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers import cache, symsol
from fondue_tf.readers.papers import RECIPES


def read_named(name: str, options: ReadOptions) -> Dataset:
    """Open a dataset from the cache, preparing it first if it isn't there."""
    options.allow(name, *IMAGES, "manual_dir")
    manual = Path(options.manual_dir or options.folder / "downloads" / "manual").expanduser()
    reduced = symsol.find(manual) if name == "symsol" else None

    def build() -> cache.Contents:
        if reduced:
            return symsol.contents(reduced, options)
        if options.manual_dir and not manual.is_dir():
            raise DataError(
                f"There is no folder {manual}. Give --manual_dir the raw files' folder."
            )
        backend.load()
        from fondue_tf.readers import tfds

        return tfds.contents(name, RECIPES.get(name), options, manual)

    # Ignore older cache entries of symsol, which weren't checked and may hold any PNGs that were
    # named like shapes.
    identity = [name, "checked"] if name == "symsol" else name
    data = cache.cached(name, identity, options, build)
    if reduced and symsol.NOTE not in data.notes and (entry := cache.entry_of(data)):
        del data  # The entry was built from TFDS's images. Rebuild it from the authors' own copy.
        shutil.rmtree(entry)
        return cache.cached(name, identity, options, build)
    return data
