"""`init`."""

import json
from argparse import Namespace
from pathlib import Path

from anyio.to_thread import run_sync

from olympus.api.doctor import diagnose_machine
from olympus.api.effective_config import effective_config
from olympus.config.files import project_folder, state_home
from olympus.core.definitions import Definitions
from olympus.core.errors import UsageError
from olympus.core.text import printable
from olympus.workspace.checkout import Checkout
from olympus.workspace.project import Project, find_project
from olympus.workspace.survey import usual_test_command

_PERSONAL_FILE = b"config.local.toml"
_TEMPLATE = """\
# Olympus's settings for this project. Commit this file.
# Your own, such as a gateway, go in config.local.toml beside it, which git ignores.

# Commands that must pass before a change is delivered.
{checks}

# Without this, a run takes the first coding CLI that is installed and logged in.
# {found}
# harness = {harness}

# A role can have its own harness, model and effort.
# [roles.kovan]
# harness = {harness}
# effort = "high"

# Paths that no worker may change, and those that need your approval.
# [authority]
# deny = ["secrets/**"]
# ask = ["migrations/**"]
"""


async def init(arguments: Namespace) -> int:
    project = find_project(Path(arguments.directory), state_home())
    folder = project_folder(project.start, project.root) or project.root / ".olympus"
    config, ignore = folder / "config.toml", folder / ".gitignore"
    for path in (folder, ignore):
        if path.is_symlink():
            raise UsageError(f"{path} is a symbolic link, so nothing was written. Remove it, and try again.")
    if config.exists() or config.is_symlink():
        _ignore_personal_file(ignore)
        print(printable(f"{config} is already there, and was left as it is."))
        return 0
    definitions, layered, _ = effective_config(arguments.directory)
    ready = [
        report.name for report in (await diagnose_machine(layered.config, definitions)).harnesses if not report.problem
    ]
    check = await run_sync(_test_command, project, folder.parent, definitions)
    found = f"Ready on this machine: {', '.join(ready)}." if ready else "None is ready here: see `olympus doctor`."
    text = _TEMPLATE.format(
        checks=f"checks = {json.dumps([check], ensure_ascii=False)}" if check else '# checks = ["make test"]',
        found=found,
        harness=json.dumps(ready[0] if ready else "codex", ensure_ascii=False),
    )
    folder.mkdir(exist_ok=True)
    _ignore_personal_file(ignore)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    checks = f"Every change must pass: {check}" if check else "No test command was found: add one to `checks`."
    print(printable(f"Wrote {config}\n{checks}\nCoding CLIs. {found}"))
    return 0


def _test_command(project: Project, where: Path, definitions: Definitions) -> str | None:
    """Returns the usual test command in a folder.

    A configured check runs beside its `.olympus`, which may be below the project's root.
    """
    project.prepare()
    checkout = Checkout(project, definitions.policy.paths.litter)
    checkout.open()
    files = (
        project.root / name for name in checkout.store.git.names("ls-tree", "-r", "--name-only", checkout.snapshot())
    )
    return usual_test_command(where, [str(path.relative_to(where)) for path in files if path.is_relative_to(where)])


def _ignore_personal_file(ignore: Path) -> None:
    rules = ignore.read_bytes() if ignore.exists() else b""
    if _PERSONAL_FILE not in rules.splitlines():
        with ignore.open("ab") as file:
            file.write((b"\n" if rules and not rules.endswith(b"\n") else b"") + _PERSONAL_FILE + b"\n")
