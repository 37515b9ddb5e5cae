"""Lowering a function, and reading what JAX made of it."""

import io
from collections.abc import Hashable
from typing import Any

from jax._src import config
from jax._src.interpreters import mlir

from hlod import callbacks
from hlod.jax_internals.lowerings import PLATFORM

# The last version of MLIR's bytecode that names an operation's attributes.
_BYTECODE_VERSION = 4


def bytecode_of(module: Any) -> bytes:
    """Writing it as it is takes a tenth of the time that a portable artifact does."""
    output = io.BytesIO()
    module.operation.write_bytecode(output, desired_version=_BYTECODE_VERSION)
    return output.getvalue()


def bytecode_of_lowered(lowered: Any) -> bytes:
    module = lowered.compiler_ir("stablehlo")
    shapes = lowered._lowering.compile_args.get("shape_poly_state")
    return bytecode_of(
        mlir.refine_polymorphic_shapes(module) if shapes and shapes.uses_dim_vars else module
    )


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
