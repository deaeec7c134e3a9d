"""Finds the rules of a table, and keeps those that would otherwise cost latents."""

import functools
import graphlib
from collections.abc import Collection, Sequence

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.sampling import some, standardise
from fondue_tf.detection.counts import looks_like_counts
from fondue_tf.detection.derived.formulas import Found, find_formulas
from fondue_tf.detection.derived.logarithms import find_logarithms
from fondue_tf.detection.derived.lookups import find_lookups
from fondue_tf.detection.derived.relations import FEWEST_ROWS, NEARLY_FIXED
from fondue_tf.detection.derived.wholes import as_shares, find_one_hots
from fondue_tf.preprocessing.derived import Derived
from fondue_tf.preprocessing.derived.base import ColumnsByName, Rule
from fondue_tf.preprocessing.derived.formulas import Formula
from fondue_tf.preprocessing.derived.wholes import Shares

_MOST_ROWS = 3_000
_MOST_CELLS = 600_000
# In a wider table only this many columns are searched, half from each end, where totals usually
# are.
_MOST_COLUMNS = 1_200
_FEWEST_LEFT = 3  # The fewest columns that must remain once derived ones are removed.
# The largest share of columns that may be derived. A table with more is simply noise-free data with
# a few factors.
_MOST_DERIVED = 0.7
# The largest share of columns that may have a formula with odd weights, which nobody would write.
_MOST_ODD = 0.25
# The most formulas that miss by more than rounding. More suggest smooth data, such as a spectrum,
# where neighbouring columns predict each other.
_MOST_INEXACT = 16
# A rule is kept only if at least this share of some source's variance is noise. With less, the
# derived column repeats too little noise to cost a latent.
_LEAST_NOISE = 1e-3
# A table counts as noise-free if its median column has a smaller share of noise than this.
_CLEAN = 2e-3
# A formula is kept only if the noise that it inherits from its sources has at least this many times
# the variance of its own error.
_CLOSER = 25
_CLOSER_IF_EXACT = 1  # The same ratio, for a formula whose only error is rounding.
_NEIGHBOURS = 16


