"""What programs and scripts may rely on. `public_api.txt` only ever gains lines.

`python -m tests.test_public_api` adds the lines of whatever has become public.
"""

import argparse
import dataclasses
import inspect
from pathlib import Path

import fondue_tf
from fondue_tf import records
from fondue_tf.cli.arguments import build_parser

PINNED = Path(__file__).with_name("public_api.txt")


def signature(name, function):
    """A line for each argument, so that a new optional one changes no line."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name}({', '.join(required)})"
    for place, each in enumerate(parameters):
        if each.default is not each.empty:
            where = "*" if each.kind == each.KEYWORD_ONLY else place
            yield f"{name} {where} {each.name}={each.default!r}"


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


# These defaults are None now, with the same effect, so that a call can be seen to leave them out.
NOW_NONE = {
    "find_latent_dim * estimator='mle'",
    "find_latent_dim * model='auto'",
    "find_latent_dim * seed=0",
    "find_latent_dim * threshold=0.2",
    "train * seed=0",
}


def test_nothing_public_has_changed_or_gone():
    expected = {f"{line.partition('=')[0]}=None" if line in NOW_NONE else line for line in pinned()}
    assert not sorted(expected - current())


def test_everything_public_is_pinned():
    assert not sorted(current() - pinned())


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(pinned() | current())) + "\n", "utf-8")
