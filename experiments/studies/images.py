"""The search of images with no flags, set beside its goals."""

import io
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import fondue_tf
from experiments.lab.runner import Lab, provenance
from experiments.studies.cases import IMAGES
from experiments.studies.goals import Row, answer_of, goal_row
from experiments.studies.searches import CaseJob, at_hand
from fondue_tf import Dataset, ModelConfig, Progress

_PSNR = dict.fromkeys(("cifar10", "flowers102", "celeba"), -0.3) | dict.fromkeys(
    ("mnist", "dsprites", "coil20"), 3.0
)
_FACTORS = {"isomap_faces": {3}, "teapot": {1, 2}}
_SECONDS = {"flowers102": 90, "mnist": 45, "teapot": 45}


def _resaved(images: np.ndarray) -> np.ndarray:
    def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
        Image.fromarray(image.squeeze()).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.asarray(Image.open(file)).reshape(image.shape)

    return np.array([jpeg(image, quality) for image in images for quality in (95, 80, 65, 50, 30)])


# Each takes 8-bit images.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "paler": lambda images: np.rint(90 + images * np.float32(80 / 255)).astype(np.uint8),
    "inverted": lambda images: 255 - images,
    "16-bit": lambda images: images * np.uint16(257),
    "copies": _resaved,
    "enlarged": lambda images: images.repeat(4, axis=1).repeat(4, axis=2),
}


def _changed(data: Dataset, change: str) -> Dataset:
    inputs = CHANGES[change](data.inputs[:] * np.uint8(255 if data.inputs.max() == 1 else 1))
    test = data.test and (data.test if change == "copies" else _changed(data.test, change))
    return Dataset(inputs, None, np.arange(len(inputs)), data.name, test)


@dataclass(frozen=True)
class ImageSearch(CaseJob):
    """One search, of the images as they are or after one of `CHANGES`."""

    change: str = ""

    @property
    def name(self) -> str:
        return f"{self.key}-{self.change or 'original'}"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        data = fondue_tf.load_data(self.load())
        data, began = _changed(data, self.change) if self.change else data, time.process_time()
        result = fondue_tf.find_latent_dim(data, run_dir=folder, progress=progress)
        with np.load(folder / "evidence.npz") as evidence:
            psnr = evidence.get(f"psnr_{result.latent_dim}", np.full(2, np.nan))
        more = {"processor_seconds": time.process_time() - began, "psnr": psnr.tolist()}
        return result.to_dict() | more


@dataclass(frozen=True)
class ImageModel(CaseJob):
    """The search's network at one size, trained from the start until it stops improving."""

    size: int

    @property
    def name(self) -> str:
        return f"{self.key}-size{self.size}"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        model = ModelConfig(self.size, likelihood="components")
        return {"loss": fondue_tf.train(model, self.load(), progress=progress).loss}


def study(lab: Lab) -> None:
    """Write `study_images` and `study_image_goals`."""
    cases = at_hand(lab, IMAGES)
    searches = [ImageSearch(*case, change) for change in ("", *CHANGES) for case in cases.items()]
    searches = [job for job in searches if job.change != "enlarged" or job.case == "coil20"]
    lab.run(searches)
    grid = [
        ImageModel(job.case, job.source, size)
        for job, result in lab.finished(searches)
        if not job.change and answer_of(result)
        for size in grid_sizes(result["latent_dim"])
    ]
    lab.run(grid)
    if not (done := lab.finished(searches)):
        return
    rows = [{"dataset": job.case, "change": job.change} | _row(result) for job, result in done]
    caption = f"One seed, with no flags. Hardware: {provenance(done)['hardware']}."
    lab.table("study_images", pd.DataFrame(rows), caption)
    goals = [
        row
        for case in cases
        for row in measure(
            case,
            {job.change: result for job, result in done if job.case == case},
            {job.size: result["loss"] for job, result in lab.finished(grid) if job.case == case},
        )
    ]
    lab.table("study_image_goals", pd.DataFrame(goals), caption)


def _row(run: dict[str, Any]) -> Row:
    keys = ("latent_dim", "major_dim", "fondue_dim", "status", "processor_seconds")
    (low, high), (ours, pca) = run["latent_dim_range"] or (None, None), run["psnr"]
    return {key: run[key] for key in keys} | {"low": low, "high": high, "psnr": ours, "pca": pca}


def grid_sizes(answer: int) -> list[int]:
    """Return the sizes that show whether an answer is too small, or over 1.5 times too large."""
    return sorted({max(math.ceil(answer / 1.5) - 1, 1), answer, 2 * answer})


def measure(case: str, runs: dict[str, Any], losses: dict[int, float]) -> Iterator[Row]:
    """Yield a row for each goal of one dataset whose runs are finished."""
    if "" not in runs:
        return
    run, answer = runs[""], answer_of(runs[""])
    if not answer:
        yield goal_row(f"Status on {case}", "ok", run["status"], False)
        return
    for change in filter(runs.get, ("paler", "inverted", "16-bit", "copies")):
        found, allowed = answer_of(runs[change]), max(answer / 10, 1)
        allowed = answer / 5 if change == "copies" else allowed
        is_met = found is not None and abs(found - answer) <= allowed
        yield goal_row(f"Answer on {case}, {change}", f"{answer} ± {allowed:.1f}", found, is_met)
    if set(losses) == set(grid_sizes(answer)):
        curve = {each["latent_dim"]: each["loss"] for each in run["loss_by_size"]}
        best = min(losses.values())
        gain = curve[0] - curve[answer] + losses[answer] - best
        short, smaller = ((losses[size] - best) / gain for size in (answer, min(losses)))
        yield goal_row(f"Gain missed on {case}", "at most 2%", f"{short:.1%}", short <= 0.02)
        label = f"Gain missed on {case} at size {min(losses)}"
        yield goal_row(label, "over 2%", f"{smaller:.1%}", smaller > 0.02 or answer == 1)
    if case in _PSNR:
        ahead, label = run["psnr"][0] - run["psnr"][1], f"PSNR over PCA's on {case}"
        yield goal_row(label, f"{_PSNR[case]:+} dB", f"{ahead:+.2f} dB", ahead >= _PSNR[case])
    if case == "dsprites":
        yield goal_row("Answer on dsprites", "5 or 6", answer, answer in (5, 6))
    if factors := sorted(_FACTORS.get(case, ())):
        low, high = run["latent_dim_range"]
        holds = any(low <= each <= high for each in factors)
        yield goal_row(f"Range on {case} holds one of", factors, f"{low} to {high}", holds)
    if limit := _SECONDS.get(case):
        seconds = run["processor_seconds"]
        yield goal_row(f"Processor seconds on {case}", limit, round(seconds), seconds <= limit)
    if "enlarged" in runs:
        times = runs["enlarged"]["processor_seconds"] / run["processor_seconds"]
        yield goal_row(
            f"Time of 16 times the pixels, {case}", "under 2.5", f"{times:.1f}", times < 2.5
        )
