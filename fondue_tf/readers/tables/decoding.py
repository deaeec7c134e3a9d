"""Turns the bytes of a table into text."""

from pathlib import Path

import charset_normalizer

from fondue_tf.errors import DataError

# ASCII is listed because charset_normalizer prefers valid UTF-8 only once it has tried ASCII too.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def decoded(content: bytes, path: Path, encoding: str | None) -> str:
    """Return the text of the file at `path`, in the encoding named or else in a usual one."""
    try:
        text = (
            content.decode(encoding)
            if encoding
            else charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)[0]
        )
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
            "UTF-8, or name its encoding, as in --encoding=cp932."
        ) from error
    return str(text).removeprefix("\ufeff")
