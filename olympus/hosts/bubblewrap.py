"""Turns a sandbox into a bubblewrap command line."""

from olympus.hosts.base import Mount, SandboxPolicy


def confined(bwrap: str, sandbox: SandboxPolicy, cwd: str) -> list[str]:
    """Returns the words to put before a command. The network stays open."""
    argv = [bwrap, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for mount in (*(Mount(path, path, writable) for path, writable in sandbox.rules().items()), *sandbox.mounts):
        argv += ["--bind-try" if mount.writable else "--ro-bind-try", mount.source, mount.target]
    # Root keeps its capabilities otherwise, and could mount the checkout writable again.
    return [*argv, "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL", "--chdir", cwd, "--"]
