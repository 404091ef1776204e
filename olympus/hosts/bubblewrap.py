"""Turns a fence into a bubblewrap command line."""

from olympus.hosts.base import Fence


def confined(bwrap: str, fence: Fence, cwd: str) -> list[str]:
    """The words to put before a command. The network stays open."""
    argv = [bwrap, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for path, writable in fence.rules().items():
        argv += ["--bind-try" if writable else "--ro-bind-try", path, path]
    # Root keeps its capabilities otherwise, and could mount the checkout writable again.
    return [*argv, "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL", "--chdir", cwd, "--"]
