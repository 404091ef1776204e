"""Finds the JSON object that ends a model's reply."""

import json
import re
from typing import TypeVar

from pydantic import ValidationError

from olympus.core.schema import Spoken, explain

LONGEST_REPLY = 1_000_000
# Each failure costs a pass over the text, to number the line.
_MOST_FAILURES = 1000

_OPENING = re.compile(r'\{\s*"')
_FRAGMENT_END = re.compile(r"\s*[,\]}]")
_DECODER = json.JSONDecoder(strict=False)

S = TypeVar("S", bound=Spoken)


class Unusable(ValueError):
    """The message goes back to the model."""


def parse(reply: str, schema: type[S]) -> S:
    """Returns the reply's last JSON object. Raises Unusable, also where an earlier one of that kind differs."""
    try:
        *earlier, last = _objects(reply[-LONGEST_REPLY:])
        # One of the two may be a quoted example, and nothing tells which.
        if any(other != last and other.keys() >= schema.telling_keys for other in earlier):
            raise Unusable("The reply has two such JSON objects that differ, so it is not clear which one is meant.")
        return schema.model_validate_json(json.dumps(last))
    except ValidationError as error:
        raise Unusable(f"The JSON object is not valid: {explain(error)}") from None
    except RecursionError:
        raise Unusable("The JSON object is nested too deeply.") from None


def _objects(text: str) -> list[dict[str, object]]:
    """Returns the outermost objects in a text. Raises Unusable unless the last one is whole."""
    found, problem = [], "The reply has no JSON object."
    position, broken, failures = 0, False, 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except ValueError as error:
            problem, broken = f"The JSON object does not parse: {getattr(error, 'msg', error)}.", True
            position = max(opening.end(), getattr(error, "pos", 0))
            failures += 1
            if failures > _MOST_FAILURES:
                break
            continue
        # A well-formed piece of a broken object must not pass for the whole.
        if not (broken and _FRAGMENT_END.match(text, position)):
            found.append(value)
            broken = False
    if broken or not found:
        raise Unusable(problem)
    return found
