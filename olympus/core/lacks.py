"""What a copy lacks that the checkout has, and which of it a failure points to."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from olympus.core.schema import Schema
from olympus.core.secrets import MARK

Kind = Literal["host", "port", "socket", "variable", "file", "path"]
_WORDS: dict[Kind, tuple[str, str]] = {
    "host": ("the host {}", "sandbox.hosts"),
    "port": ("your local port {}", "sandbox.ports"),
    "socket": ("your socket {}", "sandbox.read"),
    "variable": ("the variable {}", "sandbox.env"),
    "file": ("the ignored file {}", "workspace.include"),
    "path": ("your {}", "sandbox.read"),
}
_BLAMES_THE_NETWORK = re.compile(r"(?i)proxy|tunnel|\b403\b|forbidden|sandbox\.hosts|fetch failed")
# What package managers print when an index refuses them, and the variables and files that would hold their login.
_REFUSED_LOGINS = {
    r"(?s)lack of valid authentication credentials|Failed to download.*401 Unauthorized": r"^UV_|/uv/|netrc$",
    r"(?m)^User for \S+: ": r"^PIP_|/pip\.conf$|netrc$",
    r"\bE401\b|\bERR_PNPM_FETCH_401\b": r"(?i)^(NPM|NODE_AUTH)_|npmrc$",
}
_MOST_NAMED = 5


class Lack(Schema):
    """One thing that the sandbox or the copy kept from a command."""

    kind: Kind
    name: str

    @property
    def key(self) -> str:
        """Stands for it among the user's approvals."""
        return f"lacking {self.kind} {self.name}"

    @property
    def words(self) -> str:
        return _WORDS[self.kind][0].format(self.name)

    @property
    def setting(self) -> str:
        return _WORDS[self.kind][1]


def described(lacks: Iterable[Lack]) -> str:
    """Returns each thing with the setting that supplies it."""
    return ", ".join(f"{lack.words} ({lack.setting})" for lack in lacks)


def granted_names(keys: Iterable[str], kind: Kind) -> tuple[str, ...]:
    return tuple(key.split(" ", 2)[2] for key in keys if key.startswith(f"lacking {kind} "))


def pointed_to(
    text: str, lacking: Mapping[Kind, Collection[str]], defines: Mapping[str, Collection[str]]
) -> tuple[Lack, ...]:
    """Returns what a failed command lacked and its text speaks of. `defines` has the variables in each .env file."""
    text = MARK.sub("", text)  # The variable that a mark names was put there by Olympus.
    logins = [holders for refusal, holders in _REFUSED_LOGINS.items() if re.search(refusal, text)]

    def is_named(name: str) -> bool:
        return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text))

    def is_cause(kind: Kind, name: str) -> bool:
        match kind:
            case "port":
                return True
            case "host":
                return is_named(name.partition(":")[0]) or bool(_BLAMES_THE_NETWORK.search(text))
            case "variable" | "path" if any(re.search(holders, name) for holders in logins):
                return True
            case "file" if name.isalpha():
                # A folder such as `data` is also a word.
                return bool(re.search(rf"""(?<![\w.-]){name}(/|['":])""", text))
            case _:
                return is_named(name) or any(is_named(each) for each in defines.get(name, ()) if len(each) > 4)

    return tuple(
        Lack(kind=kind, name=name)
        for kind, names in lacking.items()
        for name in [name for name in names if is_cause(kind, name)][:_MOST_NAMED]
    )
