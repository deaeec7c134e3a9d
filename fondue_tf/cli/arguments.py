"""The flags. One left out stays None, so that a preset or a run folder can supply it."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from fondue_tf import __version__
from fondue_tf.backend import DEVICES
from fondue_tf.datasets.papers import RECIPES
from fondue_tf.errors import ConfigError
from fondue_tf.records.presets import DEFAULTS, PRESETS

_SOURCES = (
    "an array (.npy, .npz), a table (.csv, .tsv, .txt, .xlsx, .parquet), a folder of images, "
    f"digits, sprites, {', '.join(RECIPES)}, or tfds:NAME"
)
_THRESHOLD = "the largest gap, as a fraction of the data's dimension"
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
    """Adds a titled group of flags to a command, showing each one's default."""

    def __init__(self, parser: argparse.ArgumentParser, command: str, title: str) -> None:
        self.group, self._defaults = parser.add_argument_group(title), DEFAULTS.get(command, {})

    def add(self, name: str, kind: Callable[[str], Any], text: str, metavar: str = "") -> None:
        if name in self._defaults:
            text += f" (default: {self._defaults[name]})"
        metavar = metavar or ("N" if kind is int else "NAME" if kind is str else "X")
        self.group.add_argument(f"--{name}", type=kind, metavar=metavar, help=text)

    def switch(self, name: str, text: str) -> None:
        self.group.add_argument(f"--{name}", action="store_true", default=None, help=text)


def rank(text: str) -> int | float:
    """`5` is a count; `0.1`, `10%` and `1.0` are fractions of the latent size."""
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return int(text) if text.strip().isdecimal() else float(text)


def sizes(text: str) -> list[int]:
    """Whole numbers between commas or spaces."""
    return [int(size) for size in text.replace(",", " ").split()]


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
        command = commands.add_parser(name, help=summary, description=description)
        for add_group in groups:
            add_group(command, name)
    return parser


def _commands() -> dict[
    str, tuple[str, tuple[Callable[[argparse.ArgumentParser, str], None], ...]]
]:
    """Each command's summary, and its groups of flags."""
    reading = (_source, _data, _images, _tables)
    using = (_trained, _general, _output, *reading)
    return {
        "search": (
            "find the latent size",
            (_general, _run, _search, _model, _training, _estimator, *reading),
        ),
        "train": ("train a VAE and save it", (_general, _run, _model, _training, *reading)),
        "evaluate": (
            "measure a model's loss, log-likelihood and latents",
            (_trained, _general, _evaluation, *reading),
        ),
        "encode": ("write each row's latents", using),
        "score": ("write each row's reconstruction term and KL, to find odd ones", using),
        "reconstruct": ("write each row as the model redraws it", using),
        "sample": ("write new rows, drawn from a model", (_trained, _general, _output)),
        "dimension": ("estimate the intrinsic dimension of data", (_general, _estimator, *reading)),
        "diagnose": (
            "find the latent size from the posteriors of a VAE trained anywhere",
            (_diagnosis, _general, _estimator),
        ),
        "sweep": ("train or search with each of many settings", (_sweep, _general)),
        "report": ("write a run's or a sweep's page again", (_folder, _general)),
        "prepare": ("fetch and decode a dataset, once, into the cache", (_general, *reading)),
    }


