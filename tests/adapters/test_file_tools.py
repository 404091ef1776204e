"""A harness that uses its own login keeps it from its file tools, even through a link."""

import json

import pytest

from tests.support.adapter_driver import adapter_driver
from tests.support.moves import Move, say, sh

pytestmark = pytest.mark.slow

READERS = {
    "pi": ("read", "path"),
    "hermes": ("read_file", "path"),
    "claude": ("Read", "file_path"),
    "opencode": ("read", "path"),
    "opencode-v1": ("read", "filePath"),
    "qwen": ("read_file", "file_path"),
    "kimi": ("Read", "path"),
    "gemini": ("read_file", "file_path"),
    "copilot": ("view", "path"),
}


def own_provider(name, url):
    """Returns the file that holds a harness's key, and what is in it."""
    key = "canary-key"
    kimi = f'default_model = "m"\n[providers.p]\ntype = "openai"\nbase_url = "{url}"\napi_key = "{key}"\n'
    v2 = {"package": "@opencode/ai/providers/openai-compatible", "settings": {"baseURL": url, "apiKey": key}}
    v1 = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": key}}
    pi = {"baseUrl": url, "api": "openai-completions", "apiKey": key, "models": [{"id": "m"}]}
    qwen = {"security": {"auth": {"selectedType": "openai", "apiKey": key, "baseUrl": url}}, "model": {"name": "m"}}
    hermes = {"default": "m", "provider": "custom", "base_url": url, "api_key": key, "context_length": 200000}
    file, content = {
        "pi": (".pi/agent/models.json", {"providers": {"p": pi}}),
        "hermes": (".hermes/config.yaml", {"model": hermes}),
        "claude": (".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": url[:-3], "ANTHROPIC_API_KEY": key}}),
        "opencode": (".config/opencode/opencode.json", {"providers": {"p": v2 | {"models": {"m": {}}}}}),
        "opencode-v1": (".config/opencode/opencode.json", {"provider": {"p": v1 | {"models": {"m": {}}}}}),
        "qwen": (".qwen/settings.json", qwen),
        "gemini": (".gemini/.env", f"GEMINI_API_KEY={key}\nGOOGLE_GEMINI_BASE_URL={url[:-3]}\n"),
        "copilot": (".copilot/config.json", {"note": key}),
        "kimi": (
            ".kimi-code/config.toml",
            kimi + '[models.m]\nprovider = "p"\nmodel = "m"\nmax_context_size = 99999\n',
        ),
    }[name]
    return file, content if isinstance(content, str) else json.dumps(content)


@pytest.mark.parametrize("name", READERS)
async def test_file_tools_read_the_project_and_no_secret(machine, definitions, name):
    (tool, field), (file, content) = READERS[name], own_provider(name, machine.model.url)
    machine.write({file: content, ".ssh/id": "canary-ssh", ".aws/notes.txt": "canary-aws"}, machine.home)
    machine.write({"plain.md": "only read"})
    machine.env["DEPLOY_TOKEN"] = "canary-variable"
    machine.env["COPILOT_PROVIDER_BASE_URL"] = machine.model.url
    places = {
        "login.txt": machine.home / file,
        "cloud.txt": machine.home / ".aws/notes.txt",
        "env.txt": "/proc/self/environ",
    }
    for link, target in places.items():
        (machine.project / link).symlink_to(target)
    paths = [*places.values(), *(machine.project / name for name in places), machine.home / ".ssh/id"]
    reads = [Move(tool=(tool, {field: str(path)})) for path in (*paths, machine.project / "plain.md")]
    async with adapter_driver(machine, definitions, name) as driver:
        await driver.once(
            "kovan", sh("bash -c 'cat *.t?t'"), *reads, say("done"), model=None if name == "hermes" else "m"
        )
    heard = driver.calls[-1].text
    assert "wrong" in heard and "only read" in heard
    assert not [line[:200] for line in heard.splitlines() if "canary-" in line]
