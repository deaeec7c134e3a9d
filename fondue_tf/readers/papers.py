"""The datasets of the two papers: their TFDS builders, and what each paper does to them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """How to make a `Dataset` from a TFDS builder.

    Attributes:
        train: The builder's splits that make the training data, as TFDS spells them.
        test: Those that make the test data. With none, a seeded tenth is held out.
        size: (height, width), or None for that of the images.
        stretch: Whether to fill `size`, rather than keep the proportions and pad with black.
        binary: Whether the pixels are 0 and 1.
        classes: If given, only labels below this are kept, and identical images only once.
    """

    builder: str
    label: str | None
    train: str = "train"
    test: str | None = None
    image: str = "image"
    size: tuple[int, int] | None = None
    channels: int | None = None
    stretch: bool = False
    binary: bool = False
    classes: int | None = None


SYMSOL_SHAPES = ("tet", "cube", "icosa", "cone", "cyl")
SYMSOL_URL = "https://data.kent.ac.uk/436/1/symsol_reduced.zip"  # the FONDUE authors' own copy

RECIPES = {
    # FONDUE splits these three 90/10 at random, whatever splits they came in.
    "dsprites": Recipe("dsprites", "label_shape", binary=True),
    "symsol": Recipe(
        "symmetric_solids",
        "label_shape",
        "train+test",
        size=(64, 64),
        channels=1,
        classes=len(SYMSOL_SHAPES),
    ),
    "celeba": Recipe("celeb_a", "attributes", "train+validation+test", size=(64, 64)),
    "mnist": Recipe("mnist", "label", test="test"),
    "cifar10": Recipe("cifar10", "label", test="test"),
    # The random-projection paper trains on 6,149 images, which TFDS calls the test split.
    "flowers102": Recipe(
        "oxford_flowers102", "label", "test", "train", size=(64, 64), stretch=True
    ),
}
