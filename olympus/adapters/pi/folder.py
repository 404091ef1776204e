"""pi's agent folder, as its processes are shown it.

pi makes lock folders beside its settings and logins even to read them. A fenced process therefore gets a
stand-in that takes the locks, with the user's own entries mounted in it: logins writable, the rest not.
"""

import hashlib
from dataclasses import dataclass

from olympus.adapters.base import Setup
from olympus.hosts.base import Command, Mount, run

_WRITTEN_BY_PI = ("auth.json", "models-store.json")
# What pi would load or run, had a worker put it in the stand-in.
_BLANKS = {
    "settings.json": b"{}",
    "models.json": b'{"providers":{}}',
    "extensions/.keep": b"",
    "bin/.keep": b"",
}


@dataclass(frozen=True)
class AgentFolder:
    path: str
    mounts: tuple[Mount, ...]


async def agent_folder(setup: Setup) -> AgentFolder:
    host, users, names = setup.host, None, []
    if not setup.gateway:
        chosen = await host.getenv("PI_CODING_AGENT_DIR") or "~/.pi/agent"
        wanted = host.home + chosen[1:] if chosen.startswith("~/") else chosen
        listed = await run(host, Command(["/bin/sh", "-c", 'cd "$1" && pwd -P && ls -A', "sh", wanted]))
        if not listed.code:
            users, *names = listed.stdout.splitlines()
    names = [name for name in names if not name.endswith(".lock")]
    # Shared by all that see the same folder, so that two of them never spend one refresh token.
    stand_in = f"{host.scratch}/pi/agent-{hashlib.sha256(repr((users, names)).encode()).hexdigest()[:12]}"
    for name, content in _BLANKS.items():
        if await host.read_file(f"{stand_in}/{name}") != content:
            await host.write_file(f"{stand_in}/{name}", content)
    path = users or stand_in
    sources = {name.partition("/")[0]: stand_in for name in _BLANKS} | dict.fromkeys(names, path)
    entries = (Mount(f"{source}/{name}", f"{path}/{name}", name in _WRITTEN_BY_PI) for name, source in sources.items())
    return AgentFolder(path, (Mount(stand_in, path, writable=True), *entries))
