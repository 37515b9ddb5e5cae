"""Everything that the package needs of JAX's private names, which any release may change."""

import dataclasses
import functools
import logging
import os
import re
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.interpreters.mlir
import numpy as np
from jax._src import buffer_callback, config, xla_bridge
from jax._src import callback as jax_callback
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jaxlib import _jax, xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from hlod import callbacks

PLATFORM = "hlod"

# The primitives for which hlod takes what JAX emits for a CPU. Some are defined by later imports.
_AS_ON_A_CPU = {"check", "debug_callback", "debug_print", "spsolve"}
_LINEAR_ALGEBRA = [
    linalg.cholesky_p, linalg.eig_p, linalg.eigh_p, linalg.geqp3_p, linalg.geqrf_p,
    linalg.hessenberg_p, linalg.householder_product_p, linalg.lu_p, linalg.ormqr_p, linalg.schur_p,
    linalg.svd_p, linalg.triangular_solve_p, linalg.tridiagonal_p, linalg.tridiagonal_solve_p,
]  # fmt: skip

# For these, JAX's rule for a CPU works around XLA, and the plain one fuses better.
_PLAIN_IN_DROP_IN = {"digamma", "lgamma", "select_and_scatter_add"}

_calling_back = {PLATFORM}  # The platforms that are hlod.

_staged_handlers: dict[str, Mapping[str, Any]] = {}

Options = Callable[[], Mapping[str, str]]


def has_started() -> bool:
    return bool(xla_bridge._backends)


def register_plugin(library: str, options: Options) -> None:
    add_lowerings()
    _record_foreign_handlers()
    _show_own_version()
    xla_bridge.register_plugin(PLATFORM, library_path=library, options=options)
    mlir._platforms_with_donation.append(PLATFORM)


def replace_cpu(library: str, options: Options) -> None:
    name = "hlod_cpu"  # Only jaxlib's table of plugins knows it.
    make_client = xla_bridge.make_pjrt_c_api_client

    def make_cpu() -> Any:
        _warn_of_several_devices()
        return make_client(name, options)

    cpu = dataclasses.replace(xla_bridge._backend_factories["cpu"], factory=make_cpu)
    _add_callbacks()
    _show_own_version()
    rules = mlir._platform_specific_lowerings["cpu"]
    for primitive in [each for each in rules if each.name in _PLAIN_IN_DROP_IN]:
        del rules[primitive]
    _record_foreign_handlers()
    xla_client.load_pjrt_plugin_dynamically(name, library)
    _calling_back.add("cpu")
    xla_bridge._backend_factories["cpu"] = cpu


@functools.cache
def _show_own_version() -> None:
    """jaxlib 0.10 puts a line of its own before a plugin's version, by which programs know hlod."""
    original = _jax.Client.platform_version

    def version(client: Any) -> str:
        return re.sub(r"^PJRT C API\n(?=hlod)", "", original.__get__(client))

    setattr(_jax.Client, "platform_version", property(version))  # noqa: B010


def _warn_of_several_devices() -> None:
    flag = re.search(r"device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    if max(jax.config.values["jax_num_cpu_devices"], int(flag[1]) if flag else 0) > 1:
        logging.getLogger("hlod").warning("hlod has one CPU device, however many are asked for.")


@functools.cache
def _record_foreign_handlers() -> None:
    """JAX holds registrations back until a CPU client is made. jaxlib shows only some stages."""

    def register(name: str, handlers: Any, *arguments: Any) -> None:
        _jax.register_custom_call_target(name, handlers, *arguments)
        if isinstance(handlers, dict):
            _staged_handlers[name] = handlers

    xla_client.register_custom_call_handler("cpu", register)
    xla_client.register_custom_type_handler("cpu", _jax.register_custom_type)


def foreign_handlers(name: str) -> Mapping[str, Any]:
    """Returns the capsules of a function that is registered for `cpu`, by stage."""
    if name.startswith("xla_"):  # These are written against XLA's internals.
        return {}
    handlers = _staged_handlers.get(name) or xla_client.custom_call_targets("cpu").get(name)
    return handlers if isinstance(handlers, dict) else {}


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


class _Rules(dict[Any, Any]):
    """The lowerings of the platform `hlod`."""

    def __contains__(self, primitive: Any) -> bool:
        return super().__contains__(primitive) or primitive.name in _AS_ON_A_CPU

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]


@functools.cache
def add_lowerings() -> None:
    """Adds rules for the primitives that JAX lowers only for the platforms that it knows."""
    xla_bridge._nonexperimental_plugins.add(PLATFORM)  # This also makes the name a known one.
    rules = mlir._platform_specific_lowerings
    rules[PLATFORM] = _Rules(rules[PLATFORM])
    for primitive in _LINEAR_ALGEBRA:
        rule = functools.partial(_call_lapack, primitive, rules["cpu"][primitive].rule)
        mlir.register_lowering(primitive, rule, PLATFORM)
    _add_callbacks()


