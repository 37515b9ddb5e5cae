"""The one exception that the package raises."""

import grpc


class Error(Exception):
    """A failure of the daemon, of the way to it, or of what the caller gave."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def invalid(message: str) -> Error:
    return Error(grpc.StatusCode.INVALID_ARGUMENT, message)


def from_rpc(error: grpc.RpcError) -> Error:
    return Error(error.code(), error.details() or "")
