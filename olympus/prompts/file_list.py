"""Lists a project's files in little room, and spends that room on its source."""

import heapq
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import accumulate

from olympus.core.text import encodable, listing

ROOM = 4000
_SOURCE_ENDINGS = (
    *(".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".go", ".rs", ".java", ".kt", ".scala"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".rb", ".php", ".swift", ".ex", ".dart", ".lua", ".sh"),
)
_TESTS = {"test", "tests", "__tests__", "spec", "testing"}
_ASIDE = {"doc", "docs", "example", "examples", "vendor", "third_party", "fixtures", "testdata", "locale", "benchmarks"}


def file_list(files: Sequence[str]) -> str:
    """Returns a line for each folder. Where they do not all fit, the least useful show only their number of files."""
    opened: dict[str, Sequence[str]] = {}
    waiting, room = [((0, 0), "", list(files))], ROOM
    while waiting:
        _, folder, below = heapq.heappop(waiting)
        if (size := len(_line(folder, below, ())) + 1) > room:
            continue
        opened[folder], room = below, room - size
        for name, inner in _split(below)[1].items():
            heapq.heappush(waiting, (_rank(f"{folder}{name}/", inner), f"{folder}{name}/", inner))
    lines = (_line(folder, opened[folder], opened) for folder in sorted(opened))
    return encodable("\n".join(filter(None, lines))) or "(none)"


def _split(files: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Returns the files that lie in a folder itself, and those of each folder in it."""
    loose, folders = [], defaultdict(list)
    for path in files:
        first, slash, rest = path.partition("/")
        if slash:
            folders[first].append(rest)
        else:
            loose.append(first)
    return loose, folders


def _line(folder: str, files: Sequence[str], opened: Container[str]) -> str:
    """Returns what a folder holds, less the folders that have a line of their own."""
    loose, folders = _split(files)
    names = [
        f"{name}/ ({len(inner)} file{'s' * (len(inner) > 1)})"
        for name, inner in folders.items()
        if f"{folder}{name}/" not in opened
    ]
    names += sorted(loose, key=lambda name: not name.endswith(_SOURCE_ENDINGS))
    fitting = sum(length <= ROOM // 3 for length in accumulate(len(name) + 2 for name in names))
    return f"{folder or './'}: {listing(names, fitting)}" if names else ""


def _rank(folder: str, files: Sequence[str]) -> tuple[int, int]:
    """Puts source before tests, and those before all else. Among equals, the folder with more source comes first."""
    names = folder.lower().split("/")
    source = sum(name.endswith(_SOURCE_ENDINGS) for name in files)
    aside = not source or not _ASIDE.isdisjoint(names) or any(name.startswith(".") for name in names)
    return 2 if aside else int(not _TESTS.isdisjoint(names)), -source
