"""Which machine each role and the checks work on."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import anyio

from olympus.core.config import LOCAL, RoleConfig
from olympus.core.errors import UsageError
from olympus.core.records import Settings
from olympus.hosts.base import Host
from olympus.hosts.sandbox.policy import SandboxPolicy
from olympus.workspace.copies.base import Copies
from olympus.workspace.copies.in_place import InPlaceCopies
from olympus.workspace.copies.local import LocalCopies
from olympus.workspace.copies.view import View

if TYPE_CHECKING:
    from olympus.workspace.copies.remote import RemoteCopies


class Placement:
    """The copies and the host of each role and of the checks."""

    def __init__(self, settings: Settings, local: LocalCopies, warn: Callable[[str], None]) -> None:
        self._config, self.local, self._warn = settings.config, local, warn
        self.here: Copies = InPlaceCopies(local) if settings.in_place else local
        """Where work on this machine is done."""
        local.commit = settings.ref
        self._maintains = settings.goal.maintenance
        self._remote: dict[str, RemoteCopies] = {}
        self._views: dict[str, View] = {}

    async def connect(self, roles: Iterable[str]) -> None:
        """Connects to the hosts of these roles and of the checks, and to no other."""
        await self.local.test_sandbox()
        named = [*map(self._name_for, roles), self._checking]
        if not (names := [name for name in dict.fromkeys(named) if name != LOCAL]):
            return
        if not self.here.private:
            raise UsageError(f"Work in the real checkout cannot be done on host {names[0]}. Leave out its `host`.")
        from olympus.workspace.copies.remote import RemoteCopies

        async with anyio.create_task_group() as group:
            for name in names:
                self._remote[name] = RemoteCopies(self.local, name, self._config.hosts[name], self._warn)
                group.start_soon(self._reach, self._remote[name])

    async def open(self, tree: str, old: str) -> None:
        """Readies every host. `tree` is the run's first, and `old` the one that the change is measured from."""
        self.local.start, self.local.reach.trusted = tree, old
        async with anyio.create_task_group() as group:
            for remote in self._remote.values():
                group.start_soon(remote.open, tree)

    async def close(self) -> None:
        for copies in (*self._remote.values(), self.here):
            await copies.close()

    @property
    def any_remote(self) -> bool:
        return bool(self._remote)

    def host(self, role: str) -> Host:
        return self.copies(role).host

    def copies(self, role: str) -> Copies:
        return self._remote.get(self._name_for(role)) or self.here

    @property
    def check_copies(self) -> Copies:
        return self._remote.get(self._checking) or self.here

    def view(self, role: str) -> View:
        """Returns the readers' copy on a role's machine.

        The readers on one machine share a copy, which they keep for the whole run.
        """
        if (name := self._name_for(role)) not in self._views:
            self._views[name] = View(self.copies(role).keep("view"))
        return self._views[name]

    def reader_sandbox(self, role: str) -> SandboxPolicy:
        return self.view(role).copy.sandbox("read") or SandboxPolicy()

    def _name_for(self, role: str) -> str:
        return self._config.roles.get(role, RoleConfig()).host or LOCAL

    @property
    def _checking(self) -> str:
        """The host of the checks. Maintenance is about this very checkout, so its checks stay with it."""
        return LOCAL if self._maintains else self._config.checking.host or LOCAL

    async def _reach(self, remote: "RemoteCopies") -> None:
        host = remote.host
        await host.git_version()
        await remote.test_sandbox()
        if host.config.confine and not (ability := await host.sandbox.ability()).backend:
            self._warn(
                f"Host {host.name} has no sandbox, since {ability.problem}. Work stayed in private copies,"
                " but nothing kept workers or checks from reading secrets or writing elsewhere there."
            )
