"""`prompt`."""

import json
import shutil
from argparse import Namespace

from olympus.api.effective_config import effective_config
from olympus.config.files import suggest
from olympus.core.definitions import Definitions
from olympus.core.errors import UsageError
from olympus.core.goal import read_goal
from olympus.core.guidance import Guidance
from olympus.core.records import Check, Settings
from olympus.core.text import printable
from olympus.models.presets import run_harness
from olympus.models.routing import routes_for
from olympus.prompts.preview import preview
from olympus.workspace.guidance import checkout_guidance


async def prompt(arguments: Namespace) -> int:
    definitions, layered, project = effective_config(arguments.directory, vars(arguments))
    config = layered.config
    if not (role := definitions.roles.get(arguments.role.strip().lower())):
        raise UsageError(f"There is no role `{arguments.role}`.{suggest(arguments.role, list(definitions.roles))}")
    maintains = "maintain" in role.duties
    goal = read_goal("/maintain " * maintains + arguments.goal, definitions.templates, may_maintain=maintains)
    checks = tuple(Check(command=command, by="config") for command in config.checks or ())
    settings = Settings(goal=goal, config=config, checks=checks, in_place=maintains)
    route = routes_for(
        settings, definitions, run_harness(config, definitions.catalog) or _likely_harness(definitions), role
    )[0]
    guidance = checkout_guidance(project, definitions.harnesses)[route.harness] if project else Guidance()
    blocks = preview(settings, definitions, role, route, guidance)
    sized = [block._asdict() | {"bytes": len(block.text.encode())} for block in blocks]
    total = sum(block["bytes"] for block in sized)
    if arguments.json:
        print(json.dumps({"role": role.id, "route": route.model_dump(), "blocks": sized, "bytes": total}))
        return 0
    lines = [f"{role.id}: {route.name}, effort {route.effort or 'as the harness has it'}; {total:,} bytes"]
    if role.codes:
        lines.append("The harness's own coding instructions come first.")
    if not (route.model and route.effort):
        lines.append("A run calibrates for what the harness reports. Pass --model and --effort to see that block.")
    lines += [f"\n==== {b['part']}: {b['name']}, {b['bytes']:,} bytes ====\n{b['text']}" for b in sized]
    print(printable("\n".join(lines)))
    return 0


def _likely_harness(definitions: Definitions) -> str:
    """Guesses the harness from what is installed. Asking each for its login would take seconds."""
    return min(definitions.harnesses.values(), key=lambda each: (not shutil.which(each.command[0]), each.rank)).id
