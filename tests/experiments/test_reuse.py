"""`--reuse` and `make collect`: a kept measurement serves only a job with the same settings."""

import dataclasses
import json
from types import SimpleNamespace

import pandas as pd
import pytest
from absl import flags

from experiments.fondue_paper import models, searches
from experiments.lab import captions, measured, solids
from experiments.lab.runner import Lab
from experiments.lab.scales import SCALES
from experiments.lab.sources import Source
from experiments.rp_paper import matching, timings
from experiments.rp_paper import models as rp
from fondue_tf import Progress
from fondue_tf.records.presets import PRESETS

PAPER = SCALES["paper"]


@pytest.fixture
def trainings(monkeypatch):
    """Stands in for training: at k = 20 a gap is a quarter of the size, and 7 are active."""
    made = []

    def measure(job, folder, progress):
        made.append((job.size, job.steps))
        found = {f"mean_k{k}": 1.0 for k in (10, 20)}
        found |= {"sampled_k10": 1 + job.size / 2, "sampled_k20": 1 + job.size / 4 + 1e-3}
        times = {"seconds": 1.0, "processor_seconds": 2.0}
        return found | times | {"active": min(job.size, 7), "informative_dim": 1}

    monkeypatch.setattr(models.Model, "measure", measure)
    monkeypatch.setattr(models.Dimensions, "measure", lambda *_: {"mle_k10": 11.1, "mle_k20": 11.6})
    return made


def job(method="fondue", epochs=1, k=20, scale=PAPER):
    return searches.Search(Source("sprites"), scale, "conv_2x2", method, epochs, k, False, 0)


def search(results, *arguments, **options):
    return job(*arguments, **options).run(results / "runs" / "paper", Progress())


@pytest.fixture
def kept(trainings, tmp_path, monkeypatch):
    """The folder into which one machine's search was collected. `tmp_path` is another's."""
    folder = tmp_path / "kept"
    folder.mkdir()
    with monkeypatch.context() as first:
        first.setattr("experiments.lab.jobs._commit", lambda: "0012e34")
        first.setattr("fondue_tf.backend.describe_device", lambda **_: "an old CPU")
        search(tmp_path / "first")
    added = measured.collect(tmp_path / "first" / "runs", folder)
    assert added == {"fondue_figure1": 1, "fondue_models": 6, "fondue_epochs": 1}
    measured.reuse(tmp_path / "runs" / "paper", folder)
    trainings.clear()
    return folder


def caption(job, result):
    return Lab.caption(SimpleNamespace(scale=PAPER, seeds_given=None), "T", [(job, result)])


def test_searches_share_their_models_and_a_longer_one_measures_its_stages(trainings, tmp_path):
    # A gap of 2.2 passes, so these are the paths of Algorithm 1 to 8 and to 4.
    assert [search(tmp_path, k=k)["latent_dim"] for k in (20, 10)] == [8, 4]
    assert [size for size, _ in trainings] == [11, 5, 10, 7, 8, 9, 2, 4]
    trainings.clear()
    assert [search(tmp_path, "variable_types", n)["latent_dim"] for n in (5, 1, 2)] == [7] * 3
    assert trainings == [(22, 200), (22, 400), (22, 1000)]


def test_collected_measurements_spare_their_training_on_another_machine(kept, trainings, tmp_path):
    found = search(tmp_path)
    assert (found["latent_dim"], trainings) == (8, [])
    assert caption(job(), found).endswith(
        "Hardware: an old CPU. Reused from data/measured: 1 of 1 estimates of the data's "
        "dimension and 6 of 6 models, measured at commit 0012e34 (7)."
    )
    assert not measured.collect(tmp_path / "runs", kept)
    found = search(tmp_path, k=10)
    assert (found["latent_dim"], [size for size, _ in trainings]) == (4, [2, 4])
    assert "2 of 4 models" in caption(job(k=10), found)
    assert measured.collect(tmp_path / "runs", kept) == {"fondue_models": 2, "fondue_epochs": 1}


