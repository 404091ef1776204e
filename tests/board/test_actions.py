"""Each action of the page, in Chromium, on runs of the bundled Codex."""

import json
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.board import Board
from tests.support.journal_builder import HOSTILE
from tests.support.machine import eventually
from tests.support.moves import CHECK, FIX, GOAL, ask, delegate, does, finish, report, sh, simple_fix, task

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
PATIENCE = 240_000
PICTURE = Path(__file__).parents[2] / "docs/images/live.png"


@pytest.fixture
def page(machine, browser):
    """A page on which no script fails, and that says yes to each confirmation."""
    machine.env |= {"OLYMPUS_HARNESS": "codex", "OLYMPUS_MODEL": "gpt-6-sol", "OLYMPUS_BASE_URL": machine.model.url}
    expect.set_options(timeout=PATIENCE)
    page, errors = browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert errors == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def reaches(page, status):
    expect(page.locator("#status")).to_have_text(status)


def add_goal(page, goal, delivery="checkout"):
    page.keyboard.press("n")
    page.fill("[name=goal]:visible", goal)
    page.fill("[name=check]", CHECK)
    page.select_option("[name=delivery]", delivery)


def told_kael(machine):
    return machine.model.calls_by("kael")[-1].text


def test_a_goal_with_a_picture_is_answered_and_guided_and_outlives_the_board(machine, page):
    go_on = threading.Event()
    kael = [ask("Which word?", default="the word right"), delegate(task("fix"), final=True), finish()]
    machine.model.load({"kael": kael, "fix": [sh(FIX), sh("true", before=go_on.wait), report()]})
    page.goto((board := Board(machine)).url)
    expect(page.locator("#nothing")).to_be_visible()
    add_goal(page, f"{GOAL} {HOSTILE}")
    page.set_input_files("[name=attach]", {"name": "empty.png", "mimeType": "image/png", "buffer": b""})
    press(page, "Add the goal")
    expect(page.get_by_role("alert")).to_contain_text("the file is empty")
    page.set_input_files("[name=attach]", PICTURE)
    press(page, "Add the goal")
    reaches(page, "Question")
    assert "data:image/png" in told_kael(machine) and "<script>document.title" in page.inner_text("h1")
    press(page, "Take the default")

    page.fill("#guide textarea", "Mind the newline.")
    expect(page.locator("#now")).to_contain_text(FIX)
    expect(page.locator("#timeline .lane", has_text="fix (kovan)")).to_contain_text("running")
    press(page, "Send")
    expect(page.locator("#toast")).to_contain_text("Kael will read it before")
    page.click("#home")
    expect(page.locator("#running .run")).to_contain_text("tokens")
    board.process.kill()
    expect(page.locator("#offline")).to_be_visible()
    go_on.set()
    ended = machine.olympus("watch", "--json")
    assert (ended.code, machine.read()) == (0, "right\n")
    assert "Mind the newline." in told_kael(machine)

    page.goto(Board(machine).url)
    expect(page.locator("#unseen .run")).to_contain_text(f"${ended['usage']['cost_usd']:.3f}")
    assert page.locator("img, main script").count() == 0
    page.keyboard.press("j")
    with page.expect_response(lambda response: "/seen?" in response.url):
        page.keyboard.press("Enter")
    assert "User answered the word right" in " ".join(page.text_content("#steps").split())
    page.keyboard.press("u")
    expect(page.locator("#past .run")).to_have_count(1)


def test_a_run_from_a_terminal_appears_and_is_planned_again_approved_stopped_and_resumed(machine, page):
    page.goto(Board(machine).url)
    go_on = threading.Event()
    kael = [delegate(task("first")), delegate(task("second")), delegate(task("fix"), final=True), finish()]
    assert machine.run({"kael": kael, "fix": [sh(FIX, before=go_on.wait), sh(FIX), report()]}, "--plan").code == 3
    page.click("#asking .run")
    page.fill("#answer textarea", "Call it something else.")
    press(page, "Plan again")
    expect(page.locator("#question")).to_contain_text("second")
    assert "Call it something else." in told_kael(machine)
    page.fill("#answer textarea", "Once more.")
    press(page, "Plan again")
    expect(page.locator("#question")).to_contain_text("do fix")
    press(page, "Approve")
    eventually(lambda: machine.model.calls_by("fix"), seconds=240)
    press(page, "Stop")
    reaches(page, "Interrupted")
    go_on.set()
    press(page, "Resume")
    reaches(page, "Complete")
    assert machine.read() == "right\n"


