"""Independent seeds derived from one, with no global state."""

import zlib

import numpy as np

from fondue_tf.records.limits import MAX_SEED


def derive_seed(seed: int, *purpose: int | str) -> int:
    """A seed that depends only on `seed` and what it is for, in every process and release.

    >>> derive_seed(0, "order", 3) == derive_seed(0, "order", 3) != derive_seed(0, "order", 4)
    True
    """
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return int(np.random.SeedSequence(int(seed), spawn_key=key).generate_state(1)[0]) & MAX_SEED


def generator(seed: int, *purpose: int | str) -> np.random.Generator:
    """A NumPy generator seeded by `derive_seed`."""
    return np.random.default_rng(derive_seed(seed, *purpose))
