"""Finds the images that are copies of others: re-saved files, bursts and the frames of a video.

Being close doesn't make a copy, since a turntable's views and a grid of factors are close too. A
copy is much closer to its original than the images around them are to each other.
"""

import itertools
import math

import numpy as np

from fondue_tf.data.components import flat_blocks, principal_components
from fondue_tf.data.dataset import Part
from fondue_tf.data.sampling import some

_FEWEST = 40  # images. With fewer, any pattern could be chance.
_COMPONENTS = 48  # These are smooth, so noise and compression hardly reach them.
_FITTED = 500  # images
_BLOCK = 3_000  # images, of which every pair is compared

_GAPS = (1.3, 1.5, 2, 3, 5, 10)  # how many times further a clump is from the rest than it is wide
_LEAST_SHARE = 0.03  # of the images. Fewer copies than this move no answer.
_OVER_CHANCE = 5  # times the share that chance would put in clumps
_BEYOND_CHANCE = 0.3  # or this much more, since along a curve that share is large
_FEW_LOST = 0.02  # of the images, which may stay although they are copies
_FEWEST_CLUMPS = 50  # A clump with more than its part of the images is a class or an object.
_SMALL_CLUMP = 12  # But one of this size never is.
_NEIGHBORS = 5  # for the rough dimension that says what chance would do

_MOMENT = 20  # frames on each side
_LEAST_FRAMES = 1 / 3  # of the images, for the set to be a video
# A video comes back to a view after more frames than these. So does a longer turntable, but only
# within a moment of its two ends, and those are then under the least share of its frames.
_LATER = 110


def without_copies(part: Part) -> np.ndarray:
    """Return the rows to keep, so that each image counts once."""
    distinct = part.distinct()
    if len(distinct.rows) < _FEWEST:
        return distinct.rows if len(distinct.rows) > 2 else part.rows
    points = _sketches(distinct)
    kept = _without_clumps(points)
    return distinct.rows[kept[_without_frames(points[kept])]]


def _sketches(part: Part) -> np.ndarray:
    """Return each image's leading components, in units that its intensities don't change."""
    shown = part.data.inputs[part.rows[some(len(part.rows), _FEWEST)]]
    low, span = float(shown.min()), float(shown.max()) - float(shown.min()) or 1.0

    def scale(images: np.ndarray) -> np.ndarray:
        return (np.subtract(images, low, dtype=np.result_type(images, "f4")) / span).astype("f4")

    found = principal_components(part, scale, _COMPONENTS, _FITTED)
    return np.vstack([(block - found.mean) @ found.axes for block in flat_blocks(part, scale)])


