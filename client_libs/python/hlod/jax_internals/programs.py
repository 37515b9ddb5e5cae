"""Lowering a function, and reading what JAX made of it."""

from collections.abc import Hashable
from typing import Any

from jax._src import config
from jax._src.interpreters import mlir
from jaxlib import _jax
from jaxlib.mlir.dialects import stablehlo

from hlod import callbacks
from hlod.jax_internals.lowerings import PLATFORM


def to_hlo(module: bytes) -> bytes:
    """Turns StableHLO into a serialized HloModuleProto."""
    computation = _jax.mlir.mlir_module_to_xla_computation(
        module, use_tuple_args=False, return_tuple=False
    )
    return bytes(computation.as_serialized_hlo_module_proto())


def stablehlo_version() -> list[int]:
    return [int(number) for number in stablehlo.get_current_version().split(".")]


def trace_settings() -> Hashable:
    """Returns all the options in force that change what a function traces to."""
    settings: Hashable = config.trace_context()
    return settings


def lower(traced: Any) -> Any:
    """Returns a Lowered that holds all of its constants."""
    parameters = mlir.LoweringParameters(hoist_constants_as_args=False)
    return traced.lower(lowering_platforms=(PLATFORM,), _private_parameters=parameters)


def has_hoisted_constants(lowered: Any) -> bool:
    """Whether JAX has turned arrays that the function closes over into further arguments."""
    return bool(lowered._lowering.const_args)


def effects_of(lowered: Any) -> tuple[list[callbacks.Callback], int]:
    """Returns a Lowered's host callbacks, and how many tokens it takes and gives to order them."""
    facts = lowered._lowering.compile_args
    return list(facts["host_callbacks"]), len(facts["ordered_effects"])
