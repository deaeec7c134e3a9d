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

_FEWEST = 40  # With fewer images, any pattern could be chance.
# Images are compared on this many principal components. Those are smooth, so noise and compression
# hardly affect them.
_COMPONENTS = 48
_FITTED = 500  # The most images on which the components are fitted.
_BLOCK = 3_000  # The most images in a block, within which every pair is compared.

# The gaps to try. A clump's gap is its distance from the other images, divided by its longest
# internal link.
_GAPS = (1.3, 1.5, 2, 3, 5, 10)
_LEAST_SHARE = 0.03  # The smallest share of images that must be copies. Fewer change no answer.
# Clumps are copies if they hold this many times the share of images expected by chance.
_OVER_CHANCE = 5
# They are also copies if their share exceeds chance by this much, since on a one-dimensional curve
# the share expected by chance is itself large.
_BEYOND_CHANCE = 0.3
_FEW_LOST = 0.02  # The share of images that a wider gap may keep although they are copies.
# A clump with more than one in this many of all images is a class or an object, not copies.
_FEWEST_CLUMPS = 50
# A clump of up to this many images can always be copies, however small the dataset.
_SMALL_CLUMP = 12
# Neighbours for the rough dimension estimate, which gives the share of clumps expected by chance.
_NEIGHBORS = 5

_MOMENT = 20  # Frames within this many places of each other belong to the same moment.
# The share of images that must look like consecutive frames for the set to count as a video.
_LEAST_FRAMES = 1 / 3
# An image looks like a video frame only if its closest match outside its own moment is more than
# this many places away. In a turntable's views, that holds only near the two ends of a long turn,
# and those are too few to reach _LEAST_FRAMES.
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
    """Return each image's leading principal components, after scaling pixels to about 0 to 1."""
    shown = part.data.inputs[part.rows[some(len(part.rows), _FEWEST)]]
    low, span = float(shown.min()), float(shown.max()) - float(shown.min()) or 1.0

    def scale(images: np.ndarray) -> np.ndarray:
        return (np.subtract(images, low, dtype=np.result_type(images, "f4")) / span).astype("f4")

    found = principal_components(part, scale, _COMPONENTS, _FITTED)
    return np.vstack([(block - found.mean) @ found.axes for block in flat_blocks(part, scale)])


def _without_clumps(points: np.ndarray) -> np.ndarray:
    """Keep the first of each small clump that lies apart from the rest."""
    kept, gap = np.arange(len(points)), None
    # Large sets are compared in slabs along one axis. Copies are close along every axis, so a pair
    # that one axis's slabs separate is likely to share a slab along the next.
    for axis in range(min(1 if len(points) <= _BLOCK else 3, points.shape[1])):
        slabs = [np.sort(slab) for slab in _blocks(kept[np.argsort(points[kept, axis])])]
        middle = points[slabs[len(slabs) // 2]]
        if (gap := gap or _telling_gap(middle, _Clumps(middle))) is None:
            break
        kept = np.sort(np.hstack([slab[_firsts(points[slab], gap)] for slab in slabs]))
    return kept


def _firsts(points: np.ndarray, usual: float) -> np.ndarray:
    """Return the points to keep: the first of each clump, and all those in no clump.

    The gap may be narrower than `usual`, since copies of dark or plain images differ relatively
    more.
    """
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
            # A wider gap keeps more images that merely look alike. Widen it until the next step
            # would keep more images than chance explains, since those must be copies.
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
        # Single linkage can chain small steps into a long cluster, such as a turntable's views. So
        # a clump must also be compact.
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
    """Return single-linkage merges as SciPy's `linkage` does, without its slow import."""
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
    """Return the frames to keep if the images are a video, and otherwise all of them.

    A frame is dropped if it is closer to the last kept frame than to any frame of another moment.
    """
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
