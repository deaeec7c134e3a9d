"""The entry point: run a command, print its result or its error, and choose the exit code."""

import atexit
import contextlib
import gc
import io
import json
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from fondue_tf import backend
from fondue_tf.cli import arguments
from fondue_tf.errors import (
    ConfigError,
    FondueError,
    FondueWarning,
    ResourceError,
    collect_warnings,
)
from fondue_tf.prose.sentences import plain
from fondue_tf.records.progress import Progress

_NOT_OK = 3
_STOPPED = "Interrupted. The same command goes on from here."


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which a scheduler sends before it kills a job."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run `fondue`, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has ± and ×.
    atexit.register(gc.freeze)  # Or Python spends a second on freeing TensorFlow's objects.
    try:
        return _run(words)
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        message, code = _STOPPED, 128 + number
    except FondueError as error:
        message = arguments.as_flags(str(error)) if isinstance(error, ConfigError) else str(error)
        code = error.exit_code
    except OSError as error:
        message, code = f"{error}. Check the path, its permissions and the disk.", 4
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
        message, code = backend.OUT_OF_MEMORY, ResourceError.exit_code
    if "--json" in words:
        _print_json({"error": message})
    from fondue_tf.cli.terminal import console

    console(stderr=True).print(f"Error: {plain(message)}")
    return code


def _run(words: list[str]) -> int:
    args = arguments.parse(words)
    # Only now, so that `--help` waits for none of it.
    from fondue_tf.cli import printing
    from fondue_tf.cli.commands import COMMANDS
    from fondue_tf.cli.terminal import TerminalProgress, console

    with (
        _catching_sigterm(),
        contextlib.closing(TerminalProgress()) as progress,
        _showing_warnings(progress),
        collect_warnings() as raised,
    ):
        backend.configure_process(getattr(args, "device", "auto"))
        result = COMMANDS[args.command](args, progress)
    values = result.to_dict()
    values["warnings"] = list(dict.fromkeys([*values["warnings"], *raised]))
    if args.json:
        _print_json(values)
    else:
        printing.show(result, console())
    return 0 if values.get("status", "ok") == "ok" else _NOT_OK


@contextlib.contextmanager
def _catching_sigterm() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Terminated

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield


@contextlib.contextmanager
def _showing_warnings(progress: Progress) -> Iterator[None]:
    """Show warnings as sentences, without the line of code that issued them."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", FondueWarning)
        warnings.showwarning = lambda message, *_, **__: progress.note(f"Warning: {message}")
        yield


def _print_json(values: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(values, indent=2, allow_nan=False) + "\n")
