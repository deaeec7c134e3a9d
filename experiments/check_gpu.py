"""Checks that the GPU is used, agrees with the CPU, and is faster.

Run it as `make check-gpu`. The same work is done in two processes, of which one sees only the CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fondue_tf
from experiments.benchmarks.estimators import normal, ours
from experiments.benchmarks.timing import header, row, seconds, step_seconds
from fondue_tf import FondueError, ModelConfig, TrainConfig, backend

# The largest difference that passes, relative to the size of the CPU's values. A GPU multiplies in
# TF32, and two trainings drift apart.
TOLERANCES = {
    "MLE of 10,000 × 768": 1e-4,
    "Latents from the same weights": 1e-2,
    "Loss after 300 steps": 0.1,
}


def measure(device: str, folder: Path) -> dict[str, Any]:
    """Do the work on one device. The first call saves its model, and the second loads that."""
    backend.configure_process(device)
    name = backend.describe_device()
    data, sprites = normal(10_000, 768), fondue_tf.load_data("sprites")
    dense = ModelConfig(8, architecture="mlp")
    trained = fondue_tf.train(dense, sprites, training=TrainConfig(steps=300))
    if not (saved := folder / "model.keras").exists():
        trained.model.save(saved)
    latents = fondue_tf.load_model(saved).encode(sprites.inputs[:100])
    return {
        "device": name,
        "placement": str(trained.model.weights[0].value.device),
        "values": dict(zip(TOLERANCES, (ours(data), latents.tolist(), trained.loss), strict=True)),
        "seconds": {
            "MLE of 10,000 × 768": min(seconds(lambda: ours(data)) for _ in range(2)),
            "A step of `mlp`": step_seconds(dense, sprites, 400),
            "A step of `conv`": step_seconds(ModelConfig(8, architecture="conv"), sprites, 200),
        },
    }


def compare(checked: dict[str, Any], cpu: dict[str, Any]) -> list[tuple[str, str, bool]]:
    """Return each check's name, what was found, and whether it passed."""
    place = checked["placement"]
    checks = [
        ("The weights are on a GPU", place, "gpu" in place.lower() or "cuda" in place.lower())
    ]
    for name, tolerance in TOLERANCES.items():
        found, expected = (np.array(side["values"][name], float) for side in (checked, cpu))
        difference = np.abs(found - expected).max() / np.abs(expected).max()
        text = f"differs by {difference:.1e}, where {tolerance:g} is allowed"
        checks.append((name, text, bool(difference <= tolerance)))
    for name, time in checked["seconds"].items():
        text = f"{time * 1000:,.2f} ms, and {cpu['seconds'][name] * 1000:,.2f} ms on the CPU"
        checks.append((f"{name} is faster", text, time < cpu["seconds"][name]))
    return checks


def _in_own_process(device: str, folder: str) -> dict[str, Any]:
    print(f"Measuring on the {device.upper()}.", file=sys.stderr)
    command = ["-m", "experiments.check_gpu", f"--device={device}", f"--measure_into={folder}"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stderr, end="", file=sys.stderr)
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="what to check")
    parser.add_argument("--measure_into", help="only measure, and keep the model in this folder")
    args = parser.parse_args()
    if args.measure_into:
        try:
            print(json.dumps(measure(args.device, Path(args.measure_into))))
        except FondueError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(error.exit_code)
        return
    with tempfile.TemporaryDirectory() as folder:
        checked, cpu = (_in_own_process(device, folder) for device in (args.device, "cpu"))
    checks = compare(checked, cpu)
    print(f"{checked['device']}, beside {cpu['device']}\n")
    header("Check", "Found", "Result")
    for name, found, passed in checks:
        row(name, found, "passed" if passed else "FAILED")
    if failed := sum(not passed for *_, passed in checks):
        sys.exit(f"{failed} of {len(checks)} checks failed. docs/clusters.md says what to try.")


if __name__ == "__main__":
    main()
