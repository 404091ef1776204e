import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from olympus.core.secrets import Secrets
from olympus.core.text import printable
from olympus.runtime.checks.shell import ClippedOutput

SECRET = 'Zq"7\\é-0c9f4b1Kx'
SECRETS = Secrets(
    {
        "APP_TOKEN": SECRET,
        "DB": "postgres://app:hunter2hunter2@db/x",
        "USE_KEYS": "true",
        "SSH_AUTH_SOCK": "/run/agent.1",
    }
)


def test_values_are_hidden_by_the_name_or_the_shape_of_their_variable():
    assert (
        SECRETS.hide(f"{SECRET} hunter2hunter2 true /run/agent.1") == "[secret APP_TOKEN] [secret DB] true /run/agent.1"
    )


def test_a_journalled_command_gets_its_secret_back():
    document = json.dumps({"checks": [f"curl -H {SECRET}"], "n": 1}, ensure_ascii=False)
    hidden = SECRETS.hide_in_json(document)
    assert "0c9f4b1" not in hidden and SECRETS.reveal_in_json(hidden) == document


def test_a_resume_reveals_neither_what_a_tool_printed_nor_a_model_key():
    secrets = Secrets({"APP_TOKEN": SECRET, "MODEL": "sk-0123456789"}, keys=("MODEL",))
    document = json.dumps({"command": "curl [secret MODEL]", "output": "[secret APP_TOKEN]"})
    assert secrets.reveal_in_json(document) == document


@given(st.integers(7_950, 8_150), st.integers(23_950, 24_150), st.lists(st.integers(0, 90_000), max_size=4))
def test_no_part_of_a_secret_survives_where_output_is_split_or_clipped(before, after, cuts):
    whole = ("." * before + SECRET + "." * 50_000 + SECRET + "." * after).encode()
    output = ClippedOutput(SECRETS)
    for start, end in pairwise([0, *sorted([*cuts, before + 5]), len(whole)]):
        output.add(whole[start:end])
    assert "clipped" in output.text() and "Zq" not in output.text() and "Kx" not in output.text()


def test_escapes_are_shown_and_not_obeyed():
    assert printable("a\x1b]0;x\x07\x9b2J\r\u202eb\r\n\tc\udcff") == "a\\x1b]0;x\\x07\\x9b2J\\r\\u202eb\n\tc\\udcff"
