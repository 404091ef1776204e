"""Keeps secret-looking environment values out of everything that Olympus records."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_)(PASS|PAT|AUTH|HEADERS)($|_)", re.I)
_URL_PASSWORD = re.compile(r"://[^/@\s:]*:([^/@\s]+)@")
_MARK = re.compile(r"\[secret (\w+)\]")
# Shorter values ("true", "4096") are settings, and would match ordinary text.
_SHORTEST = 8
# What tools and workers said. It goes on to models, so a secret there stays hidden for good.
_HEARSAY = ("output", "report", "problem", "detail", "question")


def _secret_in(name: str, value: str) -> str:
    if url := _URL_PASSWORD.search(value):
        return url[1]
    names_a_file = value.startswith(("/", "~/")) and name.endswith(("FILE", "PATH", "DIR", "SOCK", "CREDENTIALS"))
    return value.strip() if _SECRET_NAME.search(name) and not names_a_file else ""


class Secrets:
    """Swaps each value for a mark that names its variable, so that `resume` can swap it back."""

    def __init__(self, environment: Mapping[str, str], keys: tuple[str, ...] = ()) -> None:
        found = {name: value if name in keys else _secret_in(name, value) for name, value in environment.items()}
        self._values = {name: value for name, value in found.items() if len(value) >= _SHORTEST}
        self._names = {value: name for name, value in self._values.items()}
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)")
        self._as_json = [json.dumps(value, ensure_ascii=False)[1:-1] for value in self._names]
        self._keys = keys
        self.longest = max(map(len, self._as_json), default=0)

    def hide(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"[secret {self._names[found[0]]}]", text)

    def reveal(self, text: str) -> str:
        """Swaps marks back for their values.

        Never a model key, or a model could get one into a check by writing its mark.
        """
        return _MARK.sub(lambda mark: mark[0] if mark[1] in self._keys else self._values.get(mark[1], mark[0]), text)

    def hide_in_json(self, document: str) -> str:
        return _map_json(document, self.hide) if any(value in document for value in self._as_json) else document

    def reveal_in_json(self, document: str) -> str:
        return _map_json(document, self.reveal, _HEARSAY) if _MARK.search(document) else document


def _map_json(document: str, change: Callable[[str], str], spared: tuple[str, ...] = ()) -> str:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {change(key): item if key in spared else walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        return change(value) if isinstance(value, str) else value

    return json.dumps(walk(json.loads(document)), ensure_ascii=False)
