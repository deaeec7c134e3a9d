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

# A folder that is not a run's, and has one of these, would lose it.
WRITTEN = (CHECKPOINTS, EVIDENCE, FITS, LOADINGS, MODEL, REPORT, RESULT, TRIALS)


def seed_folder(seed: int) -> str:
    """The subfolder of one of a search's several seeds."""
    return f"seed_{seed}"
