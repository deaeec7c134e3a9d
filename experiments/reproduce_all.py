"""Every table and figure of both papers. A model that several of them need is trained once."""

import importlib
from pathlib import Path

from experiments.lab import runner

SCRIPTS = sorted(
    path.stem for paper in ("fondue", "rp") for path in Path(__file__).parent.glob(f"{paper}_*.py")
)

if __name__ == "__main__":
    runner.reproduce(*(importlib.import_module(f"experiments.{s}").EXPERIMENT for s in SCRIPTS))
