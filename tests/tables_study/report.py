"""Checks the reader's properties and its guesses on a folder of real tables. It trains nothing."""

import argparse
import json
import tempfile
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from fondue_tf.errors import FondueError
from tests.tables_study.guesses import Verdict, judge
from tests.tables_study.properties import PROPERTIES, Subject, failure_of

_LABELS = Path(__file__).parents[2] / "data" / "real_tables.jsonl"
_CHECKS = ["properties", "guesses"]
_NO_TRACEBACK = "Nothing ends in a traceback."
_FAULTS: dict[str, Callable[[Verdict], object]] = {
    "A harmful decision": lambda verdict: verdict.harms,
    "An important miss": lambda verdict: verdict.misses,
    "A wrong refusal": lambda verdict: verdict.refused_wrongly,
    "A refusal whose flag doesn't work": lambda verdict: verdict.dead_end,
    "Other groups or time with 5% of the cells empty": lambda verdict: verdict.moved_by_gaps,
    "A measured column is lost when it is renamed": lambda verdict: verdict.lost_by_name,
}


def check(paths: Sequence[Path]) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Return the message for each table that is refused, and the failures of each property."""
    refused = {}
    failures: dict[str, dict[str, str]] = {str(each.__doc__): {} for each in PROPERTIES}
    failures[_NO_TRACEBACK] = {}
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            try:
                subject = Subject(path, Path(folder))
                for each in PROPERTIES:
                    if why := failure_of(each, subject):
                        failures[str(each.__doc__)][path.stem] = why
            except FondueError as error:
                refused[path.stem] = str(error)
            except Exception:
                failures[_NO_TRACEBACK][path.stem] = traceback.format_exc(limit=-2)
    return refused, failures


def report_properties(paths: Sequence[Path]) -> bool:
    """Print on how many tables each property holds, and return whether all always do."""
    refused, failures = check(paths)
    loaded = len(paths) - len(refused)
    print(f"{loaded} of {len(paths)} tables load with no flags.\n")
    print("| Property | Holds on |\n| --- | --- |")
    for name, failed in failures.items():
        print(f"| {name} | {loaded - len(failed)} of {loaded} |")
    _print_cases({"Refused": refused, **failures})
    return not any(failures.values())


def report_guesses(paths: Sequence[Path], labels_path: Path) -> None:
    """Print how many tables of each part have each fault, and then the faults."""
    by_name = {path.stem: path for path in paths}
    parts: dict[str, dict[str, Verdict]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for label in map(json.loads, labels_path.read_text("utf-8").splitlines()):
            if path := by_name.get(label["table"]):
                parts.setdefault(label["part"], {})[path.stem] = judge(path, label, Path(folder))
    for part, verdicts in parts.items():
        faults = {
            name: {table: str(fault(each)) for table, each in verdicts.items() if fault(each)}
            for name, fault in _FAULTS.items()
        }
        seconds = sum(each.seconds for each in verdicts.values()) / len(verdicts)
        print(f"\nThe {len(verdicts)} {part} tables took {seconds:.2f} processor seconds each.\n")
        print("| Fault | Tables | Share |\n| --- | --- | --- |")
        for name, cases in faults.items():
            print(f"| {name} | {len(cases)} | {len(cases) / len(verdicts):.1%} |")
        rules = {table: "; ".join(each.rules) for table, each in verdicts.items() if each.rules}
        _print_cases({**faults, "Derived columns, to be read beside the manuals": rules})


def _print_cases(sections: dict[str, dict[str, str]]) -> None:
    for title, cases in sections.items():
        if cases:
            print(f"\n{title}")
        for table, why in cases.items():
            print(f"- {table}: {why}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True, help="a folder of .csv files")
    parser.add_argument("--labels", type=Path, default=_LABELS, help="what their columns are")
    parser.add_argument("--checks", nargs="+", choices=_CHECKS, default=_CHECKS)
    args = parser.parse_args()
    paths = sorted(args.tables.glob("*.csv"))
    if not paths:
        parser.error(f"{args.tables} has no .csv file. Name a folder with TABLES=.")
    with warnings.catch_warnings(action="ignore"):
        holds = "properties" not in args.checks or report_properties(paths)
        if "guesses" in args.checks:
            report_guesses(paths, args.labels)
    return int(not holds)


if __name__ == "__main__":
    raise SystemExit(main())
