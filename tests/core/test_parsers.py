import json
from contextlib import suppress
from itertools import pairwise, repeat

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olympus.adapters import wire
from olympus.adapters.base import HarnessError
from olympus.core.check_output import measured_value, ran_no_tests
from olympus.core.decision import Decision, SpokenDecision
from olympus.core.errors import UsageError
from olympus.core.goal import LONGEST_GOAL, read_goal
from olympus.core.replies import Unusable, parse
from olympus.core.report import Report

JUNK = st.text(st.sampled_from('{}[]",:\\ \n`a1') | st.characters())
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)
PROSE = st.text(st.characters(exclude_characters='"', codec="utf-8"))
WORDS = st.text(st.characters(codec="utf-8"))


@given(JUNK, st.sampled_from([Decision, Report]))
def test_junk_is_unusable_and_nothing_worse(junk, schema):
    with pytest.raises(Unusable):
        parse(junk, schema)


@given(st.data(), st.sampled_from([(Decision, {"action": "finish"}), (Report, {"status": "done", "summary": ""})]))
def test_whatever_is_accepted_can_be_journalled_and_read_back(data, case):
    schema, valid = case
    fields = data.draw(st.dictionaries(st.sampled_from(list(schema.model_fields)), JSON, max_size=2))
    with suppress(Unusable):
        parsed = parse(json.dumps(valid | fields), schema)
        assert schema.model_validate_json(parsed.model_dump_json(exclude_defaults=True)) == parsed


@given(PROSE, WORDS, st.sampled_from(["{}", "```json\n{}\n```", "{}\nThat is all."]), st.sampled_from([None, 2]))
def test_the_last_object_is_found_after_any_prose(prose, summary, frame, indent):
    earlier = json.dumps({"status": 404, "error": "what a server said"})
    last = json.dumps({"status": "done", "summary": summary, "details": {"a": {"b": 1}}}, indent=indent)
    assert parse(f"{earlier}\n{prose}\n{frame.replace('{}', last)}", Report).summary == summary


def test_two_reports_that_differ_are_ambiguous_and_two_that_agree_are_not():
    real, example = (json.dumps({"status": status, "summary": "s"}) for status in ("failed", "done"))
    with pytest.raises(Unusable, match="not clear which"):
        parse(f"{real}\nHad it worked, I would have said: {example}", Report)
    assert parse(f"{real}\nOnce more: {real}", Report).status == "failed"


@pytest.mark.parametrize("fields", [{}, {"status": None}, {"status": "complete", "result": "failed"}])
def test_a_finish_says_how_in_known_words(fields):
    with pytest.raises(Unusable, match="`finish`"):
        parse(json.dumps({"action": "finish", **fields}), SpokenDecision)


@given(st.data())
def test_a_report_that_is_cut_anywhere_is_not_taken_for_its_parts(data):
    whole = json.dumps({"status": "failed", "summary": "no", "details": {"x": {"status": "done", "summary": "yes"}}})
    with pytest.raises(Unusable):
        parse(whole[: data.draw(st.integers(0, len(whole) - 1))], Report)


@pytest.mark.parametrize(
    "reply",
    [
        '{"status": "done", "summary": "example"} Mine: {"status": "failed", "summary": "x",}',
        '{"status": oops, "details": {"status": "done", "summary": "inner"}}',
        '{"a":' * 100_000,
        '{"' * 400_000,
    ],
    ids=["after an example", "around an object", "deep", "wide"],
)
def test_a_broken_last_object_is_an_error(reply):
    with pytest.raises(Unusable):
        parse(reply, Report)


def test_models_may_be_loose_about_case_and_null_but_not_about_a_tasks_keys():
    task = {"id": "a", "role": "Kovan", "goal": "g", "continues": None}
    assert parse(json.dumps({"action": "Delegate", "why": "x", "tasks": [task]}), Decision).tasks[0].role == "kovan"
    with pytest.raises(Unusable, match="depends_on"):
        parse(json.dumps({"action": "delegate", "tasks": [task | {"depends_on": ["b"]}]}), Decision)
    with pytest.raises(Unusable, match="at most 1000"):
        parse(json.dumps({"action": "delegate", "tasks": [task] * 1001}), Decision)


def test_a_specialists_result_may_be_text_a_list_or_a_table():
    details = {"steps": "one, then two", "proposal": {"file": "a.py"}, "validation": [{"run": "make"}]}
    read = parse(json.dumps({"status": "done", "summary": "s", "details": details}), Report)
    assert json.loads(read.as_text())["details"] == details


def test_a_lone_finding_or_piece_of_evidence_counts_as_a_list_of_one():
    lone = {"evidence": {"claim": "seen"}, "findings": {"severity": "blocking", "text": "wrong"}}
    report = parse(json.dumps({"status": "done", "summary": "", **lone}), Report)
    assert (report.evidence[0].claim, report.objections[0].text) == ("seen", "wrong")


