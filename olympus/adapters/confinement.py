"""The sandbox of a harness's own process. It has the copy and the harness's login; its shell has only the copy.

The sandbox names a file in `$OLYMPUS_SHELL`. A `bash -c` that reads it as its BASH_ENV runs its command in the
shell's sandbox instead. File tools that work inside the harness must be told to keep away from `closed_paths`.
"""

from collections.abc import Iterable

from olympus.adapters.base import Setup
from olympus.hosts.sandbox.policy import HarnessAccess, Mount, SandboxPolicy


def harness_sandbox(
    setup: Setup,
    policy: SandboxPolicy | None,
    writable: Iterable[str] = (),
    mounts: Iterable[Mount] = (),
    programs: Iterable[str] = (),
    *,
    logins: bool = False,
) -> SandboxPolicy | None:
    """Returns the policy for a harness whose tools have `policy`. With `logins`, it sees them even with a gateway."""
    own = f"{setup.host.scratch}/{setup.manifest.id}"
    access = HarnessAccess(
        programs=(*setup.argv, *programs),
        logins=logins or not setup.gateway,
        writable=tuple(writable),
        mounts=(Mount(own, own), *mounts),
    )
    return policy and policy.around(access)


async def closed_paths(setup: Setup, policy: SandboxPolicy | None) -> list[str]:
    """Returns what a harness can read and its file tools must not: logins, and its own variables in /proc."""
    if not policy:
        return ["/proc"]
    host = setup.host
    opened = {host.home + path[1:] if path.startswith("~/") else path for path in policy.readonly}
    logins = [path for path in (await host.sandbox.ability()).logins if path not in opened]
    inside = [path for path in logins if f"{policy.project or policy.folder}/".startswith(f"{path}/")]
    return ["/proc", f"{host.scratch}/{setup.manifest.id}/shared", *(path for path in logins if path not in inside)]