def find_derived(data: Dataset) -> Derived:
    """Find the rules in a sample of the rows. A column that the user included stays as it is.

    >>> from fondue_tf import load_data
    >>> items = np.random.default_rng(0).normal(size=(100, 4))
    >>> data = load_data(np.column_stack([items[:, :3].sum(axis=1), items]))
    >>> derived = find_derived(data)
    >>> derived.summary()
    [{'name': 'x0', 'rule': 'the sum of x1, x2, x3', 'from': ['x1', 'x2', 'x3']}]
    >>> np.allclose(derived.restore(derived.reduce(data)).inputs, data.inputs)
    True
    """
    part = data.with_values()  # A rule must hold in the held-out rows too.
    is_table = isinstance(data.inputs, np.ndarray) and not (data.is_image or data.is_counts)
    if not is_table or len(part.rows) < FEWEST_ROWS or looks_like_counts(data.inputs):
        return Derived()
    places = np.arange(data.inputs.shape[1])
    names = data.columns or tuple(f"x{place}" for place in places)
    places = places[np.minimum(places, places[::-1]) < _MOST_COLUMNS // 2]
    rows = part.rows[some(len(part.rows), min(_MOST_ROWS, _MOST_CELLS // len(places)))]
    sample = np.array(data.inputs[np.ix_(rows, places)].T, float, order="C")
    if data.censored is not None:  # A limit such as "<0.5" isn't an exact value.
        sample[data.censored[np.ix_(rows, places)].T != 0] = np.nan
    columns = {
        names[place]: TableColumn(values, data.categories.get(names[place], ()))
        for place, values in zip(places, sample, strict=True)
    }
    sources = data.source_names
    included = {name for name, own in zip(names, sources, strict=True) if own in data.included}
    with np.errstate(all="ignore"):  # Squares may overflow, and then no rule is found.
        return Derived.of(names, _find_rules(columns, included))


def _find_rules(columns: ColumnsByName, include: Collection[str]) -> list[Rule]:
    """Return the rules in the order in which they reduce a table."""
    columns, wholes = dict(columns), list[Rule]()
    for one_hot in list(find_one_hots(columns, include)):
        if len(columns) - len(one_hot.sources) + 1 >= _FEWEST_LEFT:
            one_hot.reduce(columns)
            wholes.append(one_hot)
    logarithms = {rule.name: rule for rule in find_logarithms(columns)}
    found, shares = _formulas({n: c for n, c in columns.items() if n not in logarithms})
    # Powers and coarse formulas are added last. A power can be inverted, so either column could be
    # the derived one, and a coarse formula may really be a lookup of bands.
    powers = [each.rule for each in found if _is_power(each.rule)]
    coarse = [each.rule for each in found if each.unexplained > NEARLY_FIXED]
    rules: dict[str, Rule] = {f.rule.name: f.rule for f in found if f.rule not in powers + coarse}
    rules |= logarithms
    parts = {name for each in shares for name in (each.name, *each.sources)}
    for rule in (*powers, *find_lookups(columns), *coarse):
        is_free = not (rule.name in rules or rule.name in parts)
        if is_free and not any(rule.name in _ancestors(name, rules) for name in rule.sources):
            rules[rule.name] = rule
    if len(columns) - len(rules) < max(_FEWEST_LEFT, (1 - _MOST_DERIVED) * len(columns)):
        rules = {}
    rules = {name: rule for name, rule in rules.items() if name not in include}
    shares = [each for each in shares if not {each.name, *each.sources} & set(include)]
    while idle := _idle(columns, rules, {each.rule: each for each in found}):
        rules = {name: rule for name, rule in rules.items() if name not in idle}
    return [*wholes, *reversed(_in_order(rules)), *shares]


def _formulas(columns: ColumnsByName) -> tuple[list[Found], list[Shares]]:
    """Return the formulas among some columns, and the sets of columns that are shares of a whole.

    Products are sought before sums, since a ratio may use a total that a sum would set aside.
    """
    found, shares, left = list[Found](), list[Shares](), dict(columns)
    for is_product in (True, False):
        numbers = [name for name, column in left.items() if not column.levels]
        whole = None if is_product else as_shares(left, numbers)
        if whole and len(numbers) > _FEWEST_LEFT:
            return found, [whole]
        new, taken = list[Found](), set[str]()
        for each in find_formulas(left, is_product):
            rule, names = each.rule, {each.rule.name, *each.rule.sources}
            is_whole = not (is_product or names & taken) and max(rule.weights) < 0
            if is_whole and (whole := as_shares(left, [name for name in numbers if name in names])):
                shares.append(whole)
                taken |= names
            elif rule.name not in taken and (each.is_plain or not is_product or len(names) <= 4):
                new.append(each)
            odd, inexact = (sum(not f.is_plain for f in new), sum(not f.is_exact for f in new))
            if odd > _MOST_ODD * len(numbers) or inexact > _MOST_INEXACT:
                new = [each for each in new if each.is_plain]
                break
        found += new
        gone = {each.rule.name for each in new if not _is_power(each.rule)}
        left = {name: column for name, column in left.items() if name not in gone}
    return found, shares


def _is_power(rule: Formula) -> bool:
    return rule.is_product and len(rule.sources) == 1


def _ancestors(name: str, rules: dict[str, Rule]) -> set[str]:
    sources = rules[name].sources if name in rules else ()
    return {name}.union(*(_ancestors(source, rules) for source in sources))


def _in_order(rules: dict[str, Rule]) -> Sequence[Rule]:
    """Put each rule after those that rebuild its sources."""
    graph = {name: rule.sources for name, rule in rules.items()}
    return [
        rules[name] for name in graphlib.TopologicalSorter(graph).static_order() if name in rules
    ]


def _idle(columns: ColumnsByName, rules: dict[str, Rule], found: dict[Rule, Found]) -> set[str]:
    """Return the derived columns that needn't be set aside, since their sources have no noise.

    A derived column costs latents because it repeats the noise of its sources.
    """
    if not rules:
        return set()
    names = [name for name, column in columns.items() if name not in rules and not column.levels]
    values = np.array([columns[name].numbers for name in names]).T
    scores = standardise(values) if names else values

    @functools.cache
    def noise(name: str) -> float:
        if rule := rules.get(name):
            betas = found[rule].betas if rule in found else np.ones(1)
            return float(betas**2 @ [*map(noise, rule.sources)])
        return _own_share(values, scores, names.index(name)) if name in names else 1.0

    is_clean = names and np.median([noise(names[n]) for n in some(len(names), 15)]) < _CLEAN
    # In a noise-free table, only rules of a category are kept: its noise counts as 1.
    least = 1.0 if is_clean else _LEAST_NOISE
    idle = {name for name, rule in rules.items() if max(map(noise, rule.sources)) < least}
    for each in filter(None, map(found.get, rules.values())):
        closer = _CLOSER_IF_EXACT if each.is_exact else _CLOSER
        idle |= {each.rule.name} if noise(each.rule.name) < closer * each.unexplained else set()
    return idle


def _own_share(values: np.ndarray, scores: np.ndarray, place: int) -> float:
    """Return the share of a column's variance that the columns most like it leave unexplained."""
    order = np.argsort(-np.abs(scores[:, place] @ scores), kind="stable")
    others = order[order != place][: min(_NEIGHBOURS, len(values) // 5)]
    rows = ~np.isnan(values[:, [place, *others]]).any(axis=1)
    rows = rows if rows.sum() > FEWEST_ROWS + 2 * len(others) else ~np.isnan(values[:, place])
    table = np.column_stack([scores[rows][:, others], np.ones(rows.sum())])
    misses = scores[rows, place] - table @ np.linalg.lstsq(table, scores[rows, place])[0]
    return float(misses @ misses / max(len(misses) - table.shape[1], 1))