@pytest.mark.parametrize(
    "change",
    [
        {"learning_rate": 1e-3},
        {"batch_size": 32},
        {"adam_epsilon": 1e-7},
        {"likelihood": "gaussian"},
        {"weight_decay": 1e-6},
        {"warm_up": 10},
        {"stretch": True},
        {"precision": "mixed"},
    ],
    ids=str,
)
def test_reuse_trains_again_after_the_preset_changes(kept, trainings, tmp_path, change):
    before = job().model(5, True).run_dir(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRESETS["fondue_paper"], "train", PRESETS["fondue_paper"]["train"] | change)
        assert job().saved(tmp_path / "runs" / "paper") is None
        assert job().model(5, True).run_dir(tmp_path) != before
        assert "0 of 6 models" in caption(job(), search(tmp_path))
    assert len(trainings) == 6


@pytest.mark.parametrize(
    "change", [{"hidden_units": 9}, {"learning_rate": 1.0}, {"samples": 99}, {"search_steps": 9}]
)
def test_reuse_trains_again_after_the_scale_changes(kept, trainings, tmp_path, change):
    search(tmp_path, scale=dataclasses.replace(PAPER, **change))
    assert len(trainings) == 6


def test_another_estimator_or_other_images_change_every_key(monkeypatch):
    def keys():
        own = models.Model(Source("solids"), PAPER, "conv_2x2", 3, 0, 9)
        return {own.folder_name, models.Dimensions(Source("solids"), PAPER, 0).folder_name}

    first = keys()
    monkeypatch.setitem(models._MLE, "correction", 1)
    second = keys()
    monkeypatch.setattr(solids, "_AMBIENT", 0.3)
    assert len(first | second | keys()) == 6


def test_a_search_is_worked_out_again_from_its_models(kept, trainings, tmp_path, monkeypatch):
    assert "unlike the paper" in caption(job(), search(tmp_path))  # It has no shared Adam.
    monkeypatch.setitem(PRESETS["fondue_paper"]["search"], "threshold", 0.23)
    found = job().saved(tmp_path / "runs" / "paper")
    assert (found["latent_dim"], trainings) == (10, [])  # A gap of 2.53 passes now.
    assert "the published settings, but with threshold=0.23, shared" in caption(job(), found)
    monkeypatch.setitem(PRESETS["fondue_paper"]["search"], "threshold", 0.2)
    monkeypatch.setattr("fondue_tf.fondue", lambda passes, *_: passes(11) or 0)
    assert search(tmp_path)["status"] == "collapsed"


def test_collect_keeps_a_second_measurement_and_reuse_takes_the_first(kept, tmp_path):
    search(tmp_path / "again")
    added = measured.collect(tmp_path / "again" / "runs", kept)
    assert added == {"fondue_figure1": 1, "fondue_models": 6, "fondue_epochs": 1}
    for results in ("first", "again"):
        assert not measured.collect(tmp_path / results / "runs", kept)
    assert set(pd.read_csv(kept / "fondue_models.csv").run.value_counts()) == {2}
    measured.reuse(tmp_path / "third" / "runs" / "paper", kept)
    assert search(tmp_path / "third")["device"] == "an old CPU"


@dataclasses.dataclass(frozen=True)
class Absent(Source):
    """Data that isn't here, of which a kept row gives the hash."""

    key: str = ""

    @property
    def identity(self):
        return solids.identity() if self.key == "solids" else self.key

    def describe(self):
        return self.key


def job_of(row):
    """Make the job that today's code would run for a row of data/measured."""
    where = Absent(row.dataset, key=row.run.partition("-")[0]), SCALES[row.scale]
    if hasattr(row, "target"):
        return matching.Matching(*where, row.target)
    if hasattr(row, "triangle"):
        rank = None if pd.isna(row.rank) else row.rank
        stopped_at = row.train_steps if "-steps" in row.run else None
        return rp.Model(*where, row.latent_dim, row.covariance, rank, row.triangle, stopped_at)
    if hasattr(row, "method"):
        how = row.architecture, row.method, int(row.epochs), int(row.k), row.shared_adam
        return searches.Search(*where, *how, row.seed)
    if hasattr(row, "in_full"):
        how = row.steps, row.adam_start, row.covariance, float(row.beta), row.in_full
        return models.Model(*where, row.architecture, row.size, row.seed, *how)
    return models.Dimensions(*where, row.seed)


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    measured.reuse(runs := tmp_path_factory.mktemp("reused"))
    return runs


