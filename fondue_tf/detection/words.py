"""What a column's name suggests. A name may call for a test or break a tie, but settles nothing."""

import re

# These say outright that a column identifies something.
_IDS = frozenset(["id", "uuid", "guid"])
# Things that often have ids. These words can also name a quantity, as in "years of school".
_UNITS = frozenset([
    "subject", "subj", "participant", "patient", "person", "individual", "respondent", "user",
    "customer", "student", "donor", "animal", "mouse", "speaker", "machine", "device", "unit",
    "engine", "station", "site", "school", "hospital", "center", "centre", "household", "family",
    "litter", "session", "batch", "run", "sample", "case", "cluster", "plot", "firm", "company",
    "country", "state", "county", "district", "city", "village",
])  # fmt: skip
# Words for a numbering, as in "serial no". They are only hints: NO is also a gas.
_NUMBERINGS = frozenset([
    "no", "nr", "num", "number", "code", "cod", "key", "name", "serial", "index", "idx", "row",
    "mrn", "fip", "fips", "isbn",
])  # fmt: skip
_DATES = frozenset(["date", "datetime", "timestamp", "created", "updated"])
_TIMES = _DATES | frozenset([
    "t", "ts", "at", "time", "epoch", "year", "yr", "quarter", "month", "week", "day", "hour",
    "minute", "second", "step", "cycle", "frame", "trend", "period", "wave", "round", "trial",
])  # fmt: skip
_QUANTITIES = frozenset([
    "age", "dose", "count", "total", "n", "weight", "height", "length", "size", "population",
    "price", "income", "score", "years", "months", "days", "per", "depth", "distance",
])  # fmt: skip
_CLASSES = frozenset(["class", "label", "target", "category", "type", "species", "y"])
_SPECTRA = frozenset(["wavelength", "wavenumber", "frequency", "nm", "mz", "ppm"])
_WEIGHTS = re.compile(r"weight|wgt|wght|wts?$|^wt")
_REPLICATES = re.compile(r"rep|brr|jk|jack|boot|bsw|fstr")
_ENDING_OF_ID = re.compile(r".{2,}(id[a-z]?|code?|fips|num|no)")  # as in distid and villnum


def words(name: str) -> list[str]:
    """Split a column's name, such as `machineID` or `serial_no`, into words in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_id_word(name: str) -> bool:
    """Tell whether a name begins or ends with a word such as `id`."""
    parts = words(name)
    return bool(_IDS.intersection(parts[:1] + parts[-1:]))


def says_id(name: str) -> bool:
    """Tell whether a name can hardly be anything but an id's, as `PatientID` or `subject no`."""
    parts = words(name)
    if not parts or _CLASSES & set(parts):
        return False
    joined = "".join(parts)
    is_numbered = any(joined.removesuffix(end) in _UNITS for end in ("id", "no", "nr", "code"))
    return is_id_word(name) or (is_numbered and joined not in _UNITS)


def suggests_id(name: str) -> bool:
    """Tell whether a name could be an id's, as `school`, `distid` or `order no`."""
    parts = words(name)
    if not parts or (_CLASSES | _QUANTITIES) & set(parts):
        return says_id(name) or name.strip() == "#"
    last = parts[-1]
    return says_id(name) or last in _UNITS | _NUMBERINGS or bool(_ENDING_OF_ID.fullmatch(last))


def suggests_date(name: str) -> bool:
    return bool(_DATES & set(words(name)))


def suggests_time(name: str) -> bool:
    return any(word in _TIMES or word.removesuffix("s") in _TIMES for word in words(name))


def suggests_quantity(name: str) -> bool:
    return bool(_QUANTITIES & set(words(name)))


def suggests_class(name: str) -> bool:
    return bool(_CLASSES & set(words(name)))


def suggests_spectrum(name: str) -> bool:
    return bool(_SPECTRA & set(words(name)))


def suggests_weight(name: str) -> bool:
    return any(_WEIGHTS.search(word) for word in words(name))


def suggests_replicate(name: str) -> bool:
    return bool(_REPLICATES.search(name.casefold()))
