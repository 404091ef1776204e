"""The commands of the CI job in the manual, run as GitHub Actions would run them."""

import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_job_passes_a_good_pull_request_and_fails_one_that_drops_its_own_check(machine):
    install, verify, show = map(
        dedent, re.findall(r"run: \|\n((?: {10}.*\n)+)", (ROOT / "docs/pull-requests.md").read_text())
    )
    machine.commit({".olympus/config.toml": 'checks = ["grep -qx untouched other.txt"]\n'})
    for name, files in (("good", {"word.txt": "right\n"}), ("bad", {"other.txt": "x\n", ".olympus/config.toml": ""})):
        machine.sh(f"git switch -qc {name} main")
        machine.commit(files)
    machine.sh("git clone -q . ../runner")
    temp, summary = machine.root / "temp", machine.root / "summary.md"
    # Installing needs the package index, so it alone has this process's environment.
    setup = (
        f"export RUNNER_TEMP='{temp}' OLYMPUS='olympus @ {ROOT.as_uri()}' PATH='{Path(sys.executable).parent}':$PATH"
    )
    subprocess.run(["bash", "-ec", f"{setup}\n{install}"], check=True)
    env = {name: machine.env[name] for name in ("HOME", "PATH")} | {"RUNNER_TEMP": str(temp), "GITHUB_BASE_REF": "main"}
    env |= {"GITHUB_STEP_SUMMARY": str(summary), "TITLE": "--fix $(touch hacked)"}

    def step(script):
        return subprocess.run(["bash", "-ec", script], cwd=machine.root / "runner", env=env).returncode

    for name, code in (("good", 0), ("bad", 1)):
        assert step(f"git checkout -q --detach origin/main && git merge -q --no-ff --no-edit origin/{name}") == 0
        assert (step(verify), step(show)) == (code, 0)
    assert re.findall(r"\*\*(pass|fail)\*\* after", summary.read_text()) == ["pass", "fail"]
    assert machine.sh("git -C ../runner status --porcelain") == ""
