"""Holding Ctrl-C and SIGTERM back until the model is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred(enabled: bool) -> Iterator[list[int]]:
    """Gather SIGINT and SIGTERM in a list, and on leaving pass the first to its own handler.

    A second signal goes through at once. Only the main thread gets signals.
    """
    caught: list[int] = []
    earlier: dict[int, Any] = {}

    def release() -> None:
        while earlier:
            signal.signal(*earlier.popitem())

    def hold(number: int, frame: Any) -> None:
        caught.append(number)
        release()

    if enabled and threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                earlier[number] = signal.signal(number, hold)
    try:
        yield caught
    finally:
        release()
    if caught:
        signal.raise_signal(caught[0])