def _without_clumps(points: np.ndarray) -> np.ndarray:
    """Keep the first of each small clump that lies apart from the rest."""
    kept, gap = np.arange(len(points)), None
    # Copies are close along any axis, so they share a slab, or else the next axis's.
    for axis in range(min(1 if len(points) <= _BLOCK else 3, points.shape[1])):
        slabs = [np.sort(slab) for slab in _blocks(kept[np.argsort(points[kept, axis])])]
        middle = points[slabs[len(slabs) // 2]]
        if (gap := gap or _telling_gap(middle, _Clumps(middle))) is None:
            break
        kept = np.sort(np.hstack([slab[_firsts(points[slab], gap)] for slab in slabs]))
    return kept


def _firsts(points: np.ndarray, usual: float) -> np.ndarray:
    """Keep one of each clump. Dark or plain images have coarser copies, and so a narrower gap."""
    clumps = _Clumps(points)
    return clumps.firsts(min(_telling_gap(points, clumps) or usual, usual))


def _telling_gap(points: np.ndarray, clumps: "_Clumps") -> float | None:
    """Return a gap around which there are many more clumps than chance would leave, or None.

    In d dimensions, a point's second neighbour is g times as far as its first with chance g⁻ᵈ.
    """
    firsts = {gap: clumps.firsts(gap) for gap in _GAPS}
    shares = {gap: 1 - len(kept) / len(points) for gap, kept in firsts.items()}
    for gap, share in shares.items():
        if share < _LEAST_SHARE or len(firsts[gap]) <= _NEIGHBORS:
            break
        dimension = _dimension(points[firsts[gap]])
        chance = gap**-dimension
        if share > min(_OVER_CHANCE * chance, chance + _BEYOND_CHANCE):
            # A wider gap spares the images that only look alike, unless it loses more than those.
            for narrow, wide in itertools.pairwise(_GAPS[_GAPS.index(gap) :]):
                lost = 1 - len(firsts[narrow]) / len(firsts[wide])
                if lost > max(narrow**-dimension, _FEW_LOST):
                    return narrow
            return _GAPS[-1]
    return None


class _Clumps:
    """The clusters of single linkage, each with how far it lies from the rest."""

    def __init__(self, points: np.ndarray) -> None:
        count = self._count = len(points)
        merges = _single_linkage(_distances(points))
        self._parts = merges[:, :2].astype(int)
        self._links, sizes = np.r_[np.zeros(count), merges[:, 2]], np.r_[[1] * count, merges[:, 3]]
        self._apart = np.zeros(len(sizes))
        self._apart[self._parts] = merges[:, 2:3]
        sums = np.zeros((len(sizes), points.shape[1] + 1))
        sums[:count] = np.c_[points, np.square(points, dtype=float).sum(axis=1)]
        for number, (left, right) in enumerate(self._parts, count):
            sums[number] = sums[left] + sums[right]
        scatter = sums[:, -1] - np.square(sums[:, :-1]).sum(axis=1) / sizes
        # A chain of small steps can lead far, as a turntable's does.
        is_compact = 2 * scatter <= (sizes - 1) * self._apart**2
        self._may_be = is_compact & (sizes <= max(count / _FEWEST_CLUMPS, _SMALL_CLUMP))

    def firsts(self, gap: float) -> np.ndarray:
        """Return the first point of each clump that has this gap around it, and all the others."""
        is_clump = self._may_be & (self._apart >= gap * self._links)
        owners = np.arange(len(is_clump))
        for number in reversed(range(self._count, len(owners))):
            if is_clump[owners[number]]:
                owners[self._parts[number - self._count]] = owners[number]
        return np.sort(np.unique(owners[: self._count], return_index=True)[1])


def _single_linkage(distances: np.ndarray) -> np.ndarray:
    """Do as SciPy's `linkage` does, which takes longer to import than an estimate takes."""
    count, last, links = len(distances), 0, []
    nearest, joined = np.full(count, np.inf), np.zeros(count)
    for _ in range(count - 1):  # Prim's spanning tree, whose links Kruskal's order then joins
        joined[last] = np.inf
        nearest = np.minimum(nearest, distances[last]) + joined
        links.append((last, last := int(nearest.argmin()), nearest[last]))
    cluster, merges = np.arange(count), []
    for number, (first, second, length) in enumerate(sorted(links, key=lambda x: x[2]), count):
        left, right = cluster[first], cluster[second]
        cluster[members := (cluster == left) | (cluster == right)] = number
        merges.append((left, right, length, np.count_nonzero(members)))
    return np.array(merges)


def _without_frames(points: np.ndarray) -> np.ndarray:
    """Thin a video until no frame is closer to the one before than to any of another time."""
    if len(points) <= _LATER:
        return np.arange(len(points))
    kept = list[int]()
    for block in _blocks(np.arange(len(points))):
        distances, places = _distances(points[block]), np.arange(len(block))
        elsewhere = np.where(abs(places[:, None] - places) > _MOMENT, distances, np.inf)
        reach = elsewhere.min(axis=1) * (abs(elsewhere.argmin(axis=1) - places) > _LATER)
        if not kept and np.mean(distances.diagonal(1) < reach[1:]) < _LEAST_FRAMES:
            return np.arange(len(points))
        last, reach = 0, np.minimum(elsewhere.min(axis=1), np.quantile(reach, 0.9))
        for place in range(len(block)):
            if not place or distances[last, place] >= reach[place]:
                kept.append(block[last := place])
    return np.array(kept)


def _blocks(positions: np.ndarray) -> list[np.ndarray]:
    return np.array_split(positions, math.ceil(len(positions) / _BLOCK))


def _distances(points: np.ndarray) -> np.ndarray:
    points = points.astype(float)
    squares, norms = points @ (-2 * points.T), np.square(points).sum(axis=1)
    squares += norms
    squares += norms[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _dimension(points: np.ndarray) -> float:
    """Return Levina and Bickel's estimate."""
    nearest = np.sort(np.partition(_distances(points), _NEIGHBORS)[:, : _NEIGHBORS + 1])[:, 1:]
    logs = np.log(np.maximum(nearest, 1e-12))
    return 1 / max(float(np.mean(logs[:, -1:] - logs[:, :-1])), 1e-3)
