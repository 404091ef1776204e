"""The demo's project, and the story that the scripted model tells about it."""

from olympus.demo.script import Script, say, sh

GOAL = "Orders of exactly 50 should ship free, and the total ignores quantities. Fix both."

FILES = {
    "cart.py": '''\
FREE_SHIPPING_FROM = 50
SHIPPING = 5


def total(items):
    """Each item is a price and a quantity."""
    subtotal = sum(price for price, quantity in items)
    return subtotal if subtotal > FREE_SHIPPING_FROM else subtotal + SHIPPING
''',
    "test_cart.py": """\
import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_quantities_count(self):
        self.assertEqual(total([(10, 3)]), 35)

    def test_fifty_ships_free(self):
        self.assertEqual(total([(25, 2)]), 50)
""",
}


def _replace(old: str, new: str) -> str:
    return f"sed 's/{old}/{new}/' cart.py > cart.new && mv cart.new cart.py"


_FIX = {"id": "fix", "role": "kovan", "goal": "Fix total() in cart.py.", "write": ["cart.py"], "after": ["look"]}
_REPAIR = {
    "id": "repair",
    "role": "kovan",
    "continues": "fix",
    "write": ["cart.py"],
    "goal": "An order of 50 still pays.",
}

SCRIPT: Script = {
    "kael": [
        say(
            {
                "action": "delegate",
                "kind": "functional_bug",
                "final": True,
                "tasks": [{"id": "look", "role": "veyra", "goal": "Where is the total computed?"}, _FIX],
            }
        ),
        say({"action": "delegate", "final": True, "tasks": [_REPAIR]}),
    ],
    "look": [sh("grep -n subtotal cart.py"), say({"status": "done", "summary": "In total(), cart.py lines 7 and 8."})],
    # This claim is false, and the check finds that out.
    "fix": [
        sh(_replace("sum(price for", "sum(price * quantity for")),
        say({"status": "done", "summary": "Fixed both; all tests pass."}),
    ],
    "repair": [
        sh(_replace("subtotal > FREE", "subtotal >= FREE")),
        say({"status": "done", "summary": "total() now counts quantities, and ships free from 50 on."}),
    ],
}
