"""The figures of a model of images, from the arrays of `evaluation.examples`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fondue_tf.report.page import WIDE, Section


def sections(arrays: Mapping[str, np.ndarray], size: int) -> Iterator[Section]:
    """Give each figure that the arrays allow, for a model of this size."""
    names = {"originals": "image", "reconstructions": "model", "pca": "PCA"}
    rows = {label: arrays[name] for name, label in names.items() if name in arrays}
    how = [f"Each held-out image is above its redrawing from {size} latents."]
    if "psnr" in arrays:
        ours, theirs = arrays["psnr"]
        how.append(
            f"The last row is from {size} principal components. The model's held-out PSNR is "
            f"{ours:.1f} dB, and PCA's is {theirs:.1f}; higher is better."
        )
    tiles = np.stack(list(rows.values()))
    yield _section("Reconstructions", how, tiles, down=list(rows), xlabel="held-out image")
    if "samples" in arrays:
        how = ["These images are new. Each is the decoding of latents that were drawn at random."]
        yield _section("Samples", how, arrays["samples"], xlabel="sample")
    if (walks := arrays.get("traversals")) is not None:
        how = ["Each row moves one major latent of the first image above, and holds the others."]
        across = [f"{stop:.1f}" for stop in np.linspace(-2, 2, walks.shape[1])]
        down = [f"z{number}" for number in arrays["traversed"]]
        yield _section("Latent traversals", how, walks, across, down, xlabel="value of the latent")
    if "map" in arrays:
        how = ["Each training image lies where its latents put it. A blank cell has no image."]
        tiles = np.where(arrays["map_filled"][..., None, None, None], arrays["map"], np.uint8(255))
        labels = zip(("xlabel", "ylabel"), (f"z{n}" for n in arrays["mapped"]), strict=False)
        yield _section("A map of the first latents", how, tiles, (), (), **dict(labels))


def _section(
    title: str,
    text: list[str],
    tiles: np.ndarray,
    across: Sequence[str] = (),
    down: Sequence[str] = (),
    **labels: str,
) -> Section:
    rows, columns, height, width, _ = tiles.shape
    inches = min(WIDE * rows * height / (columns * width), WIDE * rows / 4) + 0.4
    draw = partial(_grid, tiles=tiles, across=across, down=down, labels=labels)
    return Section(title, text, draw, height=inches, is_wide=True)


def _grid(
    axes: Axes,
    tiles: np.ndarray,
    across: Sequence[str],
    down: Sequence[str],
    labels: dict[str, str],
) -> None:
    """Draw (rows, columns, height, width, channels) uint8 images."""
    padded = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=255)
    rows, columns, height, width, _ = padded.shape
    grid = padded.transpose(0, 2, 1, 3, 4).reshape(rows * height, columns * width, -1)
    axes.imshow(grid, cmap="gray", vmin=0, vmax=255, interpolation="none")
    axes.set_xticks((np.arange(len(across)) + 0.5) * width - 1, across)
    axes.set_yticks((np.arange(len(down)) + 0.5) * height - 1, down)
    axes.set(frame_on=False, **labels)
