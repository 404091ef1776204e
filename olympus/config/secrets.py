"""Finds the secrets that must stay out of everything that Olympus records or shows."""

import os
from functools import cache

from olympus.config.files import builtin, read_toml
from olympus.core.config import Config
from olympus.core.secrets import Secrets


def model_keys(config: Config | None = None) -> tuple[str, ...]:
    """Returns the variables that hold the keys of model providers, and that of the configured gateway."""
    return tuple(dict.fromkeys((*_listed_keys(), *([config.gateway.api_key_env] if config else []))))


def known_secrets(config: Config | None = None) -> Secrets:
    """Returns the secrets in this process's environment."""
    return Secrets(os.environ, model_keys(config))


@cache
def _listed_keys() -> list[str]:
    return list(read_toml(builtin("gates") / "secrets.toml")["model_keys"])
