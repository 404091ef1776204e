"""Holds each session to its sandbox, although all share one unconfined server.

OpenCode takes a script of ours as its shell. That reads the calling session's own file, which sets the
environment and enters bubblewrap. File tools run inside the server, so each edit is judged before it is made.
"""

import posixpath
import shlex
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from olympus.adapters.base import SessionSpec
from olympus.adapters.session_home import as_script
from olympus.hosts.base import Command, Host, run
from olympus.hosts.bubblewrap import confined

# Without the session's file, nothing runs.
_SHELL = b"""#!/bin/sh
. "${0%/*}/live/${OPENCODE_SESSION_ID:?}"
exit 126
"""
_LAUNCH = """chmod 700 "$0/bash" && { find "$0/live" -type f -mtime +30 -delete 2>/dev/null; exec "$@"; }"""
# The part of each path that does not exist yet has no links in it.
_RESOLVE = """for path; do
    rest=
    while [ ! -e "$path" ] && [ ! -L "$path" ]; do rest=/${path##*/}$rest; path=${path%/*}; path=${path:-/}; done
    real=$(readlink -f "$path" && echo .) || exit
    printf '%s\\0' "${real%??}$rest"
done"""
_HERE = "\0"


class Guard:
    """Holds each session's shell and edits to its sandbox."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.folder = f"{host.scratch}/opencode"
        self.shell = f"{self.folder}/bash"

    async def install(self) -> list[str]:
        """Returns the words to put before the server's command."""
        # Another run may be using the file, and a new one is not executable at first.
        if await self._host.read_file(self.shell) != _SHELL:
            await self._host.write_file(self.shell, _SHELL)
        return ["/bin/sh", "-c", _LAUNCH, self.folder]

    async def admit(self, session: str, spec: SessionSpec, env: Mapping[str, str | None]) -> None:
        """Registers a session's sandbox and variables.

        `env` is laid over the server's environment; None takes a variable away.
        """
        host = self._host
        bash = shlex.quote(await host.which("bash") or "/bin/sh")
        if spec.sandbox and await host.confines():
            words = confined(await host.which("bwrap") or "bwrap", spec.sandbox, _HERE)
            sandboxed = " ".join('"$PWD"' if word == _HERE else shlex.quote(word) for word in words)
            command = f'exec {sandboxed} {bash} "$@"'
        else:
            # Each command has a process group of its own, and OpenCode leaves the rest of it running.
            command = f"""{bash} "$@"; code=$?; trap '' TERM; kill 0; exit $code"""
        # At the first level, a bash under SSH reads ~/.bashrc, which may set the keys again.
        text = f"{as_script({**env, 'SHLVL': '2'})}{command}\n"
        await host.write_file(f"{self.folder}/live/{session}", text.encode(errors="surrogateescape"))

    async def may_write(self, spec: SessionSpec, names: Iterable[str]) -> bool:
        """Whether a session may write to a path.

        OpenCode judges a path by its spelling, and would then follow a link anywhere.
        """
        if not spec.sandbox:
            return True
        paths = [posixpath.normpath(posixpath.join(spec.cwd, name)) for name in names]
        if any("\0" in path for path in paths):
            return False
        resolved = await run(self._host, Command(["/bin/sh", "-c", _RESOLVE, "sh", *paths]))
        rules = spec.sandbox.rules()

        def is_writable(path: str) -> bool:
            return [False, *(writable for root, writable in rules.items() if PurePosixPath(path).is_relative_to(root))][
                -1
            ]

        return not resolved.code and all(map(is_writable, resolved.stdout.split("\0")[:-1]))
