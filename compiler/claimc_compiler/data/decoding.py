"""From a file's bytes to its text."""

import codecs
import re

from claimc_compiler.data.codes import DataCode
from claimc_compiler.data.limits import check_size
from claimc_compiler.data.places import span_of, unix_lines
from claimc_dsl.diagnostics import DiagnosticError
from claimc_dsl.spans import Span

_MARKS = (
    (codecs.BOM_UTF8, "UTF-8"),
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
)

_EXPORT = "open it in the program that made it, and save it as `CSV UTF-8` or as plain text"
_NOT_TEXT = (
    (b"PK\x03\x04", "a workbook or another zip archive", _EXPORT),
    (b"\xd0\xcf\x11\xe0", "an old Office document", _EXPORT),
    (b"%PDF-", "a PDF document", _EXPORT),
    (b"{\\rtf1", "a rich text document", _EXPORT),
    (b"\x89PNG", "an image", None),
    (b"\xff\xd8\xff", "an image", None),
    (b"PAR1\x15", "a Parquet file", "export it as CSV or JSON Lines"),
    (b"SQLite format 3\0", "an SQLite database", "export the table as CSV"),
    (b"\x1f\x8b", "a gzip archive", "unpack it first"),
    (b"version https://git-lfs.", "a Git LFS pointer", "fetch its content with `git lfs pull`"),
)

# Nearly any bytes decode as Windows-1252, so other code pages are known by the nonsense they give.
_SIGNS = r"\u201a†‡\u02c6‰ƒ\u02dc¢-¨¬¯±³¶\xb8¹¼-¾"
_NONSENSE = rf"""(?x)
    (?=[^\x00-\x7f])
    (?: \ufffd                                                       # a byte without a meaning
      | (?!(.)\1) (?=.{{0,3}}[{_SIGNS}îïðÏÐ\xd7÷]) (?=.{{0,3}}[À-ÿ])
        [{_SIGNS}¡-º¿-ÿŒœŠšŸŽž]{{4}}                                 # a word of another script
      | (?<=[a-z]{{2}})[À-ÖØ-ÞŒŠŸŽ]                                  # a capital late in a word
      | (?<=[A-Za-zÀ-ÿ])[{_SIGNS}„][A-Za-zÀ-ÿ]                       # a sign inside a word
    )
"""
_UTF8_TEXT = (
    rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x9f][\x80-\xbf]|\xf0\x9f|\xef\xbb\xbf"
    rb"|(?:[\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
)


def decode(content: bytes, path: str, sources: dict[str, str]) -> str:
    """The text of a file. If that is in doubt, `sources` gets the best guess, to show."""
    check_size(content, path)
    for signature, kind, advice in _NOT_TEXT:
        if content.startswith(signature):
            message = f"this is {kind}, not a text file"
            raise DiagnosticError(DataCode.WRONG_CONTENT.at(Span.at(path), message, help=advice))
    try:
        return _own_line_ends(_decode(content))
    except _Undecodable as error:
        sources[path] = unix_lines(error.guess)
        span = span_of(error.guess, path, error.offset, error.offset + 1)
        advice = "save the file as UTF-8; in a spreadsheet, that is `CSV UTF-8`"
        raise DiagnosticError(
            DataCode.ENCODING.at(span, error.message, error.label, advice)
        ) from None


class _Undecodable(Exception):
    def __init__(self, message: str, label: str, guess: str, offset: int) -> None:
        self.message = message
        self.label = label
        self.guess = guess
        self.offset = offset


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            # Tools that add a mark without looking for one leave two.
            return _strictly(content, encoding).lstrip("\ufeff")
    if unmarked := _unmarked_utf16(content):
        return _strictly(content, unmarked)
    try:
        return content.decode()
    except UnicodeDecodeError:
        guess = content.decode("cp1252", "replace")
    nonsense = re.search(_NONSENSE, guess)
    if re.search(_UTF8_TEXT, content) and (not nonsense or _is_mostly_utf8(content)):
        return _strictly(content, "UTF-8")
    if nonsense:
        message = "this file isn't in UTF-8, UTF-16 or Windows-1252"
        raise _Undecodable(message, "this makes no sense in any of them", guess, nonsense.start())
    return guess


def _is_mostly_utf8(content: bytes) -> bool:
    text = content.decode(errors="replace")
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= foreign


def _strictly(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise _Undecodable(
            f"this file is in {encoding[:6].rstrip('-')}, but not all of it",
            "damaged, or pasted in from a file in another encoding",
            content.decode(encoding, "replace").lstrip("\ufeff"),
            len(content[: error.start].decode(encoding).lstrip("\ufeff")),
        ) from None


def _unmarked_utf16(content: bytes) -> str | None:
    """UTF-16 gives itself away by the zero half of each ASCII character."""
    head = content[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    # One byte per character leaves a bare line end, which no padding with NULs can hide.
    if odd > len(head) / 8 and odd > 4 * even and head.count(b"\n") <= 2 * head.count(b"\n\0"):
        return "UTF-16-LE"
    if even > len(head) / 8 and even > 4 * odd and head.count(b"\n") <= 2 * head.count(b"\0\n"):
        return "UTF-16-BE"
    return None


def _own_line_ends(text: str) -> str:
    """Where all lines end alike, that is the system's doing. A mix may be the author's: keep it."""
    returns = text.count("\r")
    if returns and ("\n" not in text or returns == text.count("\n") == text.count("\r\n")):
        return unix_lines(text)
    return text
