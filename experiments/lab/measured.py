"""Keeps finished measurements in `data/measured`, and hands them back to a run that asks."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.lab.jobs import MEASURED, folder_name
from fondue_tf.sweeps import remember

FOLDER = Path(__file__).parents[2] / "data" / "measured"

# A model that is trained again has another time, so both of its measurements are kept.
_IDENTITY = ("run", "measured_at", "settings")
_PROVENANCE = ("command", "scale", "data", "hardware", "commit", *_IDENTITY)
_DIGITS = 7  # about float32's, in which the models compute


def collect(runs: Path, folder: Path = FOLDER) -> dict[str, int]:
    """Append each measurement that its table lacks, and return how many each table gained."""
    found: dict[str, list[dict[str, str]]] = {}
    for path in sorted(runs.glob(f"*/*/{MEASURED}"), key=lambda path: path.stat().st_mtime):
        result = json.loads(path.read_text("utf-8"))
        if result.get("kept_in") and result["scale"] != "smoke":
            found.setdefault(result["kept_in"], []).append(_row(result, path))
    added = {name: _append(folder / f"{name}.csv", rows) for name, rows in found.items()}
    return {name: count for name, count in added.items() if count}


def reuse(runs: Path, folder: Path = FOLDER) -> None:
    """Put each kept measurement where only a job with the same settings will look for it.

    Of two measurements of one model the earlier is used, so a repeat changes no table.
    """
    for file in folder.glob("*.csv"):
        table = pd.read_csv(file, dtype=dict.fromkeys(_PROVENANCE, str))
        for row in json.loads(table.to_json(orient="records")):
            if row.get("settings"):
                row["device"] = row.pop("hardware")
                row["is_reused"] = True
                remember(runs / folder_name(row["run"], row["settings"]) / MEASURED, row.copy)


def _row(result: dict[str, Any], path: Path) -> dict[str, str]:
    row = {"run": path.parent.name, "hardware": result["device"]} | result
    left_out = ("device", "kept_in", "origins")
    return {name: _text(value) for name, value in row.items() if name not in left_out}


def _append(file: Path, rows: list[dict[str, str]]) -> int:
    kept = pd.read_csv(file, dtype=str, keep_default_na=False) if file.exists() else pd.DataFrame()
    table = pd.concat([kept, pd.DataFrame(rows)], ignore_index=True)
    measurements = [column for column in table if column not in _PROVENANCE]
    table = table.reindex(columns=[*measurements, *_PROVENANCE]).fillna("")
    table = table[(table.index < len(kept)) | ~table.duplicated(list(_IDENTITY))]
    if len(table) > len(kept):
        table.to_csv(file, index=False)
    return len(table) - len(kept)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{_DIGITS}g}"
    return "" if value is None else str(value)
