"""How an option is declared. Flags, sweep specs and `config.json` derive from the declaration."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

from fondue_tf.errors import check_choice, check_integer, check_real

# From an option's name and a value to the value in its plain form, or else a `ConfigError`.
Check: TypeAlias = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Option:
    """The description of one field of a group of settings.

    Attributes:
        parse: Turns a flag's text into a value. It is `bool` for a flag that takes no text.
        section: The heading of the flag in `--help`, if it differs from that of its group.
    """

    help: str
    check: Check | None
    parse: Callable[[str], Any] | None
    metavar: str | None
    section: str | None
    default: Any


def option(
    default: Any,
    help: str,
    check: Check | None = None,
    *,
    parse: Callable[[str], Any] | None = None,
    metavar: str | None = None,
    section: str | None = None,
) -> Any:
    """Declare a dataclass field as an option. Its annotation gives the type of its flag."""
    declared = Option(help, check, parse, metavar, section, default)
    return dataclasses.field(default=default, metadata={"option": declared})


def options_of(group: Any) -> dict[str, Option]:
    """Return the options that a dataclass declares, by name."""
    hints, found = typing.get_type_hints(group), {}
    for field in dataclasses.fields(group):
        if declared := field.metadata.get("option"):
            types = typing.get_args(hints[field.name]) or (hints[field.name],)
            parse = declared.parse or (types[0] if types[0] in (bool, int, float) else str)
            found[field.name] = dataclasses.replace(declared, parse=parse)
    return found


def integer(low: int = 1, high: int | None = None) -> Check:
    """Accept a whole number from `low` to `high`."""
    return functools.partial(check_integer, low=low, high=high)


def real(**limits: Any) -> Check:
    """Accept a finite, positive number. The limits are those of `check_real`."""
    return functools.partial(check_real, **limits)


def one_of(choices: Collection[str]) -> Check:
    """Accept one of some words."""

    def check(name: str, value: Any) -> str:
        check_choice(name, value, choices)
        return value

    return check
