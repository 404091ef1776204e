"""What a harness is told about a session, and the head start that the first writer's gets."""

from contextlib import suppress

from olympus.adapters.base import SessionSpec, Warmable
from olympus.core.definitions import Role
from olympus.core.errors import UsageError
from olympus.core.records import Route
from olympus.models.routing import routes_for
from olympus.prompts.instructions import instructions
from olympus.runtime.run import Run
from olympus.workspace.copies.base import Copy


def session_spec(run: Run, role: Role, place: Copy, route: Route, resume: str | None = None) -> SessionSpec:
    text = instructions(role, run.definitions, run.agents_md)
    return SessionSpec(role, text, place.cwd, place.sandbox(role.access), place.env, route.model, route.effort, resume)


async def prepare_writer(run: Run) -> None:
    """Readies a copy, and the harness that will work in it, while Kael thinks."""
    role = run.definitions.role_for("write")
    copy = await run.placement.copies(role.id).prepare(run.state.candidate)
    route = routes_for(run.state.settings, run.definitions, run.state.harness, role)[0]
    with suppress(UsageError):  # His chain will pass over a harness that is missing, and say so.
        if isinstance(harness := await run.harnesses.harness(route.harness, copy.host), Warmable):
            harness.warm(session_spec(run, role, copy, route))
