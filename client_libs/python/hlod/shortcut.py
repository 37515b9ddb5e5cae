"""The socket that a daemon offers to clients on its machine: Reply.Shortcut in service.proto.

A call through grpcio takes some 300 microseconds, which is more than many a run.
"""

import collections
import select
import socket

from hlod import errors
from hlod.protos import service_pb2 as pb

_GREETING_SECONDS = 5

# The daemon enforces a batch's timeout. This much later we stop waiting for it to say so.
_GRACE_SECONDS = 0.25

# A core that idles for longer than this falls asleep, and loses its caches. Waking then adds over
# 100 microseconds to a call, which matters for the first few milliseconds.
_NAP_SECONDS = 100e-6
_NAPS = 16

_FD_SETSIZE = 1024  # `select` takes no higher descriptor, and `poll` no wait so short.


class Shortcut:
    """Has a connection for each call in progress. Thread-safe."""

    def __init__(self, offer: pb.Reply.Shortcut, session: bytes) -> None:
        self._offer = offer
        self._session = session
        self._idle: collections.deque[socket.socket] = collections.deque()

    def exchange(self, batch: pb.Batch, timeout: float | None) -> pb.Reply | None:
        """Returns None, having sent nothing, if the socket is out of reach."""
        try:
            connection = self._idle.pop()
        except IndexError:
            if (opened := self._open()) is None:
                return None
            connection = opened
        try:
            if timeout is not None:
                connection.settimeout(timeout + _GRACE_SECONDS)
            reply = _exchange(connection, batch.SerializeToString())
            if timeout is not None:
                connection.settimeout(None)
        except BaseException as error:
            connection.close()  # This cancels the batch, after Ctrl-C too.
            if isinstance(error, TimeoutError) and timeout is not None:
                raise errors.late() from None
            if isinstance(error, ConnectionError):
                self.close()
                raise errors.broken() from None
            raise
        self._idle.append(connection)
        return pb.Reply.FromString(reply)

    def close(self) -> None:
        # As a finalizer, it may run after this module's names are gone.
        idle, self._idle = self._idle, type(self._idle)()
        for connection in list(idle):
            connection.close()

    __del__ = close

    def _open(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_GREETING_SECONDS)
            connection.connect("\0" + self._offer.socket)
            # Only our own daemon knows the session's name.
            if _exchange(connection, self._offer.ticket) == self._session:
                connection.settimeout(None)
                return connection
        except OSError:
            pass  # The daemon is on another machine or in another container, or has no room.
        connection.close()
        return None


def _exchange(connection: socket.socket, request: bytes) -> bytes:
    connection.sendall(len(request).to_bytes(4, "little") + request)
    for _ in range(_NAPS if connection.fileno() < _FD_SETSIZE else 0):
        if select.select([connection], [], [], _NAP_SECONDS)[0]:
            break
    size = int.from_bytes(_receive(connection, 4), "little")
    return _receive(connection, size)


def _receive(connection: socket.socket, size: int) -> bytes:
    parts = []
    while size > 0:
        if not (part := connection.recv(size, socket.MSG_WAITALL)):
            raise ConnectionResetError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