def test_a_rejected_approval_leaves_the_path_alone(machine, page):
    machine.configure('[authority]\nask = ["word.txt"]\n')
    assert machine.run({"kael": [delegate(task("fix")), finish("blocked", "I may not.")]}).code == 3
    page.goto(Board(machine).url)
    page.click("#asking .run")
    reaches(page, "Approval needed")
    press(page, "Reject")
    reaches(page, "Not done: Kael gave up")
    assert "User refused" in page.text_content("#steps") and not machine.model.calls_by("fix")


def test_a_change_is_undone_applied_and_followed_up_with_comments_on_its_lines(machine, page):
    assert machine.run(simple_fix()).code == 0
    page.goto((board := Board(machine)).url)
    page.click("#unseen .run")
    press(page, "Undo")
    expect(page.locator("#change h2")).to_contain_text("Not in your checkout")
    assert machine.read() == "wrong\n"
    press(page, "Apply to my checkout")
    expect(page.locator("#toast")).to_contain_text("Applied: word.txt")
    assert machine.read() == "right\n"

    page.click("#change .added", position={"x": 70, "y": 8})
    page.fill("#comment-dialog textarea", "Say <b>why</b> in a note.")
    press(page, "Add the comment")
    expect(page.locator(".added + .mine p")).to_have_text("Say <b>why</b> in a note.")
    page.focus("#change .diff")
    for key in ("ArrowDown", "Enter", "x", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator(".removed + .mine p")).to_have_text("x")

    board.process.kill()
    page.goto(Board(machine).url)
    page.click(".run")
    machine.model.load({"kael": [delegate(task("note", write=["note"]), final=True)], "note": does("echo why > note")})
    press(page, "Start the follow-up")
    expect(page.locator("h1")).to_contain_text("Act on my comments")
    reaches(page, "Complete")
    comments = "word.txt, line 1:\n> right\nSay <b>why</b> in a note.\n\nword.txt, removed line 1:\n> wrong\nx"
    assert comments in told_kael(machine) and GOAL in told_kael(machine) and machine.read("note") == "why\n"
    page.go_back()
    expect(page.locator("h1")).to_have_text(GOAL)
    expect(page.locator(".mine")).to_have_count(0)


def test_a_queued_goal_is_worked_through_and_gets_a_pull_request(machine, github, page):
    machine.model.load(simple_fix())
    page.goto(Board(machine).url)
    for number, goal in enumerate(("a goal to remove", GOAL), 1):
        add_goal(page, goal, "queue")
        press(page, "Add the goal")
        expect(page.locator(".queue .card")).to_have_count(number)
        expect(page.locator("#goal-dialog form:not([aria-busy])")).to_be_hidden()
    page.locator(".queue .card", has_text="a goal to remove").get_by_role("button").click()
    expect(page.locator(".queue .card")).to_have_count(1)
    press(page, "Work through the queue")
    page.click("#unseen .run")
    press(page, "Open a pull request")
    expect(page.locator("#toast")).to_contain_text("The pull request is at")
    (pull,) = github.pulls.values()
    assert page.get_attribute("#actions a", "href") == pull["html_url"] and pull["base"]["ref"] == "main"
    assert github.git("show", f"{pull['head']['ref']}:word.txt") == "right" and machine.read() == "wrong\n"
    assert [goal["pull_request"] for goal in json.loads(machine.olympus("queue", "--json").out)] == [pull["html_url"]]


def test_the_demo_shows_its_verdict_on_the_board_without_a_key(machine, page):
    machine.env["TMPDIR"] = str(machine.root)
    del machine.env["OLYMPUS_API_KEY"]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((board := Board(machine, "demo", "--board", "--no-open")).url)
    page.click("#running .run")
    reaches(page, "Complete")
    assert "test_fifty_ships_free" in page.inner_text("#proof") and "Vera approved it" in page.inner_text("#review")
    assert "An order of 49.50 now ships free." in page.text_content("#earlier-findings")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    board.process.terminate()
    assert machine.wait(board.process).code == 0
