"""Makes sockets that belong to a sandbox's private network, for this process to use from outside it."""

from __future__ import annotations

import os
import socket
import struct

from .client import receive_descriptors, send_descriptors

_GET_OWNER, _ATTACH_FILTER = 0xB701, 26
_ANSWERS = (0x14, 0x12)
"""The TCP flags with which a port refuses a connection, and with which it accepts one."""


def sockets_inside(process: int, ports: list[int], spare: int) -> list[socket.socket]:
    """Returns a listener for each port, `spare` unconnected sockets, and last one that hears how ports answer.

    A socket stays in the network in which it was made. Only a process with one thread can enter one, so a child does.
    """
    ours, its = socket.socketpair()
    if not (child := os.fork()):
        try:
            _enter(process)
            made = [*map(_listener, ports), *(socket.socket() for _ in range(spare)), _answers()]
            send_descriptors(its, b".", [each.fileno() for each in made])
        except OSError as error:
            its.send(str(error).encode())
        finally:
            os._exit(0)
    its.close()
    with ours:
        said, descriptors = receive_descriptors(ours)
    os.waitpid(child, 0)
    if not descriptors:
        raise OSError(f"the sandbox's network could not be entered: {said.decode()}")
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]


def answer_in(packet: bytes) -> tuple[int, bool]:
    """Returns the port that sent a packet, and whether it accepted a connection."""
    return struct.unpack_from("!H", packet, 20)[0], packet[33] == _ANSWERS[1]


def _enter(process: int) -> None:
    import ctypes
    import fcntl

    network = os.open(f"/proc/{process}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, _GET_OWNER), network):
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _listener(port: int) -> socket.socket:
    # On every address, since loopback may not be up yet. The network has no other.
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=512)
    return socket.create_server(("", port), backlog=512)


def _answers() -> socket.socket:
    import ctypes

    refuses, accepts = _ANSWERS
    steps = [
        (0x30, 0, 0, 33),  # Load the flags.
        (0x15, 3, 0, accepts),
        (0x15, 0, 3, refuses),
        (0x20, 0, 0, 24),  # Load the sequence number, which is zero only in answer to a new connection.
        (0x15, 0, 1, 0),
        (0x06, 0, 0, 40),  # Keep the headers.
        (0x06, 0, 0, 0),  # Drop the packet.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    made = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    made.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))
    return made
