"""The Python client of hlod. docs/clients.md is the guide."""

from hlod.arrays import Buffer
from hlod.client import Client, Executable, connect
from hlod.errors import Error

__all__ = ["Buffer", "Client", "Error", "Executable", "connect"]
