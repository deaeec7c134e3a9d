"""What programs and scripts may rely on: the names, flags and JSON keys that the manual shows.

`python -m tests.test_public_api` adds to `public_api.txt` whatever the manual has begun to show. A
line goes only with its upgrade step in `CHANGELOG.md`.
"""

import argparse
import dataclasses
import inspect
import re
from pathlib import Path

import fondue_tf
from fondue_tf import records
from fondue_tf.cli.arguments import build_parser

PINNED = Path(__file__).with_name("public_api.txt")
PAGES = [Path(__file__).parents[1] / "README.md", *Path(__file__).parents[1].glob("docs/*.md")]
MANUAL = "".join(page.read_text("utf-8") for page in PAGES if page.stem != "architecture")
SHOWN = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))))


def signature(name, function):
    """A line for each argument, so that a new optional one changes no line."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name}({', '.join(required)})"
    yield from (f"{name} {p.name}" for p in parameters if p.default is not p.empty)


def names(prefix, module):
    own = [
        n for n, v in vars(module).items() if inspect.isclass(v) and v.__module__ == module.__name__
    ]
    for name in getattr(module, "__all__", own):
        value, path = inspect.unwrap(getattr(module, name)), f"{prefix}{name}"
        if inspect.ismodule(value):
            yield from names(f"{path}.", value)
        elif inspect.isfunction(value):
            yield from signature(path, value)
        else:
            yield path
            for key, member in vars(value).items():
                if inspect.isfunction(member) and (key == "__init__" or key[0] != "_"):
                    yield from signature(f"{path}.{key}", member)


def flags():
    [commands] = [a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    for name, parser in commands.choices.items():
        yield " ".join(
            ["fondue", name, *(a.metavar for a in parser._actions if not a.option_strings)]
        )
        yield from (
            f"fondue {name} {a.option_strings[-1]}" for a in parser._actions if a.option_strings
        )


def keys():
    for name, kind in {**vars(records.results), **vars(records.searches)}.items():
        if dataclasses.is_dataclass(kind):
            yield from (f"json {name}.{f.name}" for f in dataclasses.fields(kind) if not f.metadata)


def current():
    return {*names("", fondue_tf), *flags(), *keys()}


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


def shown():
    def words(line):
        line = re.sub(r"^json \w+|__init__|\(.*|\b[A-Z_]{4,}\b", "", line)
        return re.findall(r"[A-Za-z]\w*", line)

    return {line for line in current() if SHOWN.issuperset(words(line))}


def test_nothing_that_the_manual_showed_has_changed_or_gone():
    assert not sorted(pinned() - current())


def test_everything_that_the_manual_shows_is_pinned():
    assert not sorted(shown() - pinned())


def test_every_flag_is_in_the_manual():
    every = {line.split()[-1] for line in flags() if " --" in line}
    assert not sorted(every - set(re.findall(r"--\w+", MANUAL)))


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(pinned() | shown())) + "\n", "utf-8")
