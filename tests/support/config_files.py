"""Loads configuration as the commands do, from a throwaway home and project."""

import os

import pytest

from olympus.config.definitions import load_definitions
from olympus.config.layers import load_config


class ConfigFiles:
    def __init__(self, root, definitions):
        self.user, self.folder, self.definitions = root / "config/olympus/config.toml", root / ".olympus", definitions
        self.project, self.local = self.folder / "config.toml", self.folder / "config.local.toml"

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def load(self, user=None, *, project=None, local=None, tracked=False, **flags):
        for path, content in ((self.user, user), (self.project, project), (self.local, local)):
            if content is not None:
                self.write(path, content)
        return load_config(self.folder, flags, self.definitions, lambda _: tracked)

    def add(self, name, content):
        self.write(self.folder / name, content)
        self.definitions = load_definitions(self.folder)
        return self.definitions


@pytest.fixture
def config_files(tmp_path, monkeypatch, definitions):
    for name in [name for name in os.environ if name.startswith("OLYMPUS_")]:
        monkeypatch.delenv(name)
    made = ConfigFiles(tmp_path, definitions)
    monkeypatch.setattr("olympus.config.layers.user_config", lambda: made.user)
    return made
