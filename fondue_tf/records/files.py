"""The names of the files in a run folder, and the version of its format."""

FORMAT_VERSION = 1

CONFIG = "config.json"
EVIDENCE = "evidence.npz"
LOCK = ".lock"
MODEL = "model.keras"
RESULT = "result.json"
TRIALS = "trials.jsonl"
