"""A machine reached over SSH. It needs sshd, git and a POSIX shell, and nothing of Olympus's is installed there."""

from olympus.hosts.ssh.host import SshHost

__all__ = ["SshHost"]