def _source(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("source", metavar="SOURCE", help=_SOURCES)


def _trained(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="RUN_DIR", help="a run folder, or a .keras file")


def _general(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "general")
    flags.switch("json", "print one JSON object")
    if command != "report":
        flags.group.add_argument(
            "--device", choices=DEVICES, default="auto", help="where to compute"
        )
    if command not in ("report", "sweep"):
        flags.add("seed", int, "fixes everything random")
    if command in ("dimension", "search", "train"):
        flags.add("preset", str, f"a paper's settings, which flags override: {', '.join(PRESETS)}")


def _run(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "run folder")
    flags.add("run_dir", str, "by default one under runs/, named from the data and flags", "DIR")


def _output(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "output")
    kinds = ".npy, .csv or .parquet"
    if command in ("reconstruct", "sample"):
        kinds += ", or .png for a grid of images"
    flags.add("output", str, f"{kinds} (default: a file in the run folder)", "FILE")
    if command == "encode":
        flags.switch("sampled", "a sample from each posterior, in place of its mean")
    if command == "sample":
        flags.add("count", int, "how many")


def _evaluation(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "evaluation")
    flags.add("repeats", int, "Monte Carlo repeats of the loss")
    flags.add("importance_samples", int, "samples a row for the log-likelihood; 0 skips it")
    flags.add("proposal", str, "posterior, or prior, which is loose but serves rp")
    flags.add("max_samples", int, "the most rows to use, drawn at random (default: all)")
    flags.switch("layers", "add the intrinsic dimension of each layer")
    flags.switch("downstream", "add the macro-F1 of a logistic regression on the data's labels")
    flags.add("label", str, "do that on this column of a table, or this position among the labels")


def _data(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "data")
    flags.add("split", str, "train or test, to use only that part of the source")
    flags.add("key", str, "the array of an .npz (default: x, x_train or its only one)")
    flags.add("data_dir", str, "the cache (default: $TFDS_DATA_DIR or data/prepared)", "DIR")
    flags.add("manual_dir", str, "raw files of a TFDS dataset that you have already", "DIR")


def _images(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "images")
    flags.add("image_size", str, "scale to fit N×N or H,W, padding with black", "N")
    flags.add("channels", int, "1 for grey or 3 for colour")
    flags.add("shape", str, "each row is a flat image of this shape", "H,W[,C]")


def _tables(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "tables")
    flags.add("columns", str, "the columns to use; none of these is set aside", "A,B")
    flags.add("exclude", str, "columns to leave out, such as a label", "A,B")
    flags.add("id_column", str, "the column that names the rows")
    flags.add("missing", str, "impute, drop or error (default: impute; error for an array)")
    flags.add("na_values", str, "more values that mark a gap, as in --na_values=-9999", "A,B")
    flags.add("scale", str, "standard or none")
    flags.add("separator", str, "a character, tab or space, if it is misjudged", "CHAR")
    flags.add("decimal", str, "the decimal mark, where the numbers don't show it", "CHAR")
    flags.add("encoding", str, "unless it is UTF-8, UTF-16 or Windows-1252")
    flags.add("header_row", int, "the row of the names, or 0 for none, if it is misjudged")
    flags.add("sheet", str, "the sheet of a workbook")


def _estimator(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "dimension estimator")
    flags.add("estimator", str, "mle or twonn")
    flags.add("k", int, "neighbours, for mle")
    flags.add("average", str, "inverse or arithmetic, for mle")
    flags.add("correction", int, "mle divides by k less this")
    flags.add("anchor_fraction", float, "the part of the rows that are queries, for mle")
    flags.add("repeats", int, "draws of the anchors, for mle")
    flags.add("max_samples", int, "the most rows to use, drawn at random")


def _model(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "model")
    if command == "train":
        flags.add("latent_dim", int, "the latent size")
    flags.add("architecture", str, "mlp, fc, conv, conv_2x2, rp_conv or auto")
    flags.add("hidden_units", int, "the width of its dense layers")
    flags.add("covariance", str, "diagonal, full, rp, rp_diagonal, or none for an autoencoder")
    flags.add(
        "rank", rank, "of rp or rp_diagonal: a count, or a fraction such as 0.1 (the default)"
    )
    flags.add("likelihood", str, "bernoulli, gaussian or auto")
    flags.add("noise_scale", float, "gaussian's deviation (default: 0.5, more past 64 columns)")
    flags.add("beta", float, "the weight of the KL")


def _training(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "training")
    until = " (default: until the answer settles)" if command == "search" else ""
    flags.add("steps", int, f"batches for each model{until}")
    flags.add("epochs", int, "passes over the data, in place of --steps")
    flags.add("batch_size", int, "rows in a batch")
    flags.add("learning_rate", float, "Adam's step size")
    flags.add("adam_epsilon", float, "Adam's epsilon")
    flags.add("weight_decay", float, "this times each weight is added to its gradient")


def _search(parser: argparse.ArgumentParser, command: str) -> None:
    flags = _Flags(parser, command, "search")
    flags.add("method", str, "single, fondue (Algorithm 1), variable_types (Algorithm 3) or grid")
    flags.add("threshold", float, _THRESHOLD)
    flags.add("max_dim", int, "the largest size to examine (default: 4 × the input's, up to 1024)")
    flags.add("max_steps", int, "the most steps for a model while the answer settles")
    flags.add("sizes", sizes, "those that grid trains (default: powers of two)", "A,B")
    flags.switch("keep_mixed", "variable_types counts the mixed latents with the active")
    flags.add("estimate_on", str, "estimate dimensions on this, not the training rows", "SOURCE")
    flags.add("seeds", int, "search with this many seeds, and give the median")
    flags.switch("train", "go on to train the chosen size, and save the model")


def _diagnosis(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="FILE", help="an .npz of `mean` and `log_variance`")
    flags = _Flags(parser, "search", "search")
    flags.add("threshold", float, _THRESHOLD)
    flags.add("data_dimension", float, "from `fondue dimension` (default: that of the means)")


def _sweep(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "spec", metavar="SPEC", help=".toml or .json: command, settings, grid, runs"
    )
    flags = _Flags(parser, command, "sweep")
    flags.add("run_dir", str, "by default one under runs/, named from the spec's file", "DIR")
    flags.add("workers", int, "start this many Dask workers, one to a GPU (default: no Dask)")
    flags.add("scheduler", str, "the address or scheduler file of a Dask cluster", "ADDRESS")
    flags.add("shard", str, "do every n-th run from the i-th, counting from 0", "i/n")


def _folder(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("folder", metavar="RUN_DIR", help="of a search, a training or a sweep")
