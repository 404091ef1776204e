"""Loads configuration as the commands do, from a throwaway home and project."""

import os

import pytest

from olympus.config.layers import load_config
from olympus.config.library import load_library


class Desk:
    def __init__(self, root, library):
        self.user, self.folder, self.library = root / "config/olympus/config.toml", root / ".olympus", library
        self.project, self.local = self.folder / "config.toml", self.folder / "config.local.toml"

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def load(self, user=None, *, project=None, local=None, tracked=False, **flags):
        for path, content in ((self.user, user), (self.project, project), (self.local, local)):
            if content is not None:
                self.write(path, content)
        return load_config(self.folder, flags, self.library, lambda _: tracked)

    def add(self, name, content):
        self.write(self.folder / name, content)
        self.library = load_library(self.folder)
        return self.library


@pytest.fixture
def desk(tmp_path, monkeypatch, library):
    for name in [name for name in os.environ if name.startswith("OLYMPUS_")]:
        monkeypatch.delenv(name)
    made = Desk(tmp_path, library)
    monkeypatch.setattr("olympus.config.layers.user_config", lambda: made.user)
    return made
