"""The handlers that are registered with jax.ffi."""

import functools
from collections.abc import Mapping
from typing import Any

from jaxlib import _jax, xla_client

_staged_handlers: dict[str, Mapping[str, Any]] = {}


@functools.cache
def record_handlers() -> None:
    """JAX holds registrations back until a CPU client is made. jaxlib shows only some stages."""

    def register(name: str, handlers: Any, /, *arguments: Any, **options: Any) -> None:
        _jax.register_custom_call_target(name, handlers, *arguments, **options)
        if isinstance(handlers, dict):
            _staged_handlers[name] = handlers

    xla_client.register_custom_call_handler("cpu", register)
    xla_client.register_custom_type_handler("cpu", _jax.register_custom_type)


def handlers_of(name: str) -> Mapping[str, Any]:
    """Returns the capsules of a function that is registered for `cpu`, by stage."""
    if name.startswith("xla_"):  # These are written against XLA's internals.
        return {}
    handlers = _staged_handlers.get(name) or xla_client.custom_call_targets("cpu").get(name)
    return handlers if isinstance(handlers, dict) else {}