def _call_lapack(primitive: Any, rule: Any, context: Any, *operands: Any, **options: Any) -> Any:
    """Beyond the CPU's rule, it takes narrow floats, any algorithm, and a subset of the spectrum."""
    if options.get("algorithm") is not linalg.SvdAlgorithm.QR and "algorithm" in options:
        options["algorithm"] = None
    subset = options.get("subset_by_index")
    is_narrow = (
        jax.dtypes.issubdtype(context.avals_in[0].dtype, np.floating)
        and context.avals_in[0].dtype.itemsize < 4
    )
    if subset is None and not is_narrow:
        return rule(context, *operands, **options)

    def in_full(*arrays: Any) -> list[Any]:
        narrow = arrays[0].dtype if is_narrow else None
        wide = [x.astype(np.float32) if x.dtype == narrow else x for x in arrays]
        results = jax.tree.leaves(
            primitive.bind(*wide, **options | ({"subset_by_index": None} if subset else {}))
        )
        if subset:  # That is the last axis of all but the last of an SVD's three results.
            kept = slice(*subset)
            for i, (x, wanted) in enumerate(zip(results, context.avals_out, strict=True)):
                if x.shape != wanted.shape:
                    results[i] = x[..., kept, :] if i == 2 else x[..., kept]
        return [x.astype(y.dtype) for x, y in zip(results, context.avals_out, strict=True)]

    return mlir.lower_fun(in_full, multiple_results=True)(context, *operands)


@functools.cache
def _add_callbacks() -> None:
    """Every kind of callback is lowered by one function, which refuses unknown platforms."""
    original = jax_callback.emit_python_callback

    @functools.wraps(original)
    def emit(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        return (_emit_callback if _is_ours(ctx) else original)(ctx, *args, **kwargs)

    jax_callback.emit_python_callback = emit
    jax.interpreters.mlir.emit_python_callback = emit

    with_buffers = mlir._lowerings[buffer_callback.buffer_callback_p].rule

    def lower_with_buffers(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        return (_emit_buffer_callback if _is_ours(ctx) else with_buffers)(ctx, *args, **kwargs)

    mlir.register_lowering(buffer_callback.buffer_callback_p, lower_with_buffers)


def _is_ours(context: Any) -> bool:
    platforms = context.module_context.platforms
    return len(platforms) == 1 and platforms[0] in _calling_back


def _emit_buffer_callback(
    context: Any,
    *operands: Any,
    callback: Any,
    in_tree: Any,
    out_tree: Any,
    has_side_effect: bool,
    input_output_aliases: Any,
    **_: Any,
) -> Sequence[Any]:
    """The function gets NumPy arrays, which have all that it can ask of XLA's buffers."""
    execution = types.SimpleNamespace(stage=buffer_callback.ExecutionStage.EXECUTE)

    def fill(*arrays: Any) -> list[Any]:
        inputs = list(arrays)
        results = [np.zeros(x.shape, x.dtype) for x in context.avals_out]
        for operand, result in input_output_aliases:
            inputs[operand] = results[result] = np.array(arrays[operand])
        arguments, keywords = jax.tree.unflatten(in_tree, inputs)
        if (
            callback(execution, jax.tree.unflatten(out_tree, results), *arguments, **keywords)
            is not None
        ):
            raise ValueError("buffer_callback callback must not return any values.")
        return results

    avals = context.avals_in, context.avals_out
    return _emit_callback(context, fill, None, operands, *avals, has_side_effect=has_side_effect)[0]


def _emit_callback(
    context: Any,
    callback: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    has_side_effect: bool,
    **placement: Any,
) -> tuple[Sequence[Any], Any, callbacks.Callback]:
    def checked(arguments: callbacks.Arrays) -> callbacks.Arrays:
        return _check_results(callback(*arguments), result_avals)

    context.module_context.add_host_callback(checked)  # The executable then keeps it alive.
    tokens = [token] if token else []
    kinds = [ir.RankedTensorType.get(x.shape, mlir.dtype_to_ir_type(x.dtype)) for x in result_avals]
    results = stablehlo.CustomCallOp(
        [each.type for each in tokens] + kinds,
        [*tokens, *operands],
        call_target_name=ir.StringAttr.get(callbacks.TARGET),
        has_side_effect=ir.BoolAttr.get(has_side_effect),
        backend_config=ir.StringAttr.get(str(callbacks.register(checked))),
    ).results
    return list(results)[len(tokens) :], results[0] if tokens else None, checked


def _check_results(values: Sequence[Any], avals: Sequence[Any]) -> callbacks.Arrays:
    if len(values) != len(avals):
        raise RuntimeError(f"the callback gave {len(values)} results, and declared {len(avals)}")
    results = [np.asarray(value) for value in values]
    results = [x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False) for x in results]
    for number, (result, aval) in enumerate(zip(results, avals, strict=True)):
        if (result.shape, result.dtype) != (aval.shape, aval.dtype):
            raise RuntimeError(
                f"result {number} of the callback is {result.dtype}{list(result.shape)}, "
                f"and was declared as {aval.dtype}{list(aval.shape)}"
            )
    return results
