"""Finds web addresses in text, and takes them apart as a browser does.

`urllib.parse` won't do: it disagrees with browsers on just the addresses that attackers write.
"""

import unicodedata
from collections.abc import Iterator

from claimc_runtime.support.builtins.disguises import pattern
from claimc_runtime.support.limits import spend

_SCHEME = r"(?:https?|ftp|wss?):"
_START = rf"(?:{_SCHEME}|[/\\]{{2}})"
_DOTTED = r"[\w%@:-]{1,253}+\.\w"
_ENDS = r"""\s<>"`\0-\x1f“”«»\u3001\u3002\uff0c\uff01\uff1f\uff1b\uff08\uff09「」"""

# Brackets belong to an address only if they open in it. Each look ahead stops at the next bracket.
_BODY = rf"""(?:
      [^{_ENDS}()\[\],;|']++
    | \([^{_ENDS}()]*+\) | \[[^{_ENDS}\[\]]*+\] | [(\[](?!{_SCHEME})
    | [,;|'](?![,;|']{{0,3}}{_SCHEME})
)*+"""

# Between quotes an address may hold spaces, unless another follows them, as in `srcset`.
_SPACE = rf"\s++(?!{_START})"

_ADDRESS = rf"""(?ix) (?=[=\]hfw/]) (?:
      =\s{{0,8}}(?: "\s*+(?P<double>{_START}(?:[^"<>\s]++|{_SPACE})*+)"
                  | '\s*+(?P<single>{_START}(?:[^'<>\s]++|{_SPACE})*+)' )
    | \]\(\s*+(?: <(?P<angled>{_START}(?:[^<>\s]++|{_SPACE})*+)>
                | (?P<markdown>{_START}(?:[^\s()]++|\([^\s()]*+\))*+)(?=\)|\s++["']) )
    | (?P<bare>
        (?: {_SCHEME}(?=[/\\]|{_DOTTED})
          | (?<![^\s("'=<\[]) //(?={_DOTTED})
          | (?<![\w@./-]) www\.(?=\w)
        ) {_BODY}
      )
)"""

_PARTS = rf"(?is)(?:{_SCHEME})?[/\\]*+([^/\\?#]*)([^?#]*)\??([^#]*)"
_ENTITY = r"&(?:#[0-9]{1,7};?|#[xX][0-9a-fA-F]{1,6};?|[A-Za-z]{2,31};)"
_TRAILING = ".,;:!?*_~'|\\([\u2019\u2026"
_TABS_AND_NEWLINES = {ord(character): None for character in "\t\r\n"}


def find_addresses(text: str) -> Iterator[dict[str, str]]:
    text = text.replace("\\/", "/") if ":\\/\\/" in text else text  # as JSON may write it
    for found in pattern(_ADDRESS).finditer(_without_entities(text)):
        spend(8)
        form = found.lastgroup
        assert form
        url = found[form].rstrip(_TRAILING) if form == "bare" else found[form].strip()
        address = parse_address(url)
        if address["host"]:
            yield address
        if form == "markdown" and "\\" in url:
            # Markdown takes `\@` for `@` before a browser sees it: the host depends on the viewer.
            rendered = parse_address(pattern(r"\\([!-/:-@\[-`{-~])").sub(r"\1", url))
            if rendered["host"] not in ("", address["host"]):
                yield rendered


def _without_entities(text: str) -> str:
    """Both HTML and Markdown undo entities in an address. An escaped quote doesn't end one."""
    if "&" not in text:
        return text
    from html import unescape

    def decode(entity: str) -> str:
        spend(1)
        plain = unescape(entity)
        is_whole = len(plain) == 1  # `unescape` also finds `&copy` in `&copyright;`
        return plain if is_whole and plain not in "\"'<>() " else entity

    return pattern(_ENTITY).sub(lambda found: decode(found[0]), text)


def parse_address(url: str) -> dict[str, str]:
    found = pattern(_PARTS).match(url.translate(_TABS_AND_NEWLINES))
    assert found  # every part may be empty
    authority, path, query = found.groups()
    return {"url": url, "host": _host(authority), "path": path.replace("\\", "/"), "query": query}


def _host(authority: str) -> str:
    host = authority.rpartition("@")[2]
    if host.startswith("["):
        return host[1:].partition("]")[0].lower()
    if "%" in host:
        from urllib.parse import unquote

        host = unquote(host)
    if not host.isascii():
        visible = "".join(c for c in host if unicodedata.category(c) != "Cf")
        host = unicodedata.normalize("NFKC", visible).replace("\u3002", ".")
    return pattern(r"[:\s\u2019]|'s\Z").split(host, maxsplit=1)[0].lower().rstrip(".")
