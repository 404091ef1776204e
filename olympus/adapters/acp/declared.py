"""An agent that the user declared. Nothing is known of it but the protocol."""

import posixpath

import anyio

from olympus.adapters.acp.agent import AcpAgent, SessionPlan
from olympus.adapters.acp.session import AcpSession
from olympus.adapters.acp.usage_log import UsageLog
from olympus.adapters.base import HarnessError, SessionSpec, Status
from olympus.adapters.session_home import LaunchSpec, SessionHome, in_home, users_folder
from olympus.core.errors import UsageError
from olympus.hosts.base import Command

# Where, by convention, a program keeps what is not its configuration.
_OWN_FOLDERS = {"XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CACHE_HOME": ".cache"}


class Declared(AcpAgent):
    """An ACP agent that the user declared in the configuration."""

    async def status(self) -> Status:
        """Starts the agent to ask for its version.

        It runs unconfined and in an empty folder, so that an agent which never ran can make its folders.
        """
        setup = self._setup
        if setup.gateway:
            raise UsageError(
                f"Olympus cannot send {setup.manifest.title} to a gateway, since ACP has no setting for that."
                " Leave the gateway out, and set the address in the agent's own configuration."
            )
        await setup.host.write_file(f"{(empty := f'{setup.host.scratch}/empty')}/.keep", b"")
        probe = AcpSession(setup, None, UsageLog())
        await probe.start(Command(setup.argv, empty))
        try:
            await probe.begin(empty)
        except HarnessError as error:
            if error.kind != "auth":
                raise
            return Status(probe.version, False)
        finally:
            with anyio.CancelScope(shield=True):
                await probe.stop()
        return Status(probe.version, True)

    async def _plan(self, spec: SessionSpec, home: SessionHome) -> SessionPlan:
        host, manifest = self._setup.host, self._setup.manifest
        names = {manifest.id, posixpath.basename(self._setup.argv[0])}
        roots = [await users_folder(host, *folder) for folder in _OWN_FOLDERS.items()]
        own = [f"{root}/{name}" for root in roots for name in sorted(names)]
        writable = [*own, *(in_home(host, path) for path in manifest.writable)]
        launch = LaunchSpec(writable=writable)
        return SessionPlan(launch, model=spec.model, effort=spec.effort, opening=f"{spec.instructions}\n\n")
