"""Recognising answers in words, such as "Strongly agree", as the steps of an ordered scale."""

import collections
import re
from collections.abc import Mapping, Sequence

from fondue_tf.data.names import flag
from fondue_tf.data.strings import normalize
from fondue_tf.detection.candidate import Candidate
from fondue_tf.errors import DataError, listing

# Answers that count as missing on a scale. "None" isn't listed, since it is often a real step.
_NON_ANSWER = re.compile(
    r"\W*(do(es)? ?n.?t know|do(es)? not know|dk|(ca|could) ?n.?t (choose|say)|refus(ed|al)"
    r"|no (answer|response|opinion)|not (applicable|answered|asked|stated)|does not apply|n/a"
    r"|(prefer|would rather) not to (say|answer)|missing|unknown|skipped)\b.*"
)
_NUMBERING = re.compile(r"^\(?\d+ ?[-–=.:)] ?(?=[^\W\d])| ?\(\d+\)$")  # as in "5 - Agree"
_NO_STEP = 0.0  # the code of an answer that is no step of its scale
_FEWEST_STEPS = 3  # Two answers have no order that matters.

_STRONG = ("strongly {}", "{} strongly", "very {}", "{} a lot", "very much {}", "highly {}")
_UTMOST = ("completely {}", "extremely {}", "totally {}", "very strongly {}", "definitely {}")
_MODERATE = ("moderately {}", "mostly {}", "fairly {}", "quite {}")
_WEAK = ("somewhat {}", "{} somewhat", "tend to {}", "partly {}", "rather {}")
_FAINT = ("slightly {}", "{} slightly", "{} a little", "a little {}", "mildly {}")
_MIDDLE = ("neutral", "neither", "undecided", "unsure", "not sure", "uncertain")
_OPPOSITES = [
    ("disagree", "agree"), ("dissatisfied", "satisfied"), ("unsatisfied", "satisfied"),
    ("unlikely", "likely"), ("unimportant", "important"), ("inaccurate", "accurate"),
    ("oppose", "support"), ("oppose", "favor"), ("oppose", "favour"), ("disapprove", "approve"),
    ("unhappy", "happy"), ("difficult", "easy"), ("false", "true"), ("untrue", "true"),
    ("negative", "positive"), ("uncomfortable", "comfortable"), ("worse", "better"),
]  # fmt: skip
_DEGREES = (
    "important", "likely", "satisfied", "confident", "concerned", "useful", "helpful", "interested",
    "happy", "worried", "familiar", "true",
)  # fmt: skip

Scale = Sequence[Sequence[str]]  # the steps from the lowest up, each with the words for it


def _split(steps: str) -> Scale:
    return [step.split("/") for step in steps.split(", ")]


def _two_sided(low: str, high: str) -> Scale:
    strengths = (_UTMOST, (*_STRONG, "much {}"), ("{}",), _MODERATE, _WEAK, _FAINT)
    middle = [*_MIDDLE, f"neither {low} nor {high}", f"neither {high} nor {low}"]
    middle += [f"neither {high} or {low}", "about the same", "the same"]
    below = [[form.format(low) for form in forms] for forms in strengths]
    above = [[form.format(high) for form in forms] for forms in reversed(strengths)]
    return [*below, middle, *above]


def _one_sided(word: str) -> Scale:
    return _split(
        f"not at all {word}/not {word} at all, not {word}, not very {word}/not too {word}/not so "
        f"{word}, slightly {word}/a little {word}, somewhat {word}, moderately {word}/fairly "
        f"{word}/pretty {word}, {word}, quite {word}, very {word}, extremely {word}"
    )


_SCALES: list[Scale] = [
    _split(
        "never/none of the time, almost never/hardly ever/very rarely, rarely/seldom/a little of "
        "the time, occasionally, sometimes/some of the time, about half the time, fairly often, "
        "often/frequently, usually/most of the time, very often/very frequently, almost always/"
        "nearly always, always/all of the time/all the time"
    ),
    _split("never, yearly/annually, less than monthly, monthly, weekly, daily/every day"),
    _split("not at all, several days, more than half the days, nearly every day"),
    _split(
        "not at all, very little, a little/a little bit/slightly, somewhat/some, moderately/a "
        "moderate amount, quite a bit/quite a lot, a lot/very/very much, a great deal/extremely"
    ),
    _split(
        "terrible, very poor/very bad, poor/bad, below average, fair, average/ok/neutral, above "
        "average, good, very good, excellent, outstanding"
    ),
    _split("none/absent, minimal, mild, moderate, severe, very severe, extreme"),
    _split("very low, low, medium/moderate/middle/average, high, very high"),
    _split("definitely not, probably not, maybe/possibly, probably/probably yes, definitely"),
    *(_two_sided(*pair) for pair in _OPPOSITES),
    *map(_one_sided, _DEGREES),
]
_RANKS = [{word: rank for rank, step in enumerate(each) for word in step} for each in _SCALES]


