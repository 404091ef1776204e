"""A task's `category` and `model` name something that can be routed to."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from olympus.core.config import Config
from olympus.core.decision import Decision, TaskSpec
from olympus.core.definitions import Definitions
from olympus.core.records import Denial
from olympus.core.state import State
from olympus.core.text import listing, one_line

_MODEL_ID = re.compile(r"[\w~][\w./:@+\[\]~-]{0,199}", re.ASCII)


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    for task in decision.tasks:
        if message := _fault(task, state.settings.config, definitions):
            yield Denial(rule="routing", task=task.id, message=f"{message} Or leave it out, for the role's own model.")


def _fault(task: TaskSpec, config: Config, definitions: Definitions) -> str | None:
    categories, hints = list(definitions.catalog.chains | config.chains), list(definitions.catalog.hints)
    if task.category and task.category not in categories:
        return f"There is no category {one_line(task.category, 40)!r}. Use one of: {listing(categories, 30)}."
    model = task.model
    if not model or model in config.models or model.lower() in hints:
        return None
    if model in categories:
        return f"`{model}` is a category, not a model. Put it in `category`."
    # Any other id is the provider's to judge, but a slip in a hint would only waste a session.
    if not _MODEL_ID.fullmatch(model) or (model.isalpha() and get_close_matches(model.lower(), hints, cutoff=0.8)):
        names = listing([*hints, *config.models], 30)
        return f"{one_line(model, 40)!r} is not a model. Use an exact id that the user gave, or one of: {names}."
    return None
