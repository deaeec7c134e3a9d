"""From parsed flags to calls of the library. Keras loads only once the data has been read."""

import functools
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fondue_tf import backend, sweeps
from fondue_tf.cli.arguments import DEFAULT_SAMPLES, INSPECTED
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets import Dataset, inspection, load_data, load_for
from fondue_tf.errors import ConfigError, warn
from fondue_tf.export import to_onnx
from fondue_tf.jobs import Job
from fondue_tf.outputs import dimensions, paths
from fondue_tf.readers import cache
from fondue_tf.records import EstimatorConfig, PrepareResult, files
from fondue_tf.records.base import Record
from fondue_tf.records.options import options_of
from fondue_tf.records.progress import Progress
from fondue_tf.records.results import ReportResult
from fondue_tf.records.settings import EvaluationSettings, checked
from fondue_tf.report import write_report
from fondue_tf.runs import AutoFolder, load_run
from fondue_tf.runs.inspecting import inspect_run

if TYPE_CHECKING:
    from fondue_tf.models import VAE


def dimension(args: Namespace, progress: Progress) -> Record:
    """`fondue dimension`."""
    options = _flags(args, "metric", "preset", "max_samples", "seed", "local")
    estimator = _estimator(args)
    files = dimensions.choose_files(args.source, args.output, args.scales, args.local)
    from fondue_tf.dimension import estimate_dimension
    from fondue_tf.dimension.distance_tables import load_distances

    load: Callable = load_distances if args.metric == "precomputed" else load_data
    data = load(args.source, **_reading(args), progress=progress)
    options["scales"] = bool(args.scales or (args.output and not args.local))
    result = estimate_dimension(data, estimator=estimator, progress=progress, **options)
    return dimensions.write(result, data, files)


def run(args: Namespace, progress: Progress) -> Record:
    """`fondue train` and `search`."""
    job = Job.of(args.command, **_flags(args, *Job.names(args.command)))
    return job.run(args.run_dir or AutoFolder(), progress)


def diagnose(args: Namespace, progress: Progress) -> Record:
    """`fondue diagnose`."""
    options = _flags(args, "data_dimension", "threshold", "max_samples", "seed")
    estimator = _estimator(args)
    from fondue_tf.search.fondue import diagnosis

    return diagnosis.diagnose(*diagnosis.read_posteriors(args.file), estimator=estimator, **options)


def sweep(args: Namespace, progress: Progress) -> Record:
    """`fondue sweep`."""
    options = _flags(args, "run_dir", "workers", "scheduler", "shard", "device")
    return sweeps.sweep(args.spec, progress=progress, **options)


def report(args: Namespace, progress: Progress) -> Record:
    """`fondue report`."""
    return ReportResult(str(write_report(args.folder)))


def prepare(args: Namespace, progress: Progress) -> Record:
    """`fondue prepare`."""
    data = load_data(args.source, **_reading(args), progress=progress)
    entry = cache.entry_of(data)
    return PrepareResult(
        name=data.name,
        description=data.describe(),
        n_train=len(data),
        n_test=len(data.test) if data.test else 0,
        shape=data.inputs.shape[1:],
        path=str(entry) if entry else None,
    )


def inspect(args: Namespace, progress: Progress) -> Record:
    """`fondue inspect`."""
    options = _flags(args, *INSPECTED)
    if (Path(args.source).expanduser() / files.CONFIG).is_file():
        if given := [*options, *_reading(args)]:
            raise ConfigError(
                f"`{given[0]}` can't change what the run {args.source} decided. Leave it out, or "
                "inspect the data itself."
            )
        return inspect_run(load_run(Path(args.source).expanduser()))
    data = load_data(args.source, **_reading(args), progress=progress)
    return inspection.inspect(data, **options)


def evaluate(args: Namespace, progress: Progress) -> Record:
    """`fondue evaluate`."""
    options = _flags(args, "seed", *options_of(EvaluationSettings))
    model = _open_model(args)
    data = _new_data(args, model, progress)
    from fondue_tf import evaluation

    if args.label is not None:
        options["labels"] = data.labels
    return evaluation.evaluate(model, data.whole(), progress=progress, **options)


