import re
import tomllib

from olympus.config.layers import load_config
from tests.support.bench import KEY


def test_it_writes_what_it_finds_and_every_commented_setting_is_valid(bench, library, monkeypatch):
    bench.commit({"Makefile": "test:\n\ttrue\n", "src/a.c": ""})
    bench.env["OPENAI_API_KEY"] = KEY
    assert bench.olympus("init", "-C", "src").code == 0
    text = bench.read(".olympus/config.toml")
    assert tomllib.loads(text) == {"checks": ["make test"]} and "Ready on this machine: codex." in text
    bench.write({".olympus/config.local.toml": ""})
    assert bench.sh("git status --porcelain -uall") == "?? .olympus/.gitignore\n?? .olympus/config.toml\n"

    bench.write({".olympus/config.toml": re.sub(r"^# (?=\[|\w+ = )", "", text, flags=re.M)})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(bench.home))
    config = load_config(bench.project / ".olympus", {}, library, lambda _: False).config
    assert (config.harness, config.roles["kovan"].effort, config.authority.deny) == ("codex", "high", ("secrets/**",))


def test_existing_files_are_kept(bench):
    bench.write({".olympus/config.toml": "checks = ['mine']", ".olympus/.gitignore": "notes"})
    assert [bench.olympus("init").code for _ in range(2)] == [0, 0]
    assert bench.read(".olympus/config.toml") == "checks = ['mine']"
    assert bench.read(".olympus/.gitignore") == "notes\nconfig.local.toml\n"


def test_a_link_is_not_written_through(bench):
    (bench.project / ".olympus").symlink_to(bench.home)
    ran = bench.olympus("init")
    assert ran.code == 2 and "symbolic link" in ran.err
    assert not (bench.home / "config.toml").exists()
