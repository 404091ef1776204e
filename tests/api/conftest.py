import os
import threading
from unittest import mock

import pytest

from olympus.demo.server import MODEL
from tests.support.moves import CHECK


@pytest.fixture
def options(machine):
    """Puts this process in the test machine's home, and gives the options for a run there."""
    with mock.patch.dict(os.environ, machine.env, clear=True):
        yield {"directory": machine.project, "base_url": machine.model.url, "model": MODEL, "checks": [CHECK]}


class Gate:
    """Holds the model's answer back, so that a test can act at just that point of a run."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self):
        self.reached.set()
        self.opened.wait(120)


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.opened.set()
