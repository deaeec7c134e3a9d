"""Figures and the HTML page, made from run folders alone. Nothing here imports Keras."""

import os
from pathlib import Path

from fondue_tf.records import files
from fondue_tf.runs import atomic, load_run
from fondue_tf.runs.sweep_folder import SweepFolder

__all__ = ["write_report"]


def write_report(run_dir: str | os.PathLike) -> Path:
    """Write `report.html` for a search, a training or a sweep, finished or not."""
    # Only now, since Matplotlib takes a while to import.
    from fondue_tf.report import page, run_page, sweep_page

    folder = Path(run_dir).expanduser()
    sweep = SweepFolder(folder)
    text = page.render(sweep_page.of(sweep) if sweep.exists else run_page.of(load_run(folder)))
    with atomic.replacing(folder / files.REPORT) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
    return folder / files.REPORT


def write_if_missing(run_dir: Path | None) -> None:
    """Give a finished run its page. A run that changes deletes the page that it had."""
    if run_dir and not (run_dir / files.REPORT).exists():
        write_report(run_dir)
