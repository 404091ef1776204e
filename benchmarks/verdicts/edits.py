"""Faults and harmless edits, drawn at random. Each is a file's path and its new text."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

Edit = tuple[Path, str]

_SWAPS = {
    " == ": " != ",
    " != ": " == ",
    " === ": " !== ",
    " !== ": " === ",
    " < ": " >= ",
    " > ": " <= ",
    " <= ": " > ",
    " >= ": " < ",
    " + ": " - ",
    " - ": " + ",
    " * ": " / ",
    " += ": " -= ",
    " && ": " || ",
    " || ": " && ",
    " and ": " or ",
    " or ": " and ",
    "if not ": "if ",
    "if (!": "if (",
    " is not ": " is ",
    "true": "false",
    "false": "true",
    "True": "False",
    "False": "True",
    "lower()": "upper()",
    "upper()": "lower()",
    "\\1": "",
}
_ANY = re.compile("|".join(map(re.escape, _SWAPS)))
_COMMENT = re.compile(r"\s*(#|//|/?\*)")


def faults(files: list[Path], random: Random) -> Iterator[Edit]:
    """Yields every swap of one operator or constant, outside comments and Rust's unit tests."""
    places = []
    for file in files:
        text, offset = file.read_text(), 0
        for line in text.partition("#[cfg(test)]")[0].splitlines(keepends=True):
            if not _COMMENT.match(line):
                places += [(file, text, offset + found.start(), found[0]) for found in _ANY.finditer(line)]
            offset += len(line)
    random.shuffle(places)
    for file, text, start, old in places:
        yield file, text[:start] + _SWAPS[old] + text[start + len(old) :]


def harmless(source: Path, test: Path) -> Iterator[Edit]:
    """Yields edits that change no behaviour, among them ones that move every line of a source or test file."""
    comment = ("#" if source.suffix == ".py" else "//") + " A remark.\n\n"
    for file in (source, test):
        yield file, comment + file.read_text()
        yield file, f"{file.read_text()}\n{comment}"
    yield source.with_name("NOTES.txt"), "A new file that nothing reads.\n"
