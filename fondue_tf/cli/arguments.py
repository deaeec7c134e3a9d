"""The command line's flags.

A flag that isn't given stays None, so that a preset or a run folder can supply its value.
"""

import argparse
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn

from fondue_tf import __version__
from fondue_tf.backend import DEVICES
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import ConfigError
from fondue_tf.readers.papers import RECIPES
from fondue_tf.records.options import Option, options_of
from fondue_tf.records.presets import PRESETS
from fondue_tf.records.settings import GROUPS, NAMES, OPTIONS, EvaluationSettings

DEFAULT_SAMPLES = 64
INSPECTED = ("seed", "groups", "time")  # the settings of a search that `inspect` takes too

_SOURCES = (
    "an array (.npy, .npz), a table (.csv, .tsv, .txt, .xlsx, .parquet), single-cell data "
    "(.h5ad, .mtx, Cell Ranger's output), a folder of images, "
    f"digits, sprites, {', '.join(RECIPES)}, or tfds:NAME"
)
_EXIT_CODES = (
    "Exit codes: 0 success; 2 bad input or usage; 3 a status other than ok; 4 disk, memory or "
    "device."
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, epilog=_EXIT_CODES, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See `{self.prog} --help`.")


class _Flags:
    """Adds flags to a command, under headings."""

    def __init__(self, parser: argparse.ArgumentParser, command: str) -> None:
        self.parser, self.command = parser, command
        self._sections: dict[str, Any] = {}

    def section(self, title: str) -> Any:
        """Return the group of flags under a heading."""
        if title not in self._sections:
            self._sections[title] = self.parser.add_argument_group(title)
        return self._sections[title]

    def add(self, title: str, name: str, kind: Any, text: str, metavar: str | None = None) -> None:
        """Add a flag whose value `kind` parses. If `kind` is `bool`, the flag takes no value."""
        metavar = metavar or ("N" if kind is int else "NAME" if kind is str else "X")
        how = {"action": "store_true"} if kind is bool else {"type": kind, "metavar": metavar}
        self.section(title).add_argument(f"--{name}", default=None, help=text, **how)

    def derive(
        self, title: str, options: Mapping[str, Option], only: Collection[str] | None = None
    ) -> None:
        """Add a flag for each declared option, or just for those named in `only`."""
        for name, each in options.items():
            if only is None or name in only:
                is_said = not each.default or "(default" in each.help
                default = "" if is_said else f" (default: {each.default})"
                self.add(each.section or title, name, each.parse, each.help + default, each.metavar)
                if any(preset["search"].get(name) is True for preset in PRESETS.values()):
                    off: dict[str, Any] = {"dest": name, "default": None, "help": argparse.SUPPRESS}
                    self.parser.add_argument(f"--no{name}", action="store_false", **off)


def as_flags(message: str) -> str:
    """Rewrite the option names in a library message as flags: `seed` becomes --seed."""
    declared = {*OPTIONS, *options_of(ReadOptions), *options_of(EvaluationSettings)}
    names = "|".join({*declared, "metric"})
    message = re.sub(rf"`((?:{names})(?:=[^`]*)?)`", r"--\1", message)
    return re.sub(rf"^(?=(?:{names}),? (?:must|is|with|unless)\b)", "--", message)


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse a command line, in which hyphens may stand for a flag's underscores."""
    return build_parser().parse_args([_with_underscores(word) for word in argv])


def _with_underscores(word: str) -> str:
    flag, equals, value = word.partition("=")
    return f"--{flag[2:].replace('-', '_')}{equals}{value}" if word.startswith("--") else word


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = _Parser(prog="fondue", description="How many latent dimensions does your data need?")
    parser.add_argument("--version", action="version", version=f"fondue_tf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, groups) in _commands().items():
        description = f"{summary[0].upper()}{summary[1:]}."
        flags = _Flags(commands.add_parser(name, help=summary, description=description), name)
        for add_group in groups:
            add_group(flags)
    return parser


def _commands() -> dict[str, tuple[str, tuple[Callable[[_Flags], None], ...]]]:
    """Return each command's summary, and its groups of flags."""
    using = (_trained, _general, _output, _reading)
    return {
        "inspect": (
            "show what a search would decide about each column, or what a run did",
            (_general, _inspecting, _reading),
        ),
        "search": ("find the latent size", (_general, _run, _settings, _reading)),
        "train": ("train a VAE and save it", (_general, _run, _settings, _reading)),
        "evaluate": (
            "measure a model's loss, log-likelihood and latents",
            (_trained, _general, _evaluation, _reading),
        ),
        "encode": ("write each row's latents", using),
        "score": ("write how odd each row is, and which column is most to blame", using),
        "impute": ("write a table with its missing values filled", using),
        "reconstruct": ("write each row as the model redraws it", using),
        "traverse": ("draw an image with each latent varied in turn", using),
        "sample": ("write new rows, drawn from a model", (_trained, _general, _output)),
        "export": (
            "write the encoder and its preprocessing as ONNX",
            (_trained, _general, _output),
        ),
        "dimension": (
            "estimate the intrinsic dimension of data",
            (_general, _dimension, _settings, _reading),
        ),
        "diagnose": (
            "find the latent size from the posteriors of a VAE trained anywhere",
            (_general, _diagnosis),
        ),
        "sweep": ("train or search with each of many settings", (_sweep, _general)),
        "report": ("write a run's or a sweep's page again", (_folder, _general)),
        "prepare": ("fetch and decode a dataset, once, into the cache", (_general, _reading)),
    }


def _general(flags: _Flags) -> None:
    flags.add("general", "json", bool, "print one JSON object")
    if flags.command not in ("inspect", "report"):
        flags.section("general").add_argument(
            "--device", choices=DEVICES, default="auto", help="where to compute"
        )
    if flags.command not in ("export", "inspect", "report", "sweep", *NAMES):
        flags.derive("general", OPTIONS, ["seed"])


def _settings(flags: _Flags) -> None:
    for title, group in GROUPS.items():
        flags.derive(title, options_of(group), NAMES[flags.command])
    if flags.command == "search":
        flags.add("search", "train", bool, "go on training the model of the chosen size")


def _inspecting(flags: _Flags) -> None:
    flags.derive("general", OPTIONS, INSPECTED)


def _reading(flags: _Flags) -> None:
    text = f"a run folder, {_SOURCES}" if flags.command == "inspect" else _SOURCES
    flags.parser.add_argument("source", metavar="SOURCE", help=text)
    flags.derive("data", options_of(ReadOptions))
    how = {"action": "store_false", "dest": "transpose", "default": None}
    flags.section("tables").add_argument("--no_transpose", help="the rows are the samples", **how)


def _trained(flags: _Flags) -> None:
    flags.parser.add_argument("model", metavar="RUN_DIR", help="a run folder, or a .keras file")


def _run(flags: _Flags) -> None:
    text = "by default one under runs/, named from the data and flags"
    flags.add("general", "run_dir", str, text, "DIR")


def _output(flags: _Flags) -> None:
    kinds = ".onnx" if flags.command == "export" else ".npy, .csv or .parquet"
    if flags.command in ("reconstruct", "sample"):
        kinds += ", or .png for a grid of images"
    if flags.command == "score":
        kinds += ", or .png for the oddest images with maps of their errors"
    if flags.command == "encode":
        kinds += ", or .h5ad for a copy of single-cell data with the latents"
    if flags.command == "traverse":
        kinds = "a .png"
        flags.add("output", "row", int, "the image to start from, counting from 0 (default: 0)")
        flags.add("output", "count", int, "how many latents to vary, from z0 (default: up to 32)")
    flags.add("output", "output", str, f"{kinds} (default: a file in the run folder)", "FILE")
    if flags.command == "encode":
        flags.add("output", "sampled", bool, "a sample from each posterior, in place of its mean")
    if flags.command in ("encode", "export"):
        text = "latents in which distances are those of the data, the most important first"
        flags.add("output", "scaled", bool, text)
    if flags.command in ("encode", "score"):
        flags.add("output", "keep", str, "columns of the input to copy into the output", "A,B")
    if flags.command in ("encode", "impute", "reconstruct"):
        text = "go on with data in another unit, or far outside the training range"
        flags.add("output", "allow_shift", bool, text)
    if flags.command == "impute":
        flags.add("output", "draws", int, "this many plausible fillings, in place of the best one")
        flags.add("output", "fill_skipped", bool, "also fill the questions that an answer skips")
    if flags.command == "sample":
        flags.add("output", "count", int, f"how many (default: {DEFAULT_SAMPLES})")
        text = "values that every row must have, of columns or covariates. Repeatable"
        how = {"action": "append", "metavar": "COLUMN:VALUE,..."}
        flags.section("output").add_argument("--given", help=text, **how)


def _evaluation(flags: _Flags) -> None:
    flags.derive("evaluation", options_of(EvaluationSettings))


def _dimension(flags: _Flags) -> None:
    text = "euclidean (the default), cosine, or precomputed for a square matrix of distances"
    flags.add("dimension", "metric", str, text)
    flags.add("dimension", "scales", bool, "list and plot the dimension with 2 to 256 neighbours")
    text = "write and plot each row's own dimension; --max_samples is then 200,000 by default"
    flags.add("dimension", "local", bool, text)
    text = (
        "the plot: .png, .svg or .pdf; or with --local the rows: .csv, .parquet or .npy "
        "(default: a file under runs/)"
    )
    flags.add("dimension", "output", str, text, "FILE")


def _diagnosis(flags: _Flags) -> None:
    flags.parser.add_argument("file", metavar="FILE", help="an .npz of `mean` and `log_variance`")
    flags.derive("search", OPTIONS, ["threshold", "max_samples"])
    text = "from `fondue dimension --estimator=mle` (default: that of the means)"
    flags.add("search", "data_dimension", float, text)
    flags.derive("estimator", options_of(GROUPS["estimator"]))


def _sweep(flags: _Flags) -> None:
    text = ".toml or .json: command, settings, grid, runs"
    flags.parser.add_argument("spec", metavar="SPEC", help=text)
    for name, kind, text, metavar in (
        ("run_dir", str, "by default one under runs/, named from the spec's file", "DIR"),
        ("workers", int, "start this many Dask workers, one to a GPU (default: no Dask)", "N"),
        ("scheduler", str, "the address or scheduler file of a Dask cluster", "ADDRESS"),
        ("shard", str, "do every n-th run from the i-th, counting from 0", "i/n"),
    ):
        flags.add("sweep", name, kind, text, metavar)


def _folder(flags: _Flags) -> None:
    text = "of a search, a training or a sweep"
    flags.parser.add_argument("folder", metavar="RUN_DIR", help=text)
