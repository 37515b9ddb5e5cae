"""The way around jaxlib's compile call must give the executable that the call would."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import compiler

from hlod.jax_internals import executables

TYPES = ["bool", "int4", "uint8", "bfloat16", "complex64", "float4_e2m1fn", "float8_e8m0fnu"]


def header_of(executable):
    return executable.client.serialize_executable(executable).partition(b"hlod executable")[0]


@pytest.mark.parametrize("donated", [(), (0,)])
def test_jaxlib_knows_as_much_as_after_its_own_compile(donated):
    arguments = [jnp.ones((2, 3)), *(jax.ShapeDtypeStruct((), jnp.dtype(x)) for x in TYPES)]
    function = jax.jit(lambda a, *rest: (a + 1, a[:0], *rest), donate_argnums=donated)
    module = function.lower(*arguments).compiler_ir()
    device = jax.devices()[0]
    options = compiler.get_compile_options(1, 1, device_assignment=np.array([[0]]))
    call = device.client, module, arguments[0].sharding._internal_device_list, options, []
    direct = executables._load(*call)
    standard = compiler.backend_compile_and_load.__wrapped__(*call)
    assert header_of(direct) == header_of(standard)
