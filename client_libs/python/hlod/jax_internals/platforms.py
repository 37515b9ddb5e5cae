"""Makes the plugin one of JAX's platforms."""

import dataclasses
import functools
import math
import os
import re
from typing import Any

import jax
import jax.interpreters.mlir
from jax._src import xla_bridge
from jax._src.interpreters import mlir
from jax._src.lib import _profiler
from jaxlib import _jax, xla_client

from hlod.jax_internals import executables, foreign, host_callbacks
from hlod.jax_internals.lowerings import PLATFORM, add_lowerings

# For these, JAX's rule for a CPU works around XLA, and the plain one fuses better.
_PLAIN_IN_DROP_IN = {"select_and_scatter_add"}

# JAX's rule for these calls a routine, which hlod turns into a short formula, except in f64. There
# the plain rule's hundreds of operations are better below this many elements, since they fuse.
_MIN_F64_ELEMENTS_FOR_ROUTINE = {"lgamma": math.inf, "digamma": 4096}


def has_started() -> bool:
    return bool(xla_bridge._backends)


def register_plugin(library: str) -> None:
    add_lowerings()
    foreign.record_handlers()
    _show_own_version()
    executables.add_inspection()
    xla_bridge.register_plugin(PLATFORM, library_path=library, options=_options)
    mlir._platforms_with_donation.append(PLATFORM)


def replace_cpu(library: str) -> None:
    name = "hlod_cpu"  # Only jaxlib's table of plugins knows it.
    make_client = xla_bridge.make_pjrt_c_api_client

    def make_cpu() -> Any:
        return make_client(name, {"platform": "cpu", **_options()})

    cpu = dataclasses.replace(xla_bridge._backend_factories["cpu"], factory=make_cpu)
    _show_own_version()
    executables.add_inspection()
    _prefer_plain_rules()
    foreign.record_handlers()
    _profiler.register_plugin_profiler(xla_client.load_pjrt_plugin_dynamically(name, library))
    host_callbacks.lower_for("cpu")
    executables.compile_directly()
    xla_bridge._backend_factories["cpu"] = cpu


def _prefer_plain_rules() -> None:
    rules = mlir._platform_specific_lowerings["cpu"]
    for primitive in list(rules):
        if primitive.name in _PLAIN_IN_DROP_IN:
            del rules[primitive]
        elif least := _MIN_F64_ELEMENTS_FOR_ROUTINE.get(primitive.name):
            plain = mlir._lowerings[primitive]
            rule = functools.partial(_lower_gamma, plain.rule, rules[primitive].rule, least)
            rules[primitive] = dataclasses.replace(plain, rule=rule)


def _lower_gamma(plainly: Any, as_call: Any, least: float, context: Any, x: Any) -> Any:
    array = context.avals_in[0]
    is_large = isinstance(array.size, int) and array.size >= least
    return (as_call if is_large or array.dtype.itemsize < 8 else plainly)(context, x)


@functools.cache
def _show_own_version() -> None:
    """jaxlib 0.10 puts a line of its own before a plugin's version, by which programs know hlod."""
    original = _jax.Client.platform_version

    def version(client: Any) -> str:
        return re.sub(r"^PJRT C API\n(?=hlod)", "", original.__get__(client))

    setattr(_jax.Client, "platform_version", property(version))  # noqa: B010


def _options() -> dict[str, Any]:
    """As on XLA, JAX's own setting comes before the flag, and the last of several flags counts."""
    flags = re.findall(
        r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", "")
    )
    count = jax.config.values["jax_num_cpu_devices"]
    if count < 0 and flags:
        count = int(flags[-1])
    return {"cpu_devices": str(count)} if count > 0 else {}
