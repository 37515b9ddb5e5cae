"""Users' own functions, through jax.ffi."""

import ctypes
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module", autouse=True)
def registered(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    source = Path(__file__).with_name("handlers.cc")
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-I", jax.ffi.include_dir()]
    subprocess.run(["clang++", *flags, source, "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    for name in ["running_sum", "read_attributes"]:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(library, name)))
    library.CounterId.restype = library.CounterInfo.restype = ctypes.c_void_p
    capsules = {"type_id": library.CounterId(), "type_info": library.CounterInfo()}
    jax.ffi.register_ffi_type("counter", {k: jax.ffi.pycapsule(v) for k, v in capsules.items()})
    stages = {"instantiate": library.new_counter, "execute": library.count_later}
    jax.ffi.register_ffi_target("count", {k: jax.ffi.pycapsule(v) for k, v in stages.items()})


def test_layouts():
    by_columns = {"input_layouts": [(1, 0)], "output_layouts": (1, 0)}
    assert_array_equal(jax.ffi.ffi_call("running_sum", X)(X), [[1, 3, 6], [10, 15, 21]])
    assert_array_equal(
        jax.ffi.ffi_call("running_sum", X, **by_columns)(X), [[1, 7, 15], [5, 12, 21]]
    )


def test_an_alias_spares_what_is_read_afterwards():
    call = jax.ffi.ffi_call("running_sum", X, input_output_aliases={0: 0})
    assert_array_equal(jax.jit(lambda x: call(x * 2) - x * 2)(X), [[0, 2, 6], [12, 20, 30]])


@pytest.mark.parametrize("length", [0, 1, 3, 500])
def test_attributes(length):
    numbers = np.arange(length, dtype=np.int32) - 1
    call = jax.ffi.ffi_call("read_attributes", jnp.zeros(5))
    values = call(
        number=-np.inf, text='a"\né', list=numbers, more={"flag": True, "byte": np.uint8(200)}
    )
    assert_array_equal(values, [-np.inf, 1, numbers.sum(), 200, 1])


def test_state_tasks_and_futures():
    count = jax.jit(jax.ffi.ffi_call("count", jnp.zeros(()), has_side_effect=True))
    assert [float(count()) for _ in range(3)] == [1, 2, 3]


def test_errors():
    with pytest.raises(jax.errors.JaxRuntimeError, match="INVALID_ARGUMENT: it takes a matrix"):
        jax.ffi.ffi_call("running_sum", X[0])(X[0]).block_until_ready()
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"unheard_of .* no FFI handler"):
        jax.ffi.ffi_call("unheard_of", X)(X)
