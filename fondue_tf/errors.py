"""The errors and warnings of the package. Each message names a cause and a remedy."""

import contextlib
import difflib
import errno
import math
import numbers
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar


class FondueError(Exception):
    """Base of the errors that the package raises on purpose."""

    exit_code = 2


class DataError(FondueError, ValueError):
    """The data can't be read, or can't answer the question."""


class TooFewPointsError(DataError):
    """The data is constant, or has too few distinct rows for a neighbour search."""


class ConfigError(FondueError, ValueError):
    """A setting is out of range, or contradicts another.

    The message starts with the option's name, or has it in backticks. The command line shows
    either as a flag.
    """


class RunError(FondueError):
    """A run folder or saved model is missing, damaged, in use, or belongs to other settings."""


class ResourceError(FondueError):
    """The disk, the memory or the device failed."""

    exit_code = 4


class FondueWarning(UserWarning):
    """Base of the warnings that the package issues."""


class DataWarning(FondueWarning):
    """Something in the data was set aside, or may distort the answer."""


class RunWarning(FondueWarning):
    """A run continues, but under unexpected conditions, such as another device or version."""


class BoundWarning(FondueWarning):
    """A loss is not a bound on the likelihood, and can't be compared with one that is."""


_DISK_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Get permission to write there"),
}
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


def warn(message: str, category: type[FondueWarning] = DataWarning, cells: str = "") -> None:
    """Issue a warning, and record it in every active `collect_warnings` block.

    `cells` is text that quotes the data, and replaces `{cells}` in the message shown. The recorded
    message leaves it out, since results get saved and shared.
    """
    recorded = message.replace("{cells}", "")
    for messages in _collectors.get():
        if recorded not in messages:
            messages.append(recorded)
    warnings.warn(message.replace("{cells}", cells), category, stacklevel=3)


def raised_so_far() -> list[str]:
    """The messages that the outermost `collect_warnings` has gathered."""
    return list(next(iter(_collectors.get()), ()))


@contextlib.contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather the messages passed to `warn`, whatever the caller's warning filters do with them."""
    messages: list[str] = []
    token = _collectors.set((*_collectors.get(), messages))
    try:
        yield messages
    finally:
        _collectors.reset(token)


@contextlib.contextmanager
def writing(path: object, elsewhere: str) -> Iterator[None]:
    """Turn a failure of the disk into a message. `elsewhere` says how to choose another place."""
    try:
        yield
    except OSError as error:
        remedy = _DISK_REMEDIES.get(error.errno or 0, "Check the path and the disk")
        raise ResourceError(
            f"Can't write {path}: {error.strerror or error}. {remedy}, or give {elsewhere}, "
            "and run the command again; finished work is kept."
        ) from error


def listing(items: Sequence[str], most: int = 10, separator: str = ", ") -> str:
    """Join the first `most` items for a message, and say how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`, suggesting the nearest."""
    if isinstance(value, str) and value in choices:
        return
    nearest = difflib.get_close_matches(str(value).lower(), list(choices), n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ConfigError(f"{name} must be one of {', '.join(choices)}; got {value!r}.{hint}")


def check_integer(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int, refusing anything but a whole number from `low` to `high`."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= low and (high is None or number <= high):
            return number
    bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise ConfigError(f"{name} must be a whole number {bounds}; got {value!r}.")


def check_real(name: str, value: object, *, zero: bool = False, high: float = math.inf) -> float:
    """Return `value` as a float, refusing anything but a finite, positive number up to `high`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and number <= high and (number > 0 or (zero and number == 0)):
            return number
    bounds = "of at least 0" if zero else "above 0"
    if high < math.inf:
        bounds += f" and at most {high:g}"
    raise ConfigError(f"{name} must be a finite number {bounds}; got {value!r}.")
