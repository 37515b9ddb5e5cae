"""The Python client of hlod. docs/clients.md is the guide."""

from hlod import grpc_import  # noqa: F401
from hlod.arrays import Buffer
from hlod.client import Client, ValueFacts, connect
from hlod.errors import Error
from hlod.executable import Executable
from hlod.jax_function import JitFunction, jit
from hlod.jax_plugin import enable
from hlod.local import LocalBuffer, LocalExecutable, load
from hlod.native import plugin_path
from hlod.streaming import StreamingRun

__all__ = [
    "Buffer",
    "Client",
    "Error",
    "Executable",
    "JitFunction",
    "LocalBuffer",
    "LocalExecutable",
    "StreamingRun",
    "ValueFacts",
    "connect",
    "enable",
    "jit",
    "load",
    "plugin_path",
]
