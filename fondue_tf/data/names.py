"""Finding a column by its name. This is the one place where names are matched."""

import collections
import csv
import functools
import io
from collections.abc import Iterable

from fondue_tf.data.strings import normalize
from fondue_tf.errors import DataError, listing

_MOST_LISTED = 30


class Names:
    """Looks up column names: by exact match, or else ignoring case, spaces and underscores.

    >>> Names(["Zip Code", "age"]).get("zip_code")
    'Zip Code'
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def get(self, name: str) -> str | None:
        """Return the table's own spelling of a name, or None unless just one column has it."""
        matches = self._matches(name)
        return matches[0] if len(matches) == 1 else None

    def find(self, name: str, wanted_by: str) -> str:
        """Return the table's own spelling of a name, or raise unless just one column has it.

        `wanted_by` completes the error message, as in "--label names".
        """
        matches = self._matches(name)
        if len(matches) == 1:
            return matches[0]
        how_many = "no one" if matches else "no"
        known = listing(list(map(repr, self._names)), _MOST_LISTED)
        has = f"It has: {known}" if known else "It has no names"
        raise DataError(f"The table has {how_many} column {name!r}, which {wanted_by}. {has}.")

    def beginning(self, start: str) -> list[str]:
        """Return the names that begin with some text."""
        key = normalize(start, as_name=True)
        return [name for name in self._names if normalize(name, as_name=True).startswith(key)]

    def _matches(self, name: str) -> list[str]:
        if name in self._names:
            return [name]
        return self._by_key.get(normalize(name, as_name=True), [])

    @functools.cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key = collections.defaultdict(list)
        for name in self._names:
            by_key[normalize(name, as_name=True)].append(name)
        return by_key


def flag(option: str, *items: str) -> str:
    """Return a flag that lists some names, quoted as its option reads them.

    >>> print(flag("include", "age", "mass, dry"))
    --include=age,"mass, dry"
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(items)
    return f"--{option}={text.getvalue()}"
