"""JAX functions that use most of StableHLO, and the forms in which a module of theirs can come.

As a script, it writes them into DIR/text and DIR/bytecode for the fuzzer to start on.
"""

import io
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

X = np.linspace(-2, 3, 24, dtype=np.float32).reshape(4, 6)


def movement(x):
    padded = lax.pad(x.T[::2, ::-1], 7.0, [(1, -1, 1), (0, 2, 0)])
    at = x[0, 0].astype(int)
    return jnp.concatenate([padded, padded]), lax.dynamic_update_slice(
        x, lax.dynamic_slice(x, (at, at), (2, 2)), (1, at)
    )


def indexing(x):
    places = jnp.argsort(x[0])[:3]
    return (
        x[:, places],
        x.at[1, places].add(2),
        jax.vmap(lambda row, i: row[i])(x, jnp.argmax(x, 1)),
    )


def control(x):
    def step(total, row):
        return lax.switch(
            row[0].astype(int), [jnp.sin, lambda t: t * x[0], jnp.abs], total
        ), total.sum()

    return lax.scan(step, x[1], x), lax.while_loop(lambda y: y.sum() < 99, lambda y: y + x * x, x)


def windows(x):
    def loss(image):
        features = lax.conv_general_dilated(
            image, image[..., :2, :3], (1, 2), [(1, 0), (2, 1)], (2, 1), (1, 2)
        )
        return lax.reduce_window(
            features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "SAME"
        ).sum()

    return jax.value_and_grad(loss)(x[None, None]), jnp.cumsum(x, 1)


def products(x):
    return jnp.einsum(
        "bij,bkj->bik", x.reshape(2, 2, 6), x.reshape(2, 2, 6), precision="highest"
    ), jnp.fft.rfft(x)


def types(x):
    eights = ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
    narrow = [
        *(f"float8_{x}" for x in eights),
        "float4_e2m1fn",
        "bfloat16",
        "float16",
        "int8",
        "bool",
    ]
    constants = [
        jnp.array(np.arange(24).reshape(4, 6) % 2 + 1, each)
        for each in [*narrow, jnp.int4, jnp.complex64]
    ]
    return (
        [jnp.abs(x).astype(t) for t in narrow],
        [c.astype(jnp.complex64) + x for c in constants],
        lax.reduce_precision(x, 5, 3),
    )


def chlo(x):
    return (
        lax.top_k(x, 2),
        lax.erf_inv(x / 4),
        jnp.nextafter(x, 1),
        jnp.arccos(x / 4),
        jnp.square(x),
        lax.approx_max_k(x, 2),
    )


def random_numbers(x):
    return jax.random.normal(jax.random.key(x[3, 0].astype(int)), (5,)), lax.optimization_barrier(
        (x, x + 1)
    )


def linear_algebra(x):
    return jnp.linalg.solve(x[:, :4] + 9 * jnp.eye(4), x)


def sharded(x):
    mesh = jax.sharding.Mesh(jax.devices()[:1], "i")
    x = lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P("i")))
    body = lambda y: lax.psum(lax.all_gather(y, "i", tiled=True), "i")  # noqa: E731
    return jax.shard_map(body, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P(), check_vma=False)(
        x
    )


FUNCTIONS = [
    movement,
    indexing,
    control,
    windows,
    products,
    types,
    chlo,
    random_numbers,
    linear_algebra,
    sharded,
]


def forms_of(function):
    module = jax.jit(function).lower(X).compiler_ir("stablehlo")

    def bytecode(version):
        output = io.BytesIO()
        module.operation.write_bytecode(output, desired_version=version)
        return output.getvalue()

    def artifact(version):
        with mlir.make_ir_context():  # Serializing changes the module.
            return stablehlo.serialize_portable_artifact(
                ir.Module.parse(bytecode(6)), version, True
            )

    forms = {
        "text": module.operation.get_asm(enable_debug_info=True),
        "generic": module.operation.get_asm(print_generic_op_form=True),
        "artifact": artifact(stablehlo.get_current_version()),
        **{f"bytecode-{version}": bytecode(version) for version in [0, 4, 6]},
    }
    if function in (movement, control, windows, products):  # These need nothing newer.
        forms["oldest"] = artifact(stablehlo.get_minimum_version())
    return forms


if __name__ == "__main__":
    for each in FUNCTIONS:
        for name, form in forms_of(each).items():
            is_text = isinstance(form, str)
            path = Path(sys.argv[1], "text" if is_text else "bytecode", f"{each.__name__}-{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(form.encode() if is_text else form)
