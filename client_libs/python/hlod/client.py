"""A client of one daemon, and the programs that it loads there."""

import os
from collections.abc import Iterable
from typing import Any, Protocol, Self

import grpc
import numpy.typing as npt

from hlod import arrays, errors
from hlod.arrays import ArrayType, Buffer
from hlod.protos import service_pb2 as pb
from hlod.session import Session

DEFAULT_ADDRESS = "127.0.0.1:7470"


class Lowered(Protocol):
    """What jax.jit(f).lower(...) returns."""

    def compiler_ir(self, dialect: str) -> Any: ...


Module = bytes | str | Lowered


class Executable:
    """A program on the daemon, which is freed there when this object is."""

    def __init__(self, session: Session, request: pb.CompileRequest, timeout: float | None) -> None:
        self._session = session
        self._id = next(session.ids)
        batch = pb.Batch()
        load = batch.commands.add().load
        load.executable = self._id
        load.compile.CopyFrom(request)
        response = session.submit(batch, timeout).outcomes[0].compiled
        self._result_types = [ArrayType.of(shape) for shape in response.signature.results]
        self.key: str = response.key
        self.from_cache: bool = response.from_cache
        self.temp_bytes: int = response.statistics.temp_bytes
        self.kernels: int = response.statistics.kernels
        self.copies: int = response.statistics.copies
        self.phases = {phase.name: phase.seconds for phase in response.statistics.phases}
        self.aliases = {alias.argument: alias.result for alias in response.signature.aliases}

    def __del__(self) -> None:
        self._session.frees.append(self._id)

    def execute(
        self,
        *arguments: Buffer | npt.ArrayLike,
        timeout: float | None = None,
        keep: Iterable[int] = (),
    ) -> list[Buffer]:
        """Runs on the leaves of the arguments, and returns those of the result once they are ready.

        A Buffer at a position in `aliases` is donated and cannot be used again, unless `keep` lists
        that position.
        """
        session = self._session
        batch = pb.Batch()
        buffers = [self._to_buffer(argument, batch) for argument in arguments]
        results = [Buffer(session, array_type) for array_type in self._result_types]
        run = batch.commands.add().run
        run.executable = self._id
        run.arguments.extend([buffer._id for buffer in buffers])
        run.results.extend([buffer._id for buffer in results])
        run.keep.extend(keep)
        session.submit(batch, timeout)
        return results

    def _to_buffer(self, argument: Buffer | npt.ArrayLike, batch: pb.Batch) -> Buffer:
        if not isinstance(argument, Buffer):
            return arrays.upload(self._session, arrays.to_array(argument), batch)
        if argument._session is not self._session:
            raise errors.invalid("the buffer belongs to another client")
        return argument


class Client:
    """A session with a daemon, which frees all that it holds on `close`. Thread-safe."""

    def __init__(self, address: str) -> None:
        self.address = address
        options = [
            ("grpc.max_receive_message_length", -1),
            # A shared connection would also share its back-off after a failure.
            ("grpc.use_local_subchannel_pool", 1),
        ]
        self._channel = grpc.insecure_channel(address, options)
        try:
            self._session = Session(self._channel)
        except errors.Error as error:
            self._channel.close()
            message = f"no hlod daemon answers at {address}: {error.message}"
            raise errors.Error(error.code, message) from None

    def compile(
        self,
        module: Module,
        target: str = "cpu",
        use_cache: bool = True,
        timeout: float | None = None,
        donate: Iterable[int] = (),
    ) -> Executable:
        """Compiles a serialized HloModuleProto, HLO text or a JAX Lowered, and loads it.

        `donate` lists arguments whose memory results may take over, beside the module's own.
        """
        request = pb.CompileRequest(target=target, bypass_cache=not use_cache, donate=donate)
        if isinstance(module, str):
            request.hlo_text = module
        elif isinstance(module, bytes):
            request.hlo_proto = module
        else:
            request.hlo_proto = module.compiler_ir("hlo").as_serialized_hlo_module_proto()
        return Executable(self._session, request, timeout)

    def put(self, array: npt.ArrayLike) -> Buffer:
        """Uploads an array."""
        return arrays.upload(self._session, arrays.to_array(array))

    def close(self) -> None:
        self._session.close()
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(address: str | None = None) -> Client:
    """Opens a session with the daemon at `address`, or else at $HLOD_SERVER or the default."""
    return Client(address or os.environ.get("HLOD_SERVER") or DEFAULT_ADDRESS)
