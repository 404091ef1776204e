"""Names a provider's error, for harnesses that pass on only its text."""

import re

from olympus.adapters.base import Failure, HarnessError, http_failure

_STATUS = re.compile(r"(?:^|HTTP |status(?: code)?:? |code: |error \()([45]\d\d)\b", re.I)
# Providers give these under 400, 403 or 429, so the words say more than the status.
_BEFORE_STATUS: dict[Failure, str] = {
    "quota": r"insufficient.(quota|balance|credits|funds)|credit balance|usage.limit|spend(ing)?.limit",
    "context_overflow": r"context.(length|window|size)|(prompt|input) is too long|request_too_large",
    "refusal": r"content.(filter|policy)|\brefus(al|ed to)\b",
    "unknown_model": r"model_not_found",
}
_WITHOUT_STATUS: dict[Failure, str] = {
    "auth": r"api.key|authenticat|unauthorized|credentials|invalid_grant|log ?in\b",
    "rate_limit": r"rate.limit|too many requests|overloaded",
}


def diagnose(text: str) -> HarnessError:
    status = _STATUS.search(text)
    wordings = _BEFORE_STATUS if status else _BEFORE_STATUS | _WITHOUT_STATUS
    kind = next((kind for kind, words in wordings.items() if re.search(words, text, re.I)), None)
    return HarnessError(kind or http_failure(int(status[1]) if status else None), text)
