"""Images side by side, as one PNG."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

_SMALLEST_TILE = 56  # pixels; smaller images are enlarged by a whole factor
_MARGIN = 2


def write_grid(
    images: np.ndarray, path: Path, above: np.ndarray | None = None, across: int | None = None
) -> None:
    """Tile (n, height, width, channels) images in [0, 1], each under its partner in `above`."""
    tiles = images if above is None else np.concatenate([above, images], axis=1)
    if tiles.shape[3] != 3:  # Channels that aren't colours go side by side.
        tiles = np.concatenate(np.split(tiles, tiles.shape[3], axis=3), axis=2)
    zoom = math.ceil(_SMALLEST_TILE / max(images.shape[1:3]))
    tiles = np.rint(255 * np.clip(tiles, 0, 1)).astype(np.uint8).repeat(zoom, 1).repeat(zoom, 2)
    across = across or math.ceil(math.sqrt(len(tiles)))
    margins = [(0, -len(tiles) % across), (0, _MARGIN), (0, _MARGIN), (0, 0)]
    tiles = np.pad(tiles, margins, constant_values=128)
    grid = np.concatenate([np.hstack(row) for row in tiles.reshape(-1, across, *tiles.shape[1:])])
    grid = grid[:-_MARGIN, :-_MARGIN]
    Image.fromarray(grid if grid.shape[2] == 3 else grid[..., 0]).save(path, "PNG")
