"""The entry point: run a command, print its result or its error, and choose the exit code."""

import contextlib
import io
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from fondue_tf import backend
from fondue_tf.cli import arguments, printing
from fondue_tf.cli.commands import COMMANDS
from fondue_tf.cli.terminal import TerminalProgress, console, plain
from fondue_tf.errors import FondueError, FondueWarning, ResourceError, collect_warnings

_NOT_OK = 3
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run `fondue`, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has ± and ×.
    try:
        return _run(words)
    except KeyboardInterrupt:
        message, code = "Interrupted. The same command keeps what was finished.", _INTERRUPTED
    except FondueError as error:
        message, code = str(error), error.exit_code
    except OSError as error:
        message, code = f"{error}. Check the path, its permissions and the disk.", 4
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
        message = "Out of memory. Lower --batch_size or --max_samples, or use smaller images."
        code = ResourceError.exit_code
    if "--json" in words:
        _print_json({"error": message})
    console(stderr=True).print(f"Error: {plain(message)}")
    return code


def _run(words: list[str]) -> int:
    args = arguments.parse(words)
    with (
        contextlib.closing(TerminalProgress()) as progress,
        _showing_warnings(progress),
        collect_warnings() as raised,
    ):
        result = COMMANDS[args.command](args, progress)
    values = result.to_dict()
    values["warnings"] = list(dict.fromkeys([*values["warnings"], *raised]))
    if args.json:
        _print_json(values)
    else:
        printing.show(result, console())
    return 0 if values.get("status", "ok") == "ok" else _NOT_OK


@contextlib.contextmanager
def _showing_warnings(progress: TerminalProgress) -> Iterator[None]:
    """Show warnings as sentences, without the line of code that issued them."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", FondueWarning)
        warnings.showwarning = lambda message, *_, **__: progress.note(f"Warning: {message}")
        yield


def _print_json(values: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(values, indent=2, allow_nan=False) + "\n")