def use(args: Namespace, progress: Progress) -> Record:
    """`fondue encode`, `score`, `impute`, `reconstruct`, `traverse` and `sample`."""
    source, command = getattr(args, "source", None), args.command
    names = ("seed", "sampled", "scaled", "draws", "fill_skipped", "given")
    options = {} if command == "reconstruct" else _flags(args, *names)
    if command == "traverse":
        options = _flags(args, "row", "count")
    path = args.output and paths.check_output(args.output, args.model, source)
    is_copy = path and path.suffix.lower() == ".h5ad"
    if is_copy and command != "encode":
        raise ConfigError("Only `encode` writes an .h5ad. End --output in .csv, .parquet or .npy.")
    model = _open_model(args)
    from fondue_tf.models import inference
    from fondue_tf.outputs import writing

    if path:
        paths.check_not_data(path, args.model, functools.partial(inference.rows, model))
    else:
        name = paths.default_output(command, args.model, source, model.preprocessing.input_shape)
        if (path := paths.check_output(name, args.model, source)).exists():
            warn(f"{path} is replaced. To keep several outputs, give each an --output.")
    if source is None:
        count = DEFAULT_SAMPLES if args.count is None else args.count
        return writing.sample(model, count, path, progress, **options)
    if command == "impute" and not model.preprocessing.is_image:
        args.missing = "impute"
    data = _new_data(args, model, progress)
    if is_copy:
        return writing.encode_cells(
            model,
            data,
            path,
            source,
            model.preprocessing.read_options(args.source, **_reading(args)),
            **options,
        )
    if command in ("encode", "score"):
        from fondue_tf.outputs.own_cells import own_cells

        kept = own_cells(data, ReadOptions(columns=args.keep).columns) if args.keep else {}
        options["kept"] = [  # NumPy would turn whole numbers with gaps into floats.
            (name, column.values if column.dtype.kind in "biu" else column.to_numpy())
            for name, column in kept.items()
        ]
    result = getattr(writing, command)(model, data, path, progress, **options)
    if not args.output:
        paths.claim(path, source)
    return result


def export(args: Namespace, progress: Progress) -> Record:
    """`fondue export`."""
    beside = Path(args.model) if Path(args.model).is_dir() else Path(args.model).parent
    path = args.output or beside / "encoder.onnx"
    return to_onnx(_open_model(args), path, **_flags(args, "scaled"))


COMMANDS: dict[str, Callable[[Namespace, Progress], Record]] = {
    "diagnose": diagnose,
    "dimension": dimension,
    "evaluate": evaluate,
    "export": export,
    "inspect": inspect,
    "prepare": prepare,
    "report": report,
    "sweep": sweep,
    **dict.fromkeys(("search", "train"), run),
    **dict.fromkeys(("encode", "impute", "reconstruct", "sample", "score", "traverse"), use),
}


def _open_model(args: Namespace) -> "VAE":
    backend.load()
    from fondue_tf.runs.saved_models import load_model

    return load_model(args.model)


def _new_data(args: Namespace, model: "VAE", progress: Progress) -> Dataset:
    allow_shift = bool(getattr(args, "allow_shift", True))  # `score` and `evaluate` always do.
    options = _reading(args) | {"progress": progress}
    data = load_for(model.preprocessing, args.source, allow_shift=allow_shift, **options)
    progress.note(f"Read {data.describe()}.")
    if data.test:
        warn(f"The {len(data.test):,} rows of the test split are left out. --split=test uses them.")
    return data


def _reading(args: Namespace) -> dict[str, Any]:
    return _flags(args, *options_of(ReadOptions))


def _estimator(args: Namespace) -> EstimatorConfig:
    return EstimatorConfig(**_flags(args, *options_of(EstimatorConfig)))


def _flags(args: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named flags that were given, checked."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: checked(name, value) for name, value in values.items() if value is not None}
