"""Finds the commands with which a project tests, lints and type-checks itself."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from olympus.runners import python_project, scripts
from olympus.runners.folder import Folder, Reader
from olympus.workspace.survey import read_inside


@dataclass(frozen=True)
class ProjectCommands:
    """A project's own commands. None of them watches for changes or asks a question."""

    test: str | None = None
    cwd: str = "."
    """The folder in which they run, from the project's root."""
    others: tuple[str, ...] = ()
    """The lint and type commands that the project configures."""


def project_commands(root: Path, folder: str, files: Sequence[str], read: Reader | None = None) -> ProjectCommands:
    """Returns the commands of the nearest folder, from `folder` up to the root, that has tests of its own."""
    for each in Folder(root, posixpath.normpath(folder), files, read or partial(read_inside, root)).outwards():
        if test := next(filter(None, (find(each) for find in _TESTS)), None):
            return ProjectCommands(test, each.name, _others(each))
    return ProjectCommands(others=_others(each))


def _by_manifest(folder: Folder) -> str | None:
    workspace = " --workspace" * bool(re.search(r"^\[workspace\]", folder.text("Cargo.toml"), re.M))
    commands = {
        "Cargo.toml": f"cargo test{workspace} --no-fail-fast",
        "go.mod": "go test ./...",
        "gradlew": "./gradlew test --continue",
        "mvnw": "./mvnw -B -q test",
        "pom.xml": "mvn -B -q test",
        "mix.exs": "mix test",
        "pubspec.yaml": "flutter test" if "flutter:" in folder.text("pubspec.yaml") else "dart test",
        ".rspec": "bundle exec rspec",
    }
    if folder.has("pom.xml") and any("<modules>" in outer.text("pom.xml") for outer in folder.outwards()[1:]):
        return None  # A module may need its siblings, which only the outer build provides.
    if command := next((command for manifest, command in commands.items() if folder.has(manifest)), None):
        return command
    builds = ("build.gradle", "build.gradle.kts") * (folder.name == ".")
    return "gradle test --continue" if folder.has("settings.gradle", "settings.gradle.kts", *builds) else None


def _cmake(folder: Folder) -> str | None:
    if not re.search(
        r"^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))", folder.text("CMakeLists.txt"), re.M | re.I
    ):
        return None
    if any(outer.has("CMakeLists.txt") for outer in folder.outwards()[1:]):
        return None
    build = "_build" if any(name.partition("/")[0].lower() == "build" for name in folder.files) else "build"
    return f"cmake -S . -B {build} && cmake --build {build} && ctest --test-dir {build} --output-on-failure"


_TESTS: tuple[Callable[[Folder], str | None], ...] = (
    scripts.make_test,
    scripts.package_test,
    _by_manifest,
    python_project.test_command,
    _cmake,
)


def _others(folder: Folder) -> tuple[str, ...]:
    tools = {
        "golangci-lint run": (".golangci.yml", ".golangci.yaml", ".golangci.toml"),
        "cargo clippy": ("clippy.toml", ".clippy.toml"),
    }
    configured = [command for command, names in tools.items() if folder.has(*names)]
    # A Makefile's targets run the tools with the options that the project wants.
    return tuple(
        scripts.make_others(folder) or [*scripts.package_others(folder), *python_project.others(folder), *configured]
    )
