"""Finds hosts in text, and matches a host against a list."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def hosts_in(text: str) -> list[str]:
    """Returns the host of each web address in a text, with its port if it names one."""
    found = re.findall(r"https?://(?:[^/@\s]*@)?((?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?)", text)
    return list(dict.fromkeys(host.lower() for host in found))


def matches(entries: Iterable[str], host: str, port: int) -> bool:
    """Whether an entry names a host. One without a port stands for the web's two."""
    for entry in entries:
        name, given = re.fullmatch(r"\[?(.*?)\]?(?::(\d+))?", entry.lower()).groups()  # type: ignore[union-attr]
        if fnmatchcase(host, name) and (port == int(given) if given else port in (80, 443) or name == "*"):
            return True
    return False
