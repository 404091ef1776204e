"""Accepts connections, and joins two of them."""

from __future__ import annotations

import socket
from _thread import allocate_lock, start_new_thread
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CHUNK = 2**17


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Handles each connection in a thread of its own, until the listener is shut down."""

    def one(client: socket.socket) -> None:
        with client, suppress(OSError):
            handle(client)

    def accept() -> None:
        with suppress(OSError):
            while True:
                with suppress(ConnectionAbortedError):
                    start_new_thread(one, (listener.accept()[0],))

    start_new_thread(accept, ())


def splice(client: socket.socket, server: socket.socket) -> None:
    """Passes bytes both ways until both sides have finished."""
    sending = allocate_lock()

    def send() -> None:
        pour(client, server)
        sending.release()

    sending.acquire()
    start_new_thread(send, ())
    pour(server, client)
    sending.acquire()


def pour(source: socket.socket, target: socket.socket) -> None:
    """Passes bytes one way, and then the end."""
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(CHUNK):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
