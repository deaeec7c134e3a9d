"""Simulated counts whose number of factors is known."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def simulate(
    factors: int, seed: int, batches: int = 1, cells: int = 2_000, genes: int = 500
) -> Any:
    """Return an AnnData of negative binomial counts, with depths that vary about fivefold.

    Each factor moves a fifth of the genes. A batch moves every gene, and the depth.
    """
    import anndata

    rng = np.random.default_rng([factors, seed, batches])
    loadings = rng.normal(0, 0.6, (factors, genes)) * (rng.random((factors, genes)) < 0.2)
    batch = rng.integers(batches, size=cells)
    shifts = rng.normal(0, 0.4, (batches, genes))
    logits = (
        rng.normal(0, 1.2, genes) + rng.normal(size=(cells, factors)) @ loadings + shifts[batch]
    )
    depth = 2 * genes * np.exp(rng.normal(0, 0.3, batches)[batch] + rng.normal(0, 0.4, cells))
    means = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True) * depth[:, None]
    theta = rng.uniform(2, 20, genes)
    counts = rng.poisson(rng.gamma(theta, means / theta)).astype(np.float32)
    obs = pd.DataFrame({"batch": [f"batch {n}" for n in batch]}, [f"c{n}" for n in range(cells)])
    return anndata.AnnData(sparse.csr_matrix(counts), obs)
