"""Reads runs in which version 0.1.0 hid a word of the journal's own, such as `delegate`, taking it for a secret."""

import json
import os
import re
from collections.abc import Sequence

from pydantic import ValidationError

from olympus.core.events import EVENT_TYPES
from olympus.core.secrets import MARK, is_plain_word


def mended(events: Sequence[tuple[str, str]]) -> list[str]:
    """Returns the bodies of these kinds and bodies, with each mark replaced by the word that makes them valid."""
    kinds, bodies = [kind for kind, _ in events], [body for _, body in events]
    for mark in dict.fromkeys(found for body in bodies for found in re.findall(r"\[secret \w+\]", body)):
        marked = [(kind, body) for kind, body in zip(kinds, bodies, strict=True) if mark in body]
        if broken := [(kind, body) for kind, body in marked if _errors(kind, body)]:
            name = MARK.sub(r"\2", mark)
            today = [value] if is_plain_word(value := os.environ.get(name, "0")) else []
            # Where any word will do, as in a task's id, the variable's name stands in.
            words = [mark, *today, name.lower(), *_vocabulary({kind for kind, _ in broken})]
            best = min(words, key=lambda word: sum(_errors(kind, body.replace(mark, word)) for kind, body in broken))
            bodies = [body.replace(mark, best) for body in bodies]
    return bodies


def _errors(kind: str, body: str) -> int:
    try:
        EVENT_TYPES[kind].model_validate_json(body)
    except ValidationError as error:
        return error.error_count()
    return 0


def _vocabulary(kinds: set[str]) -> list[str]:
    """Returns the words of the events' schemas, and their parts, that are long enough to have been hidden."""
    schemas = json.dumps([EVENT_TYPES[kind].model_json_schema() for kind in sorted(kinds)])
    whole = re.findall(r'"([a-z_-]{8,})"', schemas)
    return list(dict.fromkeys([*whole, *re.findall(r"[a-z]{8,}", " ".join(whole))]))
