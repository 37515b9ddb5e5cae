"""The private daemon of a program that names no server."""

import os
import shutil
import threading
from pathlib import Path

import grpc

from hlod import errors

# The longest lease there is: a program that is suspended, as by Ctrl-Z, keeps its arrays.
_FLAGS = ["--log-level", "error", "--lease-seconds", "1e6"]

_lock = threading.Lock()
_address = ""
_process = 0


def address() -> str:
    """Starts the daemon unless it is running. It ends when this process and its forks have."""
    global _address
    with _lock:
        if not _address:
            _address = _start(_find_command())
        return _address


def restart() -> str:
    """Like `address`, but starts another if the last one has ended."""
    global _address
    with _lock:
        if _address and not _is_running():
            _address = ""
    return address()


def _is_running() -> bool:
    try:
        return os.waitpid(_process, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False


def _find_command() -> str:
    packaged = Path(__file__).parent / "bin" / "hlod"
    if command := str(packaged) if packaged.exists() else shutil.which("hlod"):
        return command
    message = "no server is named in HLOD_SERVER, and there is no `hlod` command to start one"
    raise errors.Error(grpc.StatusCode.UNAVAILABLE, message)


def _start(command: str) -> str:
    global _process
    # Nothing closes the lifeline before the process ends, so that exit handlers have the daemon.
    its_input, lifeline = os.pipe()
    greeting, its_output = os.pipe()
    with open(greeting) as lines:
        try:
            _process = os.posix_spawn(
                command,
                [command, "serve", "--private", *_FLAGS],
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, its_input, 0),
                    (os.POSIX_SPAWN_DUP2, its_output, 1),
                ],
                setpgroup=0,  # Ctrl-C is for the program, which may well go on after it.
            )
        except OSError as error:
            os.close(lifeline)
            message = f"cannot start {command}: {error.strerror}"
            raise errors.Error(grpc.StatusCode.UNAVAILABLE, message) from None
        finally:
            os.close(its_input)
            os.close(its_output)
        if found := lines.readline().strip():
            return found
    os.close(lifeline)
    code = os.waitstatus_to_exitcode(os.waitpid(_process, 0)[1])
    message = f"the private daemon, {command}, ended with code {code} and wrote why to stderr"
    raise errors.Error(grpc.StatusCode.UNAVAILABLE, message)
