"""One `train` or `search`, described by the names of its options, as flags and sweeps give them."""

import os
from dataclasses import dataclass
from typing import Any, Self

from fondue_tf import backend
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.records import EstimatorConfig, ModelConfig, SearchResult, TrainConfig, TrainResult
from fondue_tf.records.base import jsonable
from fondue_tf.records.options import options_of
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import GROUP_OF, NAMES, OPTIONS
from fondue_tf.runs import RunDir

COMMANDS = ("train", "search")


@dataclass(frozen=True)
class Job:
    """A command that is checked and ready to run, in this process or in a worker.

    Attributes:
        reading: The arguments for `load_data`.
        train: Whether a search goes on to train the size that it chose.
    """

    command: str
    source: str
    reading: dict[str, Any]
    request: Request
    train: bool | None = None

    @staticmethod
    def names(command: str) -> tuple[str, ...]:
        """Return the names of everything that may be given to a command."""
        own = [name for name in NAMES[command] if name in OPTIONS]
        return ("source", *options_of(ReadOptions), *own, *["train"] * (command == "search"))

    @classmethod
    def of(cls, command: str, /, **options: Any) -> Self:
        """Check some options, and sort them into a job."""
        for name, value in options.items():
            check_choice(f"Each setting of `{command}`", name, cls.names(command))
            options[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        source, train = options.pop("source", None), options.pop("train", None)
        if not isinstance(source, str):
            raise ConfigError('Each run needs the name of its data. Add source = "…" to it.')
        reading = {name: options.pop(name) for name in options_of(ReadOptions) if name in options}
        request = Request(**options)
        request.config(TrainConfig)  # Raises if the length of training is given in two ways.
        return cls(command, source, jsonable(reading), request, train)

    def to_dict(self) -> dict[str, Any]:
        """Return the options that `of` takes."""
        values = {"source": self.source, **self.reading, **self.request.to_dict()}
        return {k: v for k, v in (values | {"train": self.train}).items() if v is not None}

    def read(self, progress: Progress, source: str | None = None) -> Dataset:
        """Read the job's data, or another source in the same way."""
        return load_data(source or self.source, **self.reading, progress=progress)

    def run(self, run_dir: RunDir, progress: Progress) -> SearchResult | TrainResult:
        """Run the job. The data is read first, so its errors come before Keras's slow import."""
        request, data = self.request, self.read(progress)
        options = {
            k: v for k, v in request.to_dict().items() if GROUP_OF[k] in ("general", "search")
        }
        options |= {"training": request.config(TrainConfig), "run_dir": run_dir}
        if "estimate_on" in options:
            options["estimate_on"] = self.read(progress, options["estimate_on"])
        backend.load()
        if self.command == "train":
            from fondue_tf.training import train

            return train(request.config(ModelConfig), data, progress=progress, **options)
        from fondue_tf.search.find import find_latent_dim

        return find_latent_dim(
            data,
            model=request.config(ModelConfig),
            estimator=request.config(EstimatorConfig),
            train=bool(self.train),
            progress=progress,
            **options,
        )
