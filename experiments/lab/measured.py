"""Keeps finished measurements in `data/measured`, and hands them back to a run that asks."""

import json
from pathlib import Path

import pandas as pd

from experiments.lab.jobs import MEASURED
from fondue_tf.sweeps import remember

FOLDER = Path(__file__).parents[2] / "data" / "measured"

_PROVENANCE = ("command", "scale", "data", "hardware", "commit", "run")
_DIGITS = 7  # about float32's, in which the models compute


def collect(runs: Path, folder: Path = FOLDER) -> dict[str, int]:
    """Append each measurement that its table lacks, and return how many each table gained."""
    found: dict[str, list[dict]] = {}
    for path in sorted(runs.glob(f"*/*/{MEASURED}"), key=lambda path: path.stat().st_mtime):
        row = json.loads(path.read_text("utf-8"))
        if row.get("kept_in") and row["scale"] != "smoke":
            row |= {"hardware": row.pop("device"), "run": path.parent.name}
            found.setdefault(row.pop("kept_in"), []).append({k: _text(v) for k, v in row.items()})
    added = {}
    for name, rows in found.items():
        file = folder / f"{name}.csv"
        kept = pd.read_csv(file, dtype=str) if file.exists() else pd.DataFrame()
        table = pd.concat([kept, pd.DataFrame(rows)], ignore_index=True)
        table = table[table.run.isna() | ~table.duplicated(["run", "scale"])]
        if len(table) > len(kept):
            first = [column for column in table if column not in _PROVENANCE]
            table[[*first, *_PROVENANCE]].to_csv(file, index=False)
            added[name] = len(table) - len(kept)
    return added


def reuse(runs: Path, scale: str, folder: Path = FOLDER) -> None:
    """Put each kept measurement of a scale where its job will find it."""
    for file in folder.glob("*.csv"):
        for row in json.loads(pd.read_csv(file).to_json(orient="records")):
            if row.get("run") and row["scale"] == scale:
                row["device"] = row.pop("hardware")
                remember(runs / row.pop("run") / MEASURED, row.copy)


def _text(value: object) -> str | None:
    if isinstance(value, float):
        return f"{value:.{_DIGITS}g}"
    return None if value is None else str(value)
