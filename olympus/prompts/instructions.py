"""A session's standing instructions: the same bytes for every session of a role, so that providers cache them."""

from olympus.core.definitions import Definitions, Role
from olympus.core.guidance import Guidance
from olympus.prompts.blocks import bullets, join
from olympus.prompts.guidance import skill_list, standing_rules


def instruction_blocks(role: Role, definitions: Definitions, guidance: Guidance) -> dict[str, str]:
    blocks = {
        "preamble": "" if "lead" in role.duties else definitions.preamble,
        "role": f"Role: {role.id}\n\n{role.prompt.replace('{specialists}', _specialists(definitions))}",
        "added roles": _added_roles(definitions) if "lead" in role.duties else "",
        "project": standing_rules(guidance) if role.access != "none" else "",
        "skills": skill_list(guidance.skills) if role.uses_skills else "",
    }
    return {name: text for name, text in blocks.items() if text}


def instructions(role: Role, definitions: Definitions, guidance: Guidance) -> str:
    return join(*instruction_blocks(role, definitions, guidance).values())


def _specialists(definitions: Definitions) -> str:
    return "\n".join(
        f"- {name} ({definitions.roles[name].job}; {rule.consultations} consultations): {', '.join(rule.bases)}"
        for name, rule in definitions.policy.specialists.items()
    )


def _added_roles(definitions: Definitions) -> str:
    heading = "This project adds these roles. Prefer one where its job fits. Each takes tasks as the role in brackets."
    return bullets(
        heading, (f"{role.id} ({role.like}): {role.job}" for role in definitions.roles.values() if role.like)
    )
