"""A stand-in for Symmetric Solids: its five plain shapes, under uniform random rotations.

The images are grey, 64×64 and as many as in FONDUE's reduced set. The camera, the light and the
shapes' proportions are ours, so results on them are not results on Symsol.
"""

import itertools
import zlib
from pathlib import Path

import filelock
import numpy as np
from absl import logging
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

COUNT = 112_791
SIDE = 64

_FINER = 4  # Shapes are drawn this much larger and then shrunk, which smooths their edges.
_REACH = 0.9  # of the half side, for a shape's farthest corner
_FACETS = 64  # around the cone and the cylinder
_LIGHT = np.array([-1, -1, 2]) / np.sqrt(6)  # from above the viewer's left shoulder
_AMBIENT = 0.2


def identity() -> str:
    """Name the set from the settings of its drawing, since machines may round pixels otherwise."""
    drawing = [COUNT, SIDE, _FINER, _REACH, _FACETS, _AMBIENT, _LIGHT.round(6).tolist()]
    return f"solids_{zlib.crc32(repr(drawing).encode()):08x}"


def corners() -> dict[str, np.ndarray]:
    """Return the corners of each shape, in Symsol's order, on the unit sphere."""
    cube = np.array(list(itertools.product((-1, 1), repeat=3)))
    golden = [(0, a, b * (1 + 5**0.5) / 2) for a in (-1, 1) for b in (-1, 1)]
    angles = np.arange(_FACETS) * 2 * np.pi / _FACETS
    ring = np.stack([np.cos(angles), np.sin(angles), np.ones(_FACETS)], axis=1)
    shapes = {
        "tet": cube[cube.prod(axis=1) > 0],
        "cube": cube,
        "icosa": np.concatenate([np.roll(golden, shift, axis=1) for shift in range(3)]),
        "cone": np.vstack([ring * (1, 1, -0.75), (0, 0, 1)]),  # as high as it is wide
        "cyl": np.vstack([ring, -ring]),
    }
    return {name: v / np.linalg.norm(v, axis=1, keepdims=True) for name, v in shapes.items()}


def draw(hull: ConvexHull, rotation: np.ndarray) -> np.ndarray:
    """Draw a matt shape on black, seen from far along z. Being convex, it hides no front face."""
    places = ((hull.points @ rotation.T)[:, :2] * _REACH + 1) * SIDE * _FINER / 2
    normals = hull.equations[:, :3] @ rotation.T
    front = normals[:, 2] > 0
    shades = 255 * (_AMBIENT + (1 - _AMBIENT) * np.maximum(normals[front] @ _LIGHT, 0))
    canvas = Image.new("L", (SIDE * _FINER,) * 2)
    pen = ImageDraw.Draw(canvas)
    for face, shade in zip(places[hull.simplices[front]].reshape(-1, 6), shades, strict=True):
        pen.polygon(face.tolist(), fill=round(shade))
    return np.asarray(canvas.reduce(_FINER))


def render(count: int = COUNT) -> tuple[np.ndarray, np.ndarray]:
    """Return the first `count` images, and their shapes, which take turns."""
    hulls = [ConvexHull(points) for points in corners().values()]
    # A quaternion of four normals is a uniform rotation.
    rotations = Rotation.from_quat(np.random.default_rng(0).normal(size=(count, 4))).as_matrix()
    shapes = np.arange(count) % len(hulls)
    return np.stack([draw(hulls[s], r) for s, r in zip(shapes, rotations, strict=True)]), shapes


def prepared(folder: Path) -> Path:
    """Return the file of the whole set, which takes half a minute to draw the first time."""
    file = folder / f"{identity()}.npz"
    partial = folder / "solids.partial.npz"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "solids.lock"):
        if not file.exists():
            logging.info("Drawing the solids, once, in %s.", folder)
            images, shapes = render()
            np.savez(partial, x=images, y=shapes)
            partial.replace(file)
    return file
