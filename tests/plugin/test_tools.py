"""What JAX users inspect programs with. tests/drop_in runs these too."""

import gzip
import inspect
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from numpy.testing import assert_array_equal

A = np.ones((64, 64), np.float32)


def layer(a):
    with jax.named_scope("attention"):
        return jnp.tanh(a @ a).sum(0)


def test_text_and_cost():
    compiled = jax.jit(layer).lower(A).compile()
    assert "fusion(" in compiled.as_text()
    costs = compiled.cost_analysis()
    assert costs == jax.jit(layer).lower(A).cost_analysis()
    assert (costs["flops"], costs["transcendentals"]) == (2 * 64**3 + 63 * 64, 64 * 64)


def test_memory_in_use():
    device = jax.devices()[0]
    before = device.memory_stats()["bytes_in_use"]
    array = jax.device_put(np.ones(1 << 24, np.uint8)).block_until_ready()
    assert device.memory_stats()["bytes_in_use"] - before > 0.9 * array.nbytes


def test_host_memory():
    host = jnp.zeros(1).sharding.with_memory_kind("pinned_host")
    parked = jax.jit(lambda a: a + 1, out_shardings=host)(A)
    assert parked.sharding.memory_kind == "pinned_host"
    back = jax.device_put(parked, host.with_memory_kind("device"))
    assert back.sharding.memory_kind == "device"
    assert_array_equal(back, A + 1)


@pytest.mark.parametrize("size", [3, 1 << 19])
def test_constants_and_serialization(size):
    table = np.arange(size, dtype=np.float32)
    inner = jax.jit(lambda i: jnp.asarray(table)[i])
    traced = jax.jit(lambda i, x: inner(i) + x, donate_argnums=1).trace(2, jnp.float32(0))
    whole = jax.interpreters.mlir.LoweringParameters(hoist_constants_as_args=False)
    compiled = traced.lower(_private_parameters=whole).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert (compiled(2, jnp.float32(1)), loaded(size - 1, jnp.float32(1))) == (3, size)


def test_a_trace_has_the_users_names_and_lines(tmp_path):
    function = jax.jit(layer)
    function(A).block_until_ready()
    with jax.profiler.trace(tmp_path, create_perfetto_trace=True):
        function(A).block_until_ready()
    with gzip.open(next(tmp_path.rglob("perfetto_trace.json.gz"))) as file:
        steps = [x for x in json.load(file)["traceEvents"] if "hlo_op" in x.get("args", {})]
    (product,) = [x for x in steps if x["name"].endswith("attention/dot_general")]
    assert product["dur"] > 0
    assert product["args"]["source"].endswith(f"test_tools.py:{layer.__code__.co_firstlineno + 2}")


def test_a_compile_error_names_the_line():
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(jax.errors.JaxRuntimeError, match=rf"unheard_of.*test_tools.py:{line}"):
        jax.jit(lambda a: jax.ffi.ffi_call("unheard_of", a)(a))(A).block_until_ready()
