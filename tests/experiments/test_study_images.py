from types import SimpleNamespace

import pandas as pd

from experiments.lab import writing
from experiments.studies import images


def measured(job):
    """Stand in for a run of `teapot`, whose copies move the answer and whose inverse diverges."""
    where = {"data": "teapot", "device": "a test"}
    if isinstance(job, images.ImageModel):
        return where | {"loss": {1: 60.0, 3: 11.0, 6: 10.0}[job.size]}
    answer = 5 if job.change == "copies" else 3
    run = where | {
        "latent_dim": answer,
        "latent_dim_range": [2, answer + 1],
        "major_dim": 2,
        "fondue_dim": None,
        "status": "ok",
        "psnr": [22.5, 19.25],
        "processor_seconds": 19.0,
        "loss_by_size": [{"latent_dim": 3, "loss": 12.0}, {"latent_dim": 0, "loss": 111.0}],
    }
    failed = {"status": "diverged", "latent_dim": None, "latent_dim_range": None}
    return run | failed if job.change == "inverted" else run


def test_the_study_of_images_writes_its_runs_and_judges_them(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "at_hand", lambda *_: {"teapot": None})
    lab = SimpleNamespace(
        run=lambda jobs: None,
        finished=lambda jobs: [(job, measured(job)) for job in jobs],
        table=lambda name, *rest: writing.write_table(tmp_path / name, *rest),
    )
    images.study(lab)

    runs = pd.read_csv(tmp_path / "study_images.csv")
    assert runs.loc[0, ["low", "high", "psnr", "pca"]].tolist() == [2, 4, 22.5, 19.25]
    assert runs.low.isna().tolist() == [False, False, True, False, False]
    goals = pd.read_csv(tmp_path / "study_image_goals.csv", index_col="measure")
    assert goals.found["Gain missed on teapot"] == "1.0%"
    assert list(goals.index[~goals.met]) == [
        "Answer on teapot, inverted",
        "Answer on teapot, copies",
    ]
