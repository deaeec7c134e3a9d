"""A paper's dataset, or `tfds:NAME`. Once it is in the cache, TFDS isn't even imported."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fondue_tf import backend
from fondue_tf.datasets import cache
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.images import folder
from fondue_tf.datasets.options import IMAGES, ReadOptions
from fondue_tf.datasets.papers import RECIPES, SYMSOL_SHAPES
from fondue_tf.errors import DataError

_SHAPE = re.compile(rf"(?<![A-Za-z])({'|'.join(SYMSOL_SHAPES)})(?![A-Za-z])")


def read_named(name: str, options: ReadOptions) -> Dataset:
    """Open a dataset from the cache, preparing it first if it isn't there."""
    options.allow(name, *IMAGES, "manual_dir")

    def build() -> cache.Contents:
        manual = Path(options.manual_dir).expanduser() if options.manual_dir else None
        if manual and not manual.is_dir():
            raise DataError(
                f"There is no folder {manual}. Give --manual_dir the raw files' folder."
            )
        if name == "symsol" and manual and not (manual / "symsol_dataset.zip").exists():
            images = [path for path in folder.list_images(manual) if _SHAPE.search(path)]
            if images:
                return _reduced_symsol(manual, images, options)
        backend.load()
        from fondue_tf.datasets import tfds

        return tfds.contents(name, RECIPES.get(name), options)

    return cache.cached(name, name, options, build)


def _reduced_symsol(root: Path, names: list[str], options: ReadOptions) -> cache.Contents:
    """The FONDUE authors' own reduced set: PNGs named by their shape."""

    def labelled(splits: Iterable[Iterable[cache.Example]]) -> Iterator[cache.Example]:
        for examples in splits:
            for example in examples:
                yield example._replace(
                    label=SYMSOL_SHAPES.index(_SHAPE.findall(str(example.id))[-1])
                )

    recipe = RECIPES["symsol"]
    size, channels = options.image_size or recipe.size, options.channels or recipe.channels
    found = folder.decode(
        root, names, dataclasses.replace(options, image_size=size, channels=channels)
    )
    return cache.Contents({"train": labelled(found.splits.values())}, ("from the authors' PNGs",))
