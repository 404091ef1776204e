"""The real projects, as their registries publish them, and how each one's tests are run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from benchmarks.verdicts import oracles
from tests.support import tools


@dataclass(frozen=True)
class Project:
    name: str
    runner: str
    fetch: str
    """A command that leaves the project in the current folder, and may use the folder above it."""
    sources: str
    """A pattern of the files that get faults."""
    test_file: str
    oracle: Callable[[oracles.Shell], set[str]]
    faults: int = 15
    """How many to seed. A slow suite gets fewer."""
    check: str | None = None
    """None where Olympus's own detection is used."""
    tools: tuple[str, ...] = ()
    added: Mapping[str, str] = field(default_factory=dict)
    """Files that the registry's archive leaves out."""


def _pypi(name: str, version: str) -> str:
    download = f"python -m pip download --quiet --no-deps --no-binary {name} --dest .. {name}=={version}"
    return f"{download} && tar xf ../{name}-{version}.tar.gz --strip-components 1"


def _npm(package: str, *needed: str) -> str:
    install = f"npm install --prefix .. --silent --no-package-lock {' '.join(needed)} && mv ../node_modules ."
    unpack = f"tar xf ../$(cd .. && npm pack --silent {package}) --strip-components 1"
    return f"{unpack} && {install}" if needed else unpack


def _debian(package: str, folder: str) -> str:
    return f"(cd .. && apt-get download -qq {package} && dpkg -x *.deb deb) && cp -R ../deb/usr/share/{folder}/. ."


def _pin(name: str) -> str:
    return tools.PINS[name][0]


_TRAVERSE = "json-schema-traverse@1.0.0"
_MERGE_TESTS = "test/[a-e]*.test.js"
_ZOD_TESTS = " ".join(f"src/v3/tests/{name}.test.ts" for name in ("error", "number", "object", "readonly", "string"))
_ZOD_CONFIG = "export default { resolve: { alias: { 'zod/v3': import.meta.dirname + '/src/v3/index.ts' } } };\n"

PROJECTS = (
    Project(
        "inflection 0.6.1",
        "pytest",
        _pypi("inflection", "0.6.1"),
        "inflection/*.py",
        "test_inflection.py",
        oracles.pytest,
        faults=27,
    ),
    Project(
        "cachetools 8.0.5",
        "unittest",
        # Under a fault, these two pass or fail by the clock and by chance.
        _pypi("cachetools", "8.0.5") + " && rm tests/test_threading.py tests/test_rr.py",
        "src/cachetools/*.py",
        "tests/test_lru.py",
        oracles.unittest,
        faults=21,
        added={"Makefile": "test:\n\tPYTHONPATH=src python -m unittest\n"},
    ),
    Project(
        "@fastify/merge-json-schemas 1.0.0",
        "node:test",
        _npm("@fastify/merge-json-schemas@1.0.0", "dequal@2.0.3"),
        "lib/*.js",
        "test/enum.test.js",
        lambda shell: oracles.node_test(shell, _MERGE_TESTS),
        check=f"node --test {_MERGE_TESTS}",
        tools=("node",),
    ),
    Project(
        "json-schema-traverse 1.0.0",
        "mocha",
        _npm(_TRAVERSE, _pin("mocha")),
        "index.js",
        "spec/index.spec.js",
        oracles.mocha,
        faults=6,
        check="npm run test-spec",
        tools=("node",),
    ),
    Project(
        "json-schema-traverse 1.0.0",
        "jest",
        _npm(_TRAVERSE, _pin("jest")),
        "index.js",
        "spec/index.spec.js",
        lambda shell: oracles.jest_json(shell, "node_modules/.bin/jest --json"),
        faults=3,
        check="node_modules/.bin/jest",
        tools=("node",),
    ),
    Project(
        "zod 4.6.7",
        "vitest",
        _npm("zod@4.6.7", _pin("vitest")),
        "src/v3/types.ts",
        "src/v3/tests/number.test.ts",
        lambda shell: oracles.jest_json(
            shell, f"node_modules/.bin/vitest run --no-isolate --reporter=json {_ZOD_TESTS}"
        ),
        faults=6,
        check=f"node_modules/.bin/vitest run --no-isolate {_ZOD_TESTS}",
        tools=("node",),
        added={"vitest.config.mjs": _ZOD_CONFIG},
    ),
    Project(
        "go-humanize 1.0.0",
        "go test",
        _debian("golang-github-dustin-go-humanize-dev", "gocode/src/github.com/dustin/go-humanize"),
        "**/*.go",
        "bytes_test.go",
        oracles.go,
        tools=("go",),
        added={"go.mod": "module github.com/dustin/go-humanize\n\ngo 1.16\n"},
    ),
    Project(
        "strsim 0.10.0",
        "cargo test",
        _debian("librust-strsim-dev", "cargo/registry/strsim-0.10.0") + " && cargo generate-lockfile --offline",
        "src/lib.rs",
        "tests/lib.rs",
        oracles.cargo,
    ),
)
