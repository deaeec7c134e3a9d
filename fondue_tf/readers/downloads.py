"""Checks in seconds whether raw files can be fetched, since TFDS would retry for minutes."""

import errno
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import requests

from fondue_tf.errors import DataError
from fondue_tf.readers.papers import SYMSOL_URL

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)
_TIMEOUT = 5  # seconds
_MOST_FILES = 8
_LONGEST_NOTICE = 2**18  # A reply of more bytes than this isn't an error page.
_RETRIED_BY_TFDS = (500, 502, 503, 504)


class RawFile(NamedTuple):
    """A file that a builder registers."""

    url: str
    name: str
    size: int


def missing(files: Sequence[RawFile], manual: Path, store: Path) -> list[RawFile]:
    """The files that are neither in the manual folder nor downloaded. TFDS checks their hashes."""
    downloaded = {
        path.stat().st_size for path in (*store.glob("*"), *store.glob("*/*")) if path.is_file()
    }
    return [f for f in files if not (manual / f.name).exists() and f.size not in downloaded]


def check_reachable(name: str, files: Sequence[RawFile], manual: Path, needs_all: bool) -> None:
    """Raise if a dataset's raw files can't be fetched.

    Without `needs_all`, raise only if every file fails, since a builder may list some it won't use.
    """
    with ThreadPoolExecutor(_MOST_FILES) as pool:
        problems = list(pool.map(_problem, files[:_MOST_FILES]))
    if any(problems) and (needs_all or all(problems)):
        raise failure(name, next(filter(None, problems)), files, manual)


def failure(name: str, cause: str, files: Sequence[RawFile], manual: Path) -> DataError:
    """The error that says which files to fetch, and where to put them."""
    lines = [f"  {f.name} ({f.size:,} bytes) from {f.url}" for f in files[:_MOST_FILES]]
    if len(files) > _MOST_FILES:
        lines.append(f"  and {len(files) - _MOST_FILES} more, which TFDS's catalogue lists")
    if name == "symsol":
        lines.append(f"  or the FONDUE authors' symsol_reduced.zip, from {SYMSOL_URL}")
    return DataError(
        f"Can't prepare {name}: {cause}. Put its raw files, under these names, in {manual} or in "
        "a folder that you give as --manual_dir:\n"
        + "\n".join(lines or ["  (see TFDS's catalogue)"])
    )


def _problem(file: RawFile) -> str | None:
    """Say why TFDS is sure to fail on a file. When in doubt, let it try."""
    if not file.url.startswith("http"):
        return None
    try:
        with requests.get(file.url, stream=True, timeout=_TIMEOUT) as response:
            if response.status_code in _RETRIED_BY_TFDS:
                return None
            if not response.ok:
                return f"the server answers {response.status_code} for {file.name}"
            if _is_notice(response, file):
                return f"the server sends a web page, such as a quota notice, for {file.name}"
    except requests.ReadTimeout:  # The server is slow, and TFDS would wait for it.
        return None
    except requests.RequestException:
        return "the network can't be reached"
    return None


def _is_notice(response: requests.Response, file: RawFile) -> bool:
    """Say whether a reply is a web page that neither is the file nor leads to it."""
    headers = response.headers
    if "text/html" not in headers.get("Content-Type", "") or "Content-Disposition" in headers:
        return False
    page = b""
    try:
        for chunk in response.iter_content(_LONGEST_NOTICE):
            page += chunk.lower()
            if len(page) > _LONGEST_NOTICE:
                return False
    except requests.RequestException:
        return False
    # Google Drive asks to confirm a large download with a form, which TFDS fills in.
    return b"<html" in page and b"<form" not in page and file.size not in (0, len(page))
