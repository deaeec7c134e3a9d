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
# TF32, which keeps three digits, and two trainings drift apart. The neighbour search and the
# projections must keep the digits of float32.
TOLERANCES = {
    "MLE of 10,000 × 768": 1e-4,
    "Latents from the same weights": 1e-2,
    "Loss after 300 steps": 0.1,
    "Outputs of `conv`": 1e-2,
    "Gradients of `conv`": 5e-2,
    "Random projections": 1e-4,
    "Variances and KL of `full`, `rp` and `rp_diagonal`": 1e-2,
}

_SIZE = 20
_RANKS = (2, 20)  # A tall projection is made by Cholesky, and a square one by QR.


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
    images = sprites.inputs[:16].astype(np.float32) / 255
    values: dict[str, list[Any]] = {
        "MLE of 10,000 × 768": [ours(data)],
        "Latents from the same weights": [latents],
        "Loss after 300 steps": [trained.loss],
        **convolutions(images),
        **covariances(images),
    }
    return {
        "device": name,
        "placement": str(trained.model.weights[0].value.device),
        "values": {key: [np.asarray(x).tolist() for x in each] for key, each in values.items()},
        "seconds": {
            "MLE of 10,000 × 768": min(seconds(lambda: ours(data)) for _ in range(2)),
            "A step of `mlp`": step_seconds(dense, sprites, 400),
            "A step of `conv`": step_seconds(ModelConfig(8, architecture="conv"), sprites, 200),
        },
    }


def convolutions(images: np.ndarray, jit_compile: Any = "auto") -> dict[str, list[Any]]:
    """Run the convolutions forwards and backwards. An autoencoder draws no random noise."""
    import keras

    model = fondue_tf.models.Autoencoder(images.shape[1:], 8, architecture="conv", hidden_units=32)
    model.compile(keras.optimizers.SGD(1.0), jit_compile=jit_compile)
    found = model.predict_on_batch(images)
    outputs = [found["mean"], found["decoded"] - 0.5]  # Untrained, every pixel is near a half.
    kernels = [weight for weight in model.trainable_weights if len(weight.shape) == 4]
    before = [kernel.numpy() for kernel in kernels]
    model.train_on_batch(images)  # At a rate of 1, a weight moves by its gradient.
    gradients = [old - kernel.numpy() for old, kernel in zip(before, kernels, strict=True)]
    return {"Outputs of `conv`": outputs, "Gradients of `conv`": gradients}


def covariances(images: np.ndarray, jit_compile: Any = "auto") -> dict[str, list[Any]]:
    """Make each image's projections, and each covariance's terms as a training compiles them."""
    models = fondue_tf.models
    projected = [
        kind(rank)
        for kind in (models.RandomProjection, models.RandomProjectionPlusDiagonal)
        for rank in _RANKS
    ]
    terms = []
    for covariance in (models.Full(), *projected):
        model = fondue_tf.VAE(images.shape[1:], _SIZE, covariance=covariance, hidden_units=32)
        model.compile(jit_compile=jit_compile)
        found = model.predict_on_batch(images)
        terms += [found["variance"], found["kl"]]
    return {
        "Random projections": [each.projection(images) for each in projected[: len(_RANKS)]],
        "Variances and KL of `full`, `rp` and `rp_diagonal`": terms,
    }


def difference(found: list[Any], expected: list[Any]) -> float:
    """Return the largest difference between two lists of arrays, each relative to its own size."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.abs(np.subtract(a, b)).max() / np.abs(b).max() for a, b in pairs]))


def compare(checked: dict[str, Any], cpu: dict[str, Any]) -> list[tuple[str, str, bool]]:
    """Return each check's name, what was found, and whether it passed."""
    place = checked["placement"]
    checks = [
        ("The weights are on a GPU", place, "gpu" in place.lower() or "cuda" in place.lower())
    ]
    for name, tolerance in TOLERANCES.items():
        found = difference(checked["values"][name], cpu["values"][name])
        text = f"differs by {found:.1e}, where {tolerance:g} is allowed"
        checks.append((name, text, found <= tolerance))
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