TIMES = {measured.FOLDER / "rp_figure4.csv", measured.FOLDER / "rp_step_times.csv"}


@pytest.mark.parametrize(
    "file", sorted({*measured.FOLDER.iterdir()} - TIMES), ids=lambda file: file.stem
)
def test_todays_jobs_find_every_kept_row_and_each_search_follows_from_its_models(file, reused):
    """If a new option fails this but changes no result, add it to the rows' `settings`."""
    for row in pd.read_csv(file).dropna(subset="run").itertuples():
        own = job_of(row)
        assert own.spelled(own.settings()) == row.settings
        found = own.saved(reused)
        assert captions.reuse([(own, found)])
        if isinstance(own, searches.Search):
            assert (found["latent_dim"], found["status"]) == (row.latent_dim, row.status)


def test_todays_jobs_find_every_kept_time_of_a_step_and_no_time_of_numpys(reused, monkeypatch):
    flags.FLAGS.mark_as_parsed()
    for row in pd.read_csv(measured.FOLDER / "rp_step_times.csv").itertuples():
        batches = int(row.command.partition("--batches=")[2].split()[0])
        monkeypatch.setattr(flags.FLAGS["batches"], "value", batches)
        monkeypatch.setattr("fondue_tf.backend.describe_device", lambda row=row, **_: row.hardware)
        source = Absent(row.dataset, key=row.run.partition("-")[0])
        rank = None if pd.isna(row.rank) else row.rank
        own = timings.Timing(source, PAPER, row.latent_dim, row.covariance, rank, row.triangle)
        assert own.saved(reused)["seconds"] == pytest.approx(row.seconds)
    assert not list(reused.glob("invert-*"))


@pytest.mark.parametrize(("target", "steps"), [(103.27, 12_000), (50.0, 60_000)])
def test_every_size_stops_where_diagonal_first_reaches_its_target(
    target, steps, tmp_path, monkeypatch
):
    checked = []

    def loss(job, steps, folder, progress):
        folder.mkdir(parents=True, exist_ok=True)
        checked.append(steps)
        return 100 + 36_000 / steps  # It passes 103.27 at step 11,010.

    assert matching.published_loss() == 103.27
    monkeypatch.setattr(matching, "published_loss", lambda: target)
    monkeypatch.setattr(matching.Matching, "_loss", loss)
    monkeypatch.setattr(rp.Model, "measure", lambda job, *_: {"asked": job.settings()["steps"]})
    for size, covariance in ((10, "diagonal"), (100, "full")):
        cell = matching.Matched(Absent("mnist", key="m"), PAPER, size, covariance, None, "plain")
        found = cell.run(tmp_path / "paper", Progress())
        assert (found["asked"], found["is_reached"]) == (steps, target > 100)
        assert json.dumps(cell.saved(tmp_path / "paper")) == json.dumps(found)
    assert checked == list(range(1_200, steps + 1, 1_200))
    assert measured.collect(tmp_path, tmp_path) == {"rp_matching": 1, "rp_by_size": 2}


def test_a_timing_is_kept_but_reused_only_on_the_same_hardware(tmp_path, monkeypatch):
    flags.FLAGS.mark_as_parsed()
    monkeypatch.setattr(timings, "step_timer", lambda *_: lambda batches: 0.25)
    monkeypatch.setattr("fondue_tf.backend.describe_device", lambda **_: "an old CPU")
    timing = timings.Timing(Source("sprites"), PAPER, 10, "diagonal", None, "plain")
    timing.run(tmp_path / "first" / "paper", Progress())
    assert measured.collect(tmp_path / "first", tmp_path) == {"rp_step_times": 1}
    measured.reuse(tmp_path / "second", tmp_path)
    assert timing.saved(tmp_path / "second")["seconds"] == 0.25
    with monkeypatch.context() as other_backend:
        other_backend.setattr("keras.backend.backend", lambda: "jax")
        assert timing.labels()["device"] == "an old CPU, with JAX"
        assert timing.saved(tmp_path / "second") is None
    monkeypatch.setattr("fondue_tf.backend.describe_device", lambda **_: "a new GPU")
    assert timing.saved(tmp_path / "second") is None
