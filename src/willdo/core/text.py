"""Text from people's files and pipes, and text for formats that cannot hold control characters."""

import codecs
import re
from typing import Literal

from willdo.core.errors import InvalidInput

# The byte order mark of UTF-32 begins with that of UTF-16, so UTF-32 is tried first.
_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


def detect_encoding(data: bytes) -> tuple[bytes, str]:
    """The data's byte order mark, which may be empty, and the encoding that it stands for."""
    return next((mark, encoding) for mark, encoding in _ENCODINGS.items() if data.startswith(mark))


def decode_text(
    data: bytes, source: object = "The input", errors: Literal["strict", "replace"] = "strict"
) -> str:
    """Decodes UTF-8, or the encoding that a byte order mark names. `source` names the data in the error."""
    mark, encoding = detect_encoding(data)
    try:
        return data[len(mark) :].decode(encoding, errors)
    except UnicodeDecodeError:
        raise InvalidInput(f"{source} is not UTF-8 text. Save it as UTF-8.") from None


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_controls(text: str) -> str:
    """The text with a space for each control character, apart from line ends and tabs."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", unix_line_ends(text))