def is_non_answer(text: str) -> bool:
    """Tell whether an answer such as "Don't know" is no step of a scale."""
    return bool(_NON_ANSWER.fullmatch(_NUMBERING.sub("", normalize(text))))


def as_steps(blank: Candidate, levels: Sequence[str], reason: str, undo: str | None) -> Candidate:
    """Read a column as a scale with these levels, which are numbered from 1."""
    codes: list[float] = []
    for level in levels:
        is_answer = blank.spec.is_included or not is_non_answer(level)
        codes.append(max([_NO_STEP, *codes]) + 1 if is_answer else _NO_STEP)
    return blank.but(
        kind="ordered",
        levels=tuple(levels),
        codes=tuple(codes),
        spellings=(),
        in_words=True,
        found_codes=(_NO_STEP,) if _NO_STEP in codes else (),
        reason=reason,
        undo=undo,
    )


def with_scales(
    columns: list[Candidate], given: Sequence[str], kinds: Mapping[str, str]
) -> list[Candidate]:
    """Order each category whose levels are all on the `given` scale, or on one of the usual ones.

    Columns on the same scale share one numbering, made from the steps that occur in any of them. A
    column that the user's `kinds` make a category is left unordered.
    """
    scales = [{_key(level): rank for rank, level in enumerate(given)}] if given else []
    scales += _RANKS
    fitting = {}
    for each in columns:
        answers = {_key(level) for level in each.levels if not is_non_answer(level)}
        if answers and kinds.get(each.name) != "category":
            # What a file declares outranks the usual scales.
            is_declared = each.spec.codes or each.cells.is_categorical
            tried = scales[: bool(given)] if is_declared and each.name not in kinds else scales
            fitting[each.name] = [n for n, ranks in enumerate(tried) if answers <= ranks.keys()]
    # A column with only "Neutral" and "Agree" fits several scales. It gets the one that most other
    # columns fit.
    uses = collections.Counter(number for numbers in fitting.values() for number in numbers)
    batteries = collections.defaultdict[int, list[Candidate]](list)
    for each in columns:
        if numbers := fitting.get(each.name):
            is_users = bool(given) and numbers[0] == 0
            batteries[0 if is_users else max(numbers, key=uses.__getitem__)].append(each)
    if given and 0 not in batteries:
        raise DataError(
            f"No column has only the answers in --levels: {listing(list(map(repr, given)))}. "
            "Spell them as the table does, and list them all."
        )
    ordered: dict[str, Candidate] = {}
    for number, battery in batteries.items():
        is_users = bool(given) and number == 0
        ordered |= _ordered(battery, scales[number], given if is_users else ())
    return [ordered.get(each.name, each) for each in columns]


def _ordered(
    battery: list[Candidate], ranks: dict[str, int], given: Sequence[str]
) -> dict[str, Candidate]:
    """Return the columns of one scale as steps, or nothing if they have too few to tell."""
    seen = [level for each in battery for level in each.levels]
    by_rank: dict[int, str] = {}
    for level in (*seen, *given):
        if not is_non_answer(level):
            by_rank.setdefault(ranks[_key(level)], level)
    if not given and len(by_rank) < _FEWEST_STEPS:
        return {}
    steps = sorted(by_rank)
    reason = "--levels gives its order." if given else "Its words are the steps of a usual scale."
    ordered = {}
    for each in battery:
        own = {ranks[_key(level)]: level for level in each.levels if not is_non_answer(level)}
        levels = [own.get(rank, by_rank[rank]) for rank in steps]
        non_answers = [level for level in each.levels if is_non_answer(level)]
        undo = None if given else flag("kinds", f"{each.name}:category")
        column = as_steps(each, [*levels, *non_answers], reason, undo)
        # A step that nobody chose in training is read as the nearest one that somebody did.
        words = {**ranks, **{level: ranks[_key(level)] for level in seen if _key(level) in ranks}}
        nearest = {
            word: min(steps, key=lambda step: abs(step - rank)) for word, rank in words.items()
        }
        spellings = [
            (word, steps.index(step)) for word, step in nearest.items() if word not in levels
        ]
        ordered[each.name] = column.but(spellings=tuple(spellings))
    return ordered


def _key(level: str) -> str:
    return _NUMBERING.sub("", normalize(level)).replace("_", " ").removesuffix(".")
