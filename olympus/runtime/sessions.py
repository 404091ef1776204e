"""What a harness is told about a session, and the head start that the first writer's gets."""

from contextlib import suppress

from olympus.adapters.base import SessionSpec, Warmable
from olympus.core.errors import UsageError
from olympus.core.library import Role
from olympus.core.records import Route
from olympus.hosts.base import Fence
from olympus.models.routing import routes_for
from olympus.prompts.instructions import instructions
from olympus.runtime.copies import Copy
from olympus.runtime.run import Run


def session_spec(run: Run, role: Role, place: Copy, route: Route, resume: str | None = None) -> SessionSpec:
    shell = run.copies.fence
    fences: dict[str, Fence | None] = {
        "everything": None,
        "write": place.fence,
        "shell": Fence(shell.writable, (*shell.readonly, place.path)) if run.in_checkout else place.fence,
    }
    text = instructions(role, run.library, run.agents_md)
    fence = fences.get(role.access, Fence())
    return SessionSpec(role, text, place.path, fence, place.env, route.model, route.effort, resume)


async def prepare_writer(run: Run) -> None:
    """Readies a copy, and the harness that will work in it, while Kael thinks."""
    copy, role = await run.sites.copies("kovan").prepare(run.state.candidate), run.library.roles["kovan"]
    route = routes_for(run.state.settings, run.library, run.state.harness, role)[0]
    with suppress(UsageError):  # His chain will pass over a harness that is missing, and say so.
        if isinstance(harness := await run.crew.harness(route.harness, copy.host), Warmable):
            harness.warm(session_spec(run, role, copy, route))