def goal(text, may_maintain=True):
    return read_goal(text, ["research"], may_maintain=may_maintain)


@pytest.mark.parametrize(
    ("text", "modifiers"),
    [
        ("do it\nlong-mode", ("long-mode",)),
        ("do it\r\nsurgical-mode\r\nfast-mode \r\n\r\n", ("fast-mode", "surgical-mode")),
        ("do it\n\nlong-mode\n\nfast-mode", ("fast-mode", "long-mode")),
        ("FAST: do it", ("fast-mode",)),
        ("```\nx\n```\nlong-mode", ("long-mode",)),
        ("do it in long-mode", ()),
        ("long-mode\ndo it", ()),
        ("do it\n> long-mode", ()),
        ("do it\n- long-mode", ()),
        ('do it\n"long-mode"', ()),
        ("do it\n    long-mode", ()),
        ("do it\nLong-Mode", ()),
        ("do it\n```\nlong-mode", ()),
        ("do it\n````\n```\nlong-mode", ()),
        ("he said FAST: go", ()),
    ],
)
def test_modifiers_count_only_as_bare_last_lines(text, modifiers):
    assert goal(text).modifiers == modifiers


@given(st.lists(st.sampled_from(["long-mode", "fast-mode", "```", "", "/maintain x"]) | WORDS))
def test_text_that_is_followed_by_more_has_no_power(lines):
    with suppress(UsageError):
        read = goal("\n".join(["Explain:", *lines, "Thanks."]))
        assert (read.modifiers, read.template, read.maintenance) == ((), None, False)


@pytest.mark.parametrize(
    ("text", "template", "maintenance"),
    [
        ("/research caches", "research", False),
        ("/research/notes.md is wrong", None, False),
        ("/etc/hosts is wrong", None, False),
        ("/maintain tag it", None, True),
        (" /maintain tag it", None, False),
        ("/maintainers is a folder", None, False),
    ],
)
def test_a_leading_word_selects_a_template_or_maintenance(text, template, maintenance):
    assert (goal(text).template, goal(text).maintenance) == (template, maintenance)
    assert not goal(text, may_maintain=False).maintenance


@pytest.mark.parametrize(
    "text",
    ["", " \n", "long-mode", "/research", "/maintain ", "a\0", "x" * (LONGEST_GOAL + 1)],
    ids=lambda text: repr(text[:12]),
)
def test_a_goal_that_says_nothing_or_too_much_is_refused(text):
    with pytest.raises(UsageError):
        goal(text)


async def chunks(pieces):
    for piece in pieces:
        yield piece


async def messages_in(pieces):
    return [message async for line in wire.lines(chunks(pieces)) if (message := wire.decode(line)) is not None]


@given(
    st.lists(
        st.dictionaries(WORDS, WORDS, max_size=2) | st.binary().map(lambda junk: b"#" + junk.hex().encode() + b"\xff")
    ),
    st.data(),
)
def test_a_stream_gives_the_same_messages_however_it_is_split(items, data):
    whole = b"".join((i if isinstance(i, bytes) else json.dumps(i, ensure_ascii=False).encode()) + b"\n" for i in items)
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(whole))))), len(whole)]
    pieces = [whole[start:end] for start, end in pairwise(cuts)]
    assert anyio.run(messages_in, pieces) == [item for item in items if isinstance(item, dict)]


async def test_an_endless_line_is_a_crash():
    with pytest.raises(HarnessError, match="line of over"):
        await messages_in(repeat(b"x" * 2**20))


@pytest.mark.parametrize(
    ("output", "none"),
    [
        ("\nRan 0 tests in 0.000s\n\nOK\n", True),
        ("===== no tests ran in 0.01s =====", True),
        ("\x1b[33m3 skipped in 0.01s\x1b[0m", True),
        ("running 0 tests\n\ntest result: ok. 0 passed; 0 failed", True),
        ("?   \texample/a\t[no test files]", True),
        ("ok  \texample/a\t0.002s [no tests to run]", True),
        ("# tests 0\n# pass 0", True),
        ("No tests found, exiting with code 0", True),
        ("  0 passing (1ms)", True),
        ("running 2 tests\ntest result: ok. 2 passed\n   Doc-tests a\nrunning 0 tests", False),
        ("?   \texample/a\t[no test files]\nok  \texample/b\t(cached)", False),
        ("1 passed, 3 skipped in 0.01s", False),
        ("  10 passing (1ms)", False),
        ("", False),
    ],
)
def test_a_runner_that_ran_nothing_is_recognised(output, none):
    assert ran_no_tests(output) is none


@pytest.mark.parametrize(
    ("output", "value"),
    [("1.5\n", 1.5), ("warming up 3\np95: 12 ms", 12), ("-2e3", -2000), ("1,234", None), ("", None)],
)
def test_a_measure_is_one_number(output, value):
    assert measured_value(output) == value
