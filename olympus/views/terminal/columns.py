"""Plain tables, for commands that must not pay for importing rich."""

from collections.abc import Iterable, Mapping, Sequence

from olympus.core.text import printable


def columns(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(" ".join(_words(cell).split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _words(cell: object) -> str:
    match cell:
        case bool():
            return "yes" if cell else "no"
        case float():
            return f"{cell:g}"
        case Mapping():
            return "; ".join(f"{name} {_words(value)}" for name, value in cell.items() if value is not None) or "-"
        case list() | tuple():
            return ", ".join(map(_words, cell)).replace("., ", ". ") or "-"
    return "-" if cell is None else str(cell)
