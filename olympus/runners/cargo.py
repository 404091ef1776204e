"""Reads what `cargo test` printed. Stable Rust has no other report."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from olympus.runners.tally import Status, Tally

_COLOUR = re.compile(r"\x1b(\[[0-9;]*m|\(B)")
_TARGET = re.compile(r" +Running .*?([\w-]+-[0-9a-f]{16})| +Doc-tests \S+$")
_SOURCES = re.compile(r"([\w-]+-[0-9a-f]{16})(?:\.d)?: ((?:\\ |\S)+)")
_BEGIN = re.compile(r"running (\d+) tests?$")
_RESULT = re.compile(r"test (\S.{0,999}?)(?: - (?:should panic|compile fail|compile))? +\.\.\. (ok|FAILED|ignored)?")
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured")
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_STATUSES: dict[str | None, Status] = {"ok": "passed", "ignored": "skipped"}


def read(report: bytes, tally: Tally) -> None:
    """The report begins with whether all targets ran, the workspace's manifest, and each test program's sources."""
    extent, manifest, rest = _COLOUR.sub("", report.decode(errors="replace")).split("\n", 2)
    header, _, log = f"\n{rest}".partition("\n\n")
    sources = {program: source.replace("\\ ", " ") for program, source in _SOURCES.findall(header)}
    tally.complete &= extent == "all"

    def place(source: str) -> str:
        return tally.relative(posixpath.join(posixpath.dirname(manifest), source))

    def target_of(heading: re.Match[str]) -> str:
        return place(sources.get(heading[1], heading[1].rpartition("-")[0])) if heading[1] else ""

    target, doctests = "", []
    lines = iter(log.split("\n"))
    for line in lines:
        if found := _TARGET.match(line):
            target = target_of(found)
        elif found := re.match(r"error: could not compile `(\S+)`", line):
            tally.add_unloaded(found[1])
            tally.complete = False
        elif found := _BEGIN.match(line):
            results, ended = _one_program(lines, int(found[1]))
            for name, status in results.items():
                if doctest := _DOCTEST.fullmatch(name):
                    doctests.append((int(doctest[3]), place(doctest[1]), doctest[2] or "crate", status))
                else:
                    tally.add(status, target, name)
            if not _SUMMARY.match(ended):
                tally.complete = False
                if found := _TARGET.match(ended):
                    target = target_of(found)
    # An example is named after its line, which any edit above it changes.
    counts: Counter[tuple[str, str]] = Counter()
    for _, file, item, status in sorted(doctests):
        counts[file, item] += 1
        tally.add(status, file, f"example {counts[file, item]}", item)


def _one_program(lines: Iterator[str], expected: int) -> tuple[dict[str, Status], str]:
    """Returns the results of one test program, and the line at which they ended.

    Tests can print anything, so only a summary that adds up ends them, and the list just before it says which failed.
    """
    words: dict[str, str | None] = {}
    listed: list[str] = []
    quoting = line = ""
    for line in lines:
        if (summary := _SUMMARY.match(line)) and sum(map(int, summary.groups())) == expected:
            failed = [re.sub(r" - (should panic|compile fail|compile)$", "", name) for name in listed]
            others = {name: word for name, word in words.items() if word != "FAILED"}
            if len(failed) == int(summary[2]) and len(others.keys() | failed) >= expected:
                statuses = {name: _STATUSES.get(word, "passed") for name, word in others.items()}
                return statuses | dict.fromkeys(failed, "failed"), line
        if line in ("failures:", "successes:"):
            quoting, listed = line, []
        elif quoting:
            if quoting == "failures:" and line.startswith("    "):
                listed.append(line[4:])
        elif _TARGET.match(line):
            break
        elif result := _RESULT.search(line):
            words[result[1]] = result[2]
        elif overflow := re.match(r"thread '(.+)' .*has overflowed its stack", line):
            words[overflow[1]] = "FAILED"
    return {name: _STATUSES.get(word, "failed") for name, word in words.items()}, line
