"""The one exception that the package raises."""

import grpc

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class Error(Exception):
    """A failure of the daemon, of the way to it, or of what the caller gave."""

    def __init__(self, code: grpc.StatusCode, message: str, retry_after: float = 0) -> None:
        super().__init__(code, message, retry_after)
        self.code = code
        self.message = message
        self.retry_after = retry_after  # In seconds, if the daemon was too busy; otherwise 0.

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def invalid(message: str) -> Error:
    return Error(grpc.StatusCode.INVALID_ARGUMENT, message)


def late() -> Error:
    return Error(grpc.StatusCode.DEADLINE_EXCEEDED, "the deadline passed")


def closed() -> Error:
    return Error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed")


def broken() -> Error:
    return Error(grpc.StatusCode.UNAVAILABLE, "the connection to the daemon broke")


def too_old(purpose: str) -> Error:
    return Error(grpc.StatusCode.UNIMPLEMENTED, f"this daemon is too old {purpose}; upgrade it")


def from_number(code: int, message: str, retry_after_ms: int) -> Error:
    return Error(_CODES[code], message, retry_after_ms / 1000)


def from_rpc(error: grpc.RpcError) -> Error:
    # That is how a proxy ends a call whose node has gone.
    if error.code() is grpc.StatusCode.INTERNAL and "Received RST_STREAM" in error.details():
        return broken()
    # And that is how gRPC sheds a call, anyone's, while messages fill the memory that it may use.
    if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED and "RST_STREAM" in error.details():
        return Error(error.code(), "the daemon has no room for more messages", retry_after=0.1)
    retry_after_ms = dict(error.trailing_metadata() or ()).get("hlod-retry-after-ms", 0)
    return Error(error.code(), error.details() or "", int(retry_after_ms) / 1000)
