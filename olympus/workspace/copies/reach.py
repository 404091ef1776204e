"""What the shells and checks of a run may reach beyond their copy."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import anyio
from anyio.to_thread import run_sync

from olympus.core.config import SandboxConfig
from olympus.core.definitions import Access, Paths
from olympus.core.lacks import Kind, granted_names
from olympus.hosts.sandbox.policy import SandboxPolicy
from olympus.hosts.sandbox.program.addresses import LOOPBACK, hosts_in
from olympus.workspace.store import Store

# These name an index as a lock file does.
_INDEX_SETTINGS = (".npmrc", ".yarnrc.yml", "requirements*.txt")
# What lock files say about a package's makers, and comments.
_ASIDES = re.compile(
    r'(?m)^\s*#.*|"(?:homepage|description|deprecated|notification-url)": "(?:[^"\\]|\\.)*"|^\s*deprecated: .*'
    r'|"(?:funding|support|authors)": (?:"[^"]*"|\{[^}]*\}|\[[^\]]*\])'
)


class Reach:
    """Completes a copy's sandbox with the user's settings and approvals, and the hosts that the project names."""

    def __init__(self, config: SandboxConfig, store: Store, paths: Paths) -> None:
        self.config, self._store, self._paths = config, store, paths
        self.approved: Callable[[], list[str]] = list
        """Returns the keys of what the user has approved."""
        self.trusted = ""
        """The tree from before the change."""
        self._locked: tuple[str, ...] | None = None
        self._reading = anyio.Lock()

    async def read_lock_files(self, tree: str) -> None:
        """Finds the hosts that the trusted tree names, or else `tree`."""
        async with self._reading:
            if self._locked is None:
                self._locked = await run_sync(self._hosts_in_tree, self.trusted or tree)

    def granted(self, kind: Kind) -> tuple[str, ...]:
        return granted_names(self.approved(), kind)

    def policy(self, base: SandboxPolicy, access: Access, writable: Iterable[str] = ()) -> SandboxPolicy:
        """Returns the sandbox for one kind of access. `base` says where the copy is, as for a writer."""
        config = self.config
        base = replace(base, readonly=(*base.readonly, *config.read))
        if access in ("none", "read"):
            return replace(base, writes=False, private="")
        # A name does not show where it leads, so a yes to one opens no private address. Loopback's names do show it.
        local = [host for host in self.granted("host") if re.sub(r":\d+$", "", host).strip("[]") in LOOPBACK]
        return replace(
            base,
            readonly=(*base.readonly, *self.granted("path"), *self.granted("socket"), *["~/.docker"] * config.docker),
            writable=tuple(writable),
            variables=(*config.env, *self.granted("variable")),
            hosts=(*config.hosts, *local),
            public_hosts=(*(self._locked or ()), *self.granted("host")),
            ports=(*config.ports, *map(int, self.granted("port"))),
            shares_network=config.docker,
        )

    def _hosts_in_tree(self, tree: str) -> tuple[str, ...]:
        empty = self._store.git.line("hash-object", "-t", "tree", "--stdin")
        files = self._store.differences(empty, tree, *self._paths.lock_files, *_INDEX_SETTINGS)
        if not (wanted := "".join(f"{file.new.id}\n" for file in files if file.new)):
            return ()
        text = self._store.git.run("cat-file", "--batch=", stdin=wanted.encode()).decode(errors="replace")
        return tuple(hosts_in(_ASIDES.sub("", text)))
