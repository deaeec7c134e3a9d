"""The names of the files in a run folder, and the version of its format."""

FORMAT_VERSION = 4

CHECKPOINTS = "checkpoints"
CONFIG = "config.json"
EVIDENCE = "evidence.npz"
FITS = "fits.jsonl"
LOADINGS = "loadings.csv"
LOCK = ".lock"
MODEL = "model.keras"
REPORT = "report.html"
RESULT = "result.json"
SWEEP = "sweep.json"
SWEEP_RUNS = "runs"
SWEEP_TABLE = "results.csv"
TRAINED = "train"
TRIALS = "trials.jsonl"

# The files that a run writes. In a folder that isn't a run's, they would replace the user's own.
WRITTEN = (CHECKPOINTS, EVIDENCE, FITS, LOADINGS, MODEL, REPORT, RESULT, TRIALS)


def seed_folder(seed: int) -> str:
    """Return the name of one seed's subfolder, in a search with several seeds."""
    return f"seed_{seed}"
