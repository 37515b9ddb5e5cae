"""One session on a daemon: its ids, its frees and the calls that carry its commands."""

import collections
import itertools
import threading
from collections.abc import Iterator

import grpc

from hlod import errors
from hlod.protos import service_pb2 as pb

_SERVICE = "/hlod.v1.Hlod/"

# A free rides along with the next command, or goes by itself after this long.
_FREE_SECONDS = 0.25


class Session:
    """The daemon keeps what a session owns for as long as its stream is open. Thread-safe."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.ids = itertools.count(1)
        self.frees: collections.deque[int] = collections.deque()
        self._closed = threading.Event()
        self._submit = channel.unary_unary(
            _SERVICE + "Submit", pb.Batch.SerializeToString, pb.Reply.FromString
        )
        open_stream = channel.stream_stream(
            _SERVICE + "Session", pb.Batch.SerializeToString, pb.Reply.FromString
        )
        self._stream = open_stream(_late_frees(self.frees, self._closed))
        try:
            self._name = next(self._stream).session
        except grpc.RpcError as error:
            self.close()
            raise errors.from_rpc(error) from None

    def submit(self, batch: pb.Batch, timeout: float | None = None) -> pb.Reply:
        """Runs a batch and waits for it.

        gRPC makes a unary call on the caller's thread, while each message of a stream passes
        through two threads of its own.
        """
        batch.session = self._name
        batch.free.extend(_take_all(self.frees))
        try:
            return self._submit(batch, timeout=timeout)
        except grpc.RpcError as error:
            self.frees.extend(batch.free)  # They may not have arrived, and twice does no harm.
            raise errors.from_rpc(error) from None

    def close(self) -> None:
        self._closed.set()
        self._stream.cancel()

    def __del__(self) -> None:
        self._closed.set()


def _take_all(frees: collections.deque[int]) -> list[int]:
    """Takes no lock, since a finalizer may add an id at any point."""
    taken = []
    try:
        while frees:
            taken.append(frees.popleft())
    except IndexError:
        pass  # Another thread took the last.
    return taken


def _late_frees(frees: collections.deque[int], closed: threading.Event) -> Iterator[pb.Batch]:
    while not closed.wait(_FREE_SECONDS):
        if ids := _take_all(frees):
            yield pb.Batch(free=ids)
