import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.journal_builder import HOSTILE
from tests.support.machine import KEY
from tests.support.moves import FIX, delegate, report, sh, task

MARKUP = "</pre><b id=injected>"


@pytest.fixture
def browser():
    if not (chromium := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page_file(machine, fake_harness):
    claim = report(HOSTILE, evidence=[{"source": "secondary", "claim": HOSTILE}])
    script = {
        "kael": [
            delegate(task("rogue", "aegis")),
            delegate(task("fix", write=["*"], goal=HOSTILE), final=True),
        ],
        "fix": [sh(f"{FIX}; printf '%s\\n' '{MARKUP}' '-- dashes' {KEY} {'wide' * 200} > '<i>.txt'"), claim],
    }
    assert fake_harness.run(script, goal=HOSTILE).code == 0
    # A browser that copies the page, which shows that `--open` hands it over.
    machine.write({"browser": '#!/bin/sh\ncp "${1#file://}" "$HOME/opened.html"\n'}, machine.home)
    (machine.home / "browser").chmod(0o700)
    machine.env["BROWSER"] = str(machine.home / "browser")
    assert machine.olympus("show", "--open").code == 0
    assert (machine.home / "opened.html").read_text() == machine.olympus("show", "--html").out
    return machine.home / "opened.html"


@pytest.mark.slow
def test_the_page_tells_the_run_offline_in_light_and_dark_and_words_stay_words(page_file, browser):
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(page_file.as_uri())
    assert (requests, complaints) == ([page_file.as_uri()], [])

    assert page.inner_text("#status") == "Complete"
    assert page.locator("#checks .badge").all_inner_texts() == ["fail", "pass"]
    assert "denied, by the rule acyclic" in page.inner_text("#steps")
    assert page.inner_text("#cost tbody tr:last-child").split()[:4] == ["Total", "400", "0", "40"]
    bars = [bar.bounding_box() for bar in page.locator(".bar.critical").all()]
    assert len(bars) == 4 and [bar["x"] for bar in bars] == sorted({bar["x"] for bar in bars})

    page.click(".timeline a")
    fix = page.locator(":target")
    assert "second-hand <script>document.title='owned'</script>" in fix.inner_text()
    added = fix.locator(".added").all_inner_texts()
    assert added[:3] == [f"+{MARKUP}", "+-- dashes", "+[secret OLYMPUS_API_KEY]"] and added[-1] == "+right"
    assert not (calls := fix.locator("details pre")).is_visible()
    fix.get_by_text("1 tool call").click()
    assert FIX in calls.inner_text()
    assert page.locator("script, img, #injected").count() == 0 and page.title().startswith("Complete: <script>")
    assert KEY not in page.content()

    brightness = "getComputedStyle(document.body).backgroundColor.match(/\\d+/).map(Number)[0]"
    assert page.evaluate(brightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
