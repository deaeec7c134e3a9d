"""Runs the peers on an `.h5ad`, with their defaults. It needs only their own environment.

Usage: python cell_peers.py CELLS.h5ad OUTPUT.npz [BATCH_KEY]
"""

import sys
import time
from typing import Any

import numpy as np


def main(source: str, output: str, batch: str | None = None) -> None:
    """Save each peer's latents, and the seconds that scVI's training took."""
    import harmonypy
    import scanpy
    import scvi

    cells, found = scanpy.read_h5ad(source), dict[str, Any]()
    scvi.settings.seed = 0
    scvi.model.SCVI.setup_anndata(cells, batch_key=batch)
    model, began = scvi.model.SCVI(cells), time.perf_counter()
    model.train(enable_progress_bar=False)
    found["seconds"], found["scVI"] = time.perf_counter() - began, model.get_latent_representation()
    scanpy.pp.normalize_total(cells)
    scanpy.pp.log1p(cells)
    scanpy.pp.pca(cells, 50)
    found["PCA, 10"], found["PCA, 50"] = cells.obsm["X_pca"][:, :10], cells.obsm["X_pca"]
    if batch:
        mixed = np.asarray(harmonypy.run_harmony(found["PCA, 50"], cells.obs, batch).Z_corr)
        found["Harmony"] = mixed if len(mixed) == len(cells) else mixed.T
    np.savez(output, **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
