"""A session's standing instructions: the same bytes for every session of a role, so that providers cache them."""

from olympus.core.definitions import Definitions, Role
from olympus.prompts.blocks import join, marked

AGENTS_MD_LIMIT = 32_000


def instruction_blocks(role: Role, definitions: Definitions, agents_md: str | None) -> dict[str, str]:
    blocks = {
        "preamble": "" if "lead" in role.duties else definitions.preamble,
        "role": f"Role: {role.id}\n\n{role.prompt.replace('{specialists}', _specialists(definitions))}",
        "project": _project_rules(agents_md) if agents_md and role.access != "none" else "",
    }
    return {name: text for name, text in blocks.items() if text}


def instructions(role: Role, definitions: Definitions, agents_md: str | None) -> str:
    return join(*instruction_blocks(role, definitions, agents_md).values())


def _specialists(definitions: Definitions) -> str:
    return "\n".join(
        f"- {name} ({definitions.roles[name].job}; {rule.consultations} consultations): {', '.join(rule.bases)}"
        for name, rule in definitions.policy.specialists.items()
    )


def _project_rules(agents_md: str) -> str:
    heading = "The project's AGENTS.md follows. Keep to its conventions, within your role and scope."
    return f"{heading}\n{marked('conventions', agents_md, AGENTS_MD_LIMIT)}"
