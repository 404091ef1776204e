"""A real OpenSSH server on loopback, with keys and a home of its own, behind a line that can be cut."""

import getpass
import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import asyncssh

from olympus.demo.home import QUIET_CODEX
from olympus.hosts.local import bundled
from tests.support.machine import NO_PHONING_HOME
from tests.support.processes import processes_in

SSHD = "/usr/sbin/sshd"
ALIAS = "box"


class Server:
    """Each connection gets an `sshd -i` of its own, so there is no daemon and no race for a port."""

    def __init__(self, root, programs, *settings):
        self.root, self.home = root, root / "far home's"
        self.host_key, self.user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
        self.accepting, self.connections, self.bytes_sent = True, 0, 0
        self._lines, self._servers = [], []
        (self.home / ".codex").mkdir(parents=True)
        (self.home / ".codex/config.toml").write_text(QUIET_CODEX)
        (self.home / ".bashrc").write_text("echo a chatty start-up file\n")
        _private(root / "host_key", self.host_key.export_private_key())
        _private(root / "authorized", self.user_key.export_public_key())
        path = os.pathsep.join([os.path.dirname(bundled("codex")), os.path.dirname(bundled("bwrap")), str(programs)])
        env = {"HOME": self.home, "PATH": path, **NO_PHONING_HOME}
        lines = [
            *settings,
            f"HostKey {root}/host_key",
            f"AuthorizedKeysFile {root}/authorized",
            *("StrictModes no", "UsePAM no", "PermitUserRC no", "PidFile none", "LogLevel ERROR"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no", "PermitOpen 127.0.0.1:*"),
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in env.items()),
        ]
        (root / "sshd_config").write_text("\n".join(lines) + "\n")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Started by root, sshd insists on it.
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def introduce(self, home, *settings):
        """Sets up a client's home so that `ssh box` would work."""
        (home / ".ssh").mkdir(parents=True, exist_ok=True)
        _private(home / ".ssh/box_key", self.user_key.export_private_key())
        usual = ["HostName 127.0.0.1", f"Port {self.port}", f"User {getpass.getuser()}", "IdentityFile ~/.ssh/box_key"]
        (home / ".ssh/config").write_text("\n  ".join([f"Host {ALIAS}", *settings, *usual]) + "\n")
        self.vouch(home, self.host_key)

    def vouch(self, home, key):
        (home / ".ssh/known_hosts").write_bytes(b"[127.0.0.1]:%d %s" % (self.port, key.export_public_key()))

    def cut(self, *, noticed=True):
        """Unless `noticed`, the server's end stays open and silent, as when a network fails."""
        for line in self._lines:
            line.silent = line.silent or not noticed
            for end in (line.near, line.far) if noticed else (line.near,):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def processes(self, containing=""):
        return processes_in(self.home, containing)

    def close(self):
        self.accepting = False
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        for server in self._servers:
            server.wait(30)
        for line in self._lines:
            line.near.close()
            line.far.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                if not self.accepting:
                    near.close()
                    continue
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                far, servers_end = socket.socketpair()
                with servers_end:
                    argv = [SSHD, "-i", "-f", self.root / "sshd_config", "-E", self.root / "sshd.log"]
                    self._servers.append(subprocess.Popen(argv, stdin=servers_end, stdout=servers_end, env={}))
                self.connections += 1
                self._lines.append(line := _Line(near, far))
                for source, sink in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=(line, source, sink), daemon=True).start()

    def _carry(self, line, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.bytes_sent += len(data)
                sink.sendall(data)
        if not line.silent:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)


class _Line:
    def __init__(self, near, far):
        self.near, self.far, self.silent = near, far, False


def _private(path, content):
    path.touch(mode=0o600)
    path.write_bytes(content)
