"""What the plugin asks of Python. client_libs/pjrt/hooks.h is the other side."""

import atexit
import ctypes
import logging
import os
import signal
import struct
import traceback
from collections.abc import Callable
from typing import Any

import grpc

from hlod import arrays, callbacks, embedded, native
from hlod.jax_internals import foreign
from hlod.protos import service_pb2 as pb

_log = logging.getLogger("hlod")
_hooks: list[Any] = []  # The library calls them until the process ends.
_has_warned = False


def install() -> None:
    if _hooks:
        return
    _hooks.extend(
        [
            _hook(_call_back, "a host callback failed"),
            _hook(_find_foreign_function, "JAX's foreign functions cannot be read"),
            _hook(_private_daemon, "there is no daemon to compile"),
            _hook(_interrupts, "the handler of SIGINT cannot be read"),
        ]
    )
    native.library().hlod_set_hooks((native.Hook * len(_hooks))(*_hooks))
    atexit.register(native.library().hlod_stop_watching)


def _call_back(outfeed: bytes) -> bytes:
    results = callbacks.call([arrays.from_tensor(x) for x in pb.Feed.FromString(outfeed).leaves])
    return pb.Feed(leaves=map(arrays.to_tensor, results)).SerializeToString()


def _find_foreign_function(name: bytes) -> bytes:
    """Returns the address of its handler for each stage, or 0."""
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsules = foreign.handlers_of(name.decode())
    stages = ["instantiate", "prepare", "initialize", "execute"]
    return struct.pack(
        "4P", *(address_of(capsules[x], None) if x in capsules else 0 for x in stages)
    )


def _private_daemon(cause: bytes) -> bytes:
    global _has_warned
    if (server := os.environ.get("HLOD_SERVER")) and not _has_warned:
        _has_warned = True
        why = cause.decode(errors="replace")
        _log.warning("hlod: %s is out of reach, so a private daemon compiles. (%s)", server, why)
    return embedded.restart().encode()


def _interrupts(_: bytes) -> bytes:
    return b"1" if signal.getsignal(signal.SIGINT) is signal.default_int_handler else b""


def _hook(function: Callable[[bytes], bytes], failure: str) -> Any:
    library = native.library()

    # ctypes only prints what a hook raises. No call follows the `try`, so no Ctrl-C is lost.
    def call(question: int, size: int, destination: int) -> None:
        try:
            answer = function(ctypes.string_at(question, size))
            library.hlod_answer(destination, 0, answer, len(answer))
        except BaseException:
            answer = f"{failure}: {traceback.format_exc()}".encode(errors="replace")
            library.hlod_answer(destination, grpc.StatusCode.UNKNOWN.value[0], answer, len(answer))

    return native.Hook(call)
