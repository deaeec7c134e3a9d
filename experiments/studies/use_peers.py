"""Runs a peer on a table. It needs only the peers' own environment.

Usage: python use_peers.py miceforest|arfpy|pyod TABLE.parquet OUTPUT.parquet SEED
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd


def main(peer: str, source: str, output: str, seed: str) -> None:
    """Save the filled table, as many new rows, or each row's score, and print the seconds."""
    warnings.simplefilter("ignore")
    table = pd.read_parquet(source)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    names, table = list(table), table.set_axis([f"x{n}" for n in range(table.shape[1])], axis=1)
    if peer == "miceforest":
        from miceforest import ImputationKernel

        began = time.process_time()
        # Without mean matching it gives its best guess, as we do, and not a draw.
        kernel = ImputationKernel(table, mean_match_candidates=0, random_state=int(seed))
        kernel.mice(2)
        found = kernel.complete_data().set_axis(names, axis=1)
    elif peer == "arfpy":
        from arfpy.arf import arf

        np.random.seed(int(seed))  # noqa: NPY002 (arfpy draws from the global state)
        vars(np)["in1d"] = np.isin  # It still uses a name that NumPy has dropped.
        began = time.process_time()
        forest = arf(table, verbose=False)
        forest.forde()
        found = forest.forge(len(table)).set_axis(names, axis=1)
    else:
        from pyod.models.knn import KNN

        began = time.process_time()
        found = pd.DataFrame({"score": KNN().fit(table).decision_scores_})
    print(time.process_time() - began)
    found.to_parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
