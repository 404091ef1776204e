"""Makes a fresh copy ready: the user's set-up commands, or the installers that its manifests call for."""

from anyio.to_thread import run_sync

from olympus.core.text import encodable
from olympus.runtime.checks.shell import Result, run_shell
from olympus.runtime.run import Run
from olympus.workspace.copies.base import Copy
from olympus.workspace.survey import only_configures_tools


async def set_up(run: Run, copy: Copy, tree: str) -> Result | None:
    """Installs what `tree` needs beyond the user's own dependencies. Returns the step that failed, if one did."""
    commands = [(".", command) for command in copy.setup]
    if not commands:
        lacking = await copy.installs(await copy.missing_dependencies(), run.definitions.policy.installers)
        commands = list(dict.fromkeys([*lacking, *await _installs_for_change(run, copy, tree)]))
    for folder, command in commands:
        result = await run_shell(run, copy, command, folder)
        if result.code != 0:
            return Result(result.code, encodable(f"Setting up failed: {command}\n{result.output}"))
    return None


async def _installs_for_change(run: Run, copy: Copy, tree: str) -> list[tuple[str, str]]:
    """Returns the installs that changed manifests call for. Without them a check would test the old packages."""
    store, installers = run.checkout.store, run.definitions.policy.installers

    def changed_manifests() -> list[str]:
        # Under `verify`, nothing tells whether the user's packages are those from before the change or after it.
        installed = dict.fromkeys(filter(None, (run.state.start, run.state.against)))
        names = [name for each in installers for name in each.triggers]
        changes = dict.fromkeys(change for known in installed for change in store.differences(known, tree, *names))
        return [change.path for change in changes if not only_configures_tools(store, change)]

    installs = await copy.installs(await run_sync(changed_manifests), installers)
    for folder, command in installs if tree == run.state.candidate else ():
        where = "" if folder == "." else f" in {folder}"
        await run.recorder.note(
            encodable(f"Manifests changed, so the checks need `{command}`{where}. So does your checkout.")
        )
    return installs
