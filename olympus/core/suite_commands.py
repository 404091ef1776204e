"""What can be told about a test command from its words and its output."""

import posixpath
import re
import shlex

_PYTHON = re.compile(r"python(3(\.\d+)?)?")
_ENVIRONMENTS = (["uv", "run"], ["poetry", "run"], ["pdm", "run"], ["pipenv", "run"], ["npx"])
_UV_FLAGS = ("--frozen", "--locked", "--no-sync", "--offline", "-q", "--quiet")
# For each program, the options that change how tests are shown or scheduled, and never which.
_NEUTRAL = {
    "pytest": r"-[qvxsl]+|-r\w+|--(quiet|verbose|exitfirst|no-header|disable-warnings)|--(tb|color|durations)=\w+",
    "unittest": r"-[qvbf]+|--(quiet|verbose|buffer|failfast)",
    "manage.py": r"--(noinput|no-input|failfast|keepdb)|-v\d|--verbosity=\d",
    "go": r"-v|-count=1|-failfast",
    "cargo": r"-q|--(quiet|no-fail-fast|locked|offline)",
    "mvn": r"-[qB]|--(quiet|batch-mode|fail-at-end)",
    "gradle": r"-q|--(quiet|continue|no-daemon|console=plain)",
    "gradlew": r"-q|--(quiet|continue|no-daemon|console=plain)",
    "npm": r"-s|--silent",
    "pnpm": r"-s|--silent",
    "yarn": r"-s|--silent",
    "make": r"-s|--silent",
}
_RUNNERS = "pytest|tox|nox|django|coverage|unittest2|nose2?"
_MISSING = re.compile(
    rf"""^g?make(\[\d+\])?:\ \*\*\*\ .*(Error\ 12[67]|No\ rule\ to\ make\ target\ .[\w-]+.\.\ +Stop\.)$
    |^\S*python[\d.]*:\ No\ module\ named\ \S+$
    |^(ModuleNotFound|Import)Error:\ No\ module\ named\ '({_RUNNERS})'$
    |^error:\ (Failed\ to\ spawn:|no\ such\ (sub)?command:)
    |^Command\ not\ found:\ \S+$
    |^npm\ (error|ERR!)\ (Missing\ script:|could\ not\ determine\ executable|code\ 127)
    |^error\ Command\ failed\ with\ exit\ code\ 127
    |^\S+:\ exit\ 127\ """,
    re.M | re.X,
)
_LAST_LINES = 12
_READS_UNCOMMITTED = re.compile(
    r"\b(pre-commit +run|prek +run|run +pre-commit|lint-staged|git +diff( +-\S+)* +(--cached|HEAD))\b|--staged\b"
)
_READS_COMMITS = re.compile(r"--(from-ref|to-ref|files|diff)[ =]|\w\.\.|\bHEAD[~^]")


def same_tests(one: str, other: str) -> bool:
    """Whether two commands in one folder certainly run the same tests."""
    return one.strip() == other.strip() or ((words := _essence(one)) is not None and words == _essence(other))


def reads_uncommitted_files(command: str) -> bool:
    """Whether a command looks only at what differs from HEAD, and so would pass over a change that is committed."""
    return bool(_READS_UNCOMMITTED.search(command)) and not _READS_COMMITS.search(command)


def could_not_start(code: int | None, output: str) -> bool:
    """Whether a command failed because its program or its test runner is missing."""
    if not code:
        return False
    # Only the end counts, since a test that failed may have printed the same words.
    end = "\n".join(output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:])
    tests_ran = re.search(
        r"\b\d+ (passed|failed|passing|failing|errors?)\b|^Ran \d+ test|^(# |\u2139 )fail \d", end, re.M
    )
    return code in (126, 127) or (not tests_ran and bool(_MISSING.search(end)))


def _essence(command: str) -> list[str] | None:
    """Returns the words that decide which tests run, or None for anything but one simple command."""
    if re.search(r"[;&|<>$`(){}*?~#\n\\]", command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for prefix in _ENVIRONMENTS:
        if words[: len(prefix)] == prefix:
            words = words[len(prefix) :]
            while words and words[0] in _UV_FLAGS:
                del words[0]
    if len(words) > 1 and _PYTHON.fullmatch(posixpath.basename(words[0])):
        words = words[2:] if words[1] == "-m" else words[1:]
    if not words:
        return None
    program = posixpath.basename(words[0])
    if program not in _NEUTRAL or "=" in words[0] or (program == "manage.py" and "/" in words[0].removeprefix("./")):
        return words
    if program in ("npm", "pnpm", "yarn") and words[1:2] == ["run"]:
        del words[1]
    # What follows `--` belongs to another program.
    end = words.index("--") if "--" in words else len(words)
    return [program, *(word for word in words[1:end] if not re.fullmatch(_NEUTRAL[program], word)), *words[end:]]
