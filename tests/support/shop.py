"""A small project with real pytest tests, in which an order of exactly 50 wrongly pays for shipping."""

import shlex
import sys

from tests.support.moves import delegate, does, finish, task

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
FILES = {
    "cart.py": "def total(price):\n    return price if price > 50 else price + 5\n\n\n"
    "def label():\n    return 'cart'\n",
    "conftest.py": "",
    "tests/test_cart.py": "from cart import total\n\n\ndef test_small():\n    assert total(10) == 15\n",
    "tests/test_label.py": "from cart import label\n\n\ndef test_label():\n    assert label() == 'cart'\n",
    "Makefile": f"test:\n\t{PYTEST}\n",
}
EDGE = "from cart import total\n\n\ndef test_edge():\n    assert total(50) == 50\n"
OLD_FAILURE = {"tests/test_old.py": "def test_old():\n    assert False\n"}
MEND, BREAK = "sed -i 's/> 50/>= 50/' cart.py", "sed -i \"s/'cart'/'bag'/\" cart.py"


def put(path, text):
    """Returns a command that adds text to a file."""
    return f"printf %s {shlex.quote(text)} >> {path}"


def change(*commands, **decision):
    """One writer who may change anything, and a Kael who gives up if that is not enough."""
    first = delegate(task("fix", write=["**"]), final=True, **decision)
    return {"kael": [first, finish("failed")], "fix": does("; ".join(commands))}


def names(ids):
    return sorted(id.rpartition("::")[2] for id in ids)


def changed_tests(ran, check=0):
    """Returns the names in each list of a check's `tests` that has any."""
    return {kind: names(ids) for kind, ids in ran["checks"][check]["tests"].items() if ids}
