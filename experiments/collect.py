"""Appends the finished measurements of a results folder to `data/measured`: `make collect`."""

from pathlib import Path

from absl import app, flags

from experiments.lab import measured

_RESULTS = flags.DEFINE_string("results", "results", "The folder that the experiments wrote.")


def main(words: list[str]) -> None:
    runs = Path(_RESULTS.value).expanduser() / "runs"
    if words[1:] or not runs.is_dir():
        raise app.UsageError(f"{runs} is no folder. Give --results the folder that a target wrote.")
    added = measured.collect(runs)
    print("\n".join(f"{name}.csv: {n} added" for name, n in added.items()) or "Nothing is new.")


if __name__ == "__main__":
    app.run(main)
