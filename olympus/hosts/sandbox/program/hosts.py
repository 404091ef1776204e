"""Which hosts the proxy lets a sandbox reach."""

from __future__ import annotations

import os
import re
from _thread import allocate_lock
from fnmatch import fnmatchcase

from .addresses import LOOPBACK, hosts_in, matches
from .plan import RULES, existing, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import Plan

_ASKING_SECONDS = 20
_asking = allocate_lock()
_reported: list[list[str]] = []


def may_be_private(plan: Plan, host: str, port: int) -> bool:
    """Whether the user's own settings name a host. Only then may it have a private address."""
    own = [entry for entry in plan.hosts if entry.partition(":")[0] != "*"]
    return matches([*own, *configured_indexes()], host, port) or (host in LOOPBACK and port in plan.ports)


def may_be_public(plan: Plan, host: str, port: int) -> bool:
    return matches([*plan.hosts, *plan.public_hosts], host, port) or matches(_default_indexes(plan), host, port)


def configured_indexes() -> list[str]:
    """Returns the hosts that the user has set their package managers to use."""
    patterns = RULES["index_variables"]
    texts = [
        value for name, value in os.environ.items() if "://" in value and any(fnmatchcase(name, p) for p in patterns)
    ]
    for path in existing(RULES["index_files"]):
        # Comments and XML namespaces name hosts too, and a proxy would lead to any host.
        text = re.sub(r'(?s)<!--.*?-->|(?:xmlns|xsi)[:\w]*="[^"]*"', "", read(path))
        texts.append(re.sub(r"(?im)^\s*(?:[#;]|(?:(?!://).)*?(?<!go)proxy\b|https?\s*:\s|init[.-]).*", "", text))
    return hosts_in("\n".join(texts))


def index_ports() -> list[int]:
    """Returns the ports of package indexes on this very machine, which tools reach without the proxy."""
    parts = (entry.rpartition(":") for entry in configured_indexes())
    return [
        int(port) for host, _, port in parts if host.strip("[]") in LOOPBACK and port.isdigit() and int(port) < 65536
    ]


def _default_indexes(plan: Plan) -> list[str]:
    with _asking:
        if not _reported:
            _reported.append(_ask_package_managers(plan))
    return _reported[0]


def _ask_package_managers(plan: Plan) -> list[str]:
    """Asks outside the project, whose files could name any host."""
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    from .network import outside_environment

    env = {**outside_environment(plan), "COREPACK_ENABLE_NETWORK": "0", "npm_config_update_notifier": "false"}
    # It would make its cache, with a log, in the user's home folder.
    env.update(npm_config_logs_dir=os.devnull, npm_config_cache=os.devnull)

    def ask(command: str) -> str:
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", command], cwd="/", env=env, input=b"", capture_output=True, timeout=_ASKING_SECONDS
            )
        except subprocess.TimeoutExpired:
            return ""
        return done.stdout.decode(errors="replace")

    with ThreadPoolExecutor() as pool:
        return hosts_in("\n".join(pool.map(ask, RULES["index_commands"])))
