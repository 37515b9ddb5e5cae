"""JAX programs at sizes that reach each GPU schedule and each form of a library call.

Their values are small whole numbers, so all but the FFTs are exact in any order of summation.
"""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

PROGRAMS = {}


def numbers(*shape, dtype="float32", low=-3, high=4):
    return np.random.default_rng(sum(shape)).integers(low, high, shape).astype(jnp.dtype(dtype))


def add(name, function, *arguments):
    PROGRAMS[name] = function, arguments


for dtype in ["int8", "bfloat16", "float32", "float64", "complex64"]:
    add(
        f"map-{dtype}",
        lambda x, y: x * y[:, None] + x[::-1],
        numbers(300, 128, dtype=dtype),
        numbers(300, dtype=dtype),
    )
    add(
        f"transpose-{dtype}",
        lambda x: x.transpose(0, 3, 1, 2) * 2,
        numbers(2, 5, 9, 70, dtype=dtype),
    )
for dtype in ["bfloat16", "float32"]:
    add(f"transpose-wide-{dtype}", lambda x: x.mT + 1, numbers(3, 100, 140, dtype=dtype))
    for shape in (3000, 24), (12, 4104):
        add(
            f"columns-{shape}-{dtype}",
            lambda x: (x.sum(0, np.float32), x.argmin(0), x * 2),
            numbers(*shape, dtype=dtype),
        )
add("pad", lambda x: jnp.pad(x, ((1, 2), (3, 1)))[:, 1:129] + 1, numbers(300, 128))
add(
    "concatenate",
    lambda x, y: jnp.concatenate([x + 1, y * 2], 1),
    numbers(300, 128),
    numbers(300, 4),
)
add(
    "concatenate-many",
    lambda x: jnp.concatenate([x[:, :n] for n in range(1, 17)], 1),
    numbers(9, 16),
)
add(
    "update-slice",
    lambda x, y, i: lax.dynamic_update_slice(x, y, (i, i)),
    numbers(310, 140),
    numbers(300, 128),
    np.int32(3),
)

for shape, axes in [
    ((70_001,), 0),
    ((3, 40_000), 1),
    ((300, 132), 1),
    ((1000, 13), 1),
    ((20_000, 3), 0),
    ((600, 100), 0),
    ((20, 70, 33), (0, 2)),
]:
    x = numbers(*shape)
    add(f"sum-{shape}", lambda x, axes=axes: (x.sum(axes), (x * x).max(axes), x + 1), x)
    if isinstance(axes, int):
        add(
            f"argmax-{shape}",
            functools.partial(jnp.argmax, axis=axes),
            np.where(np.arange(x.size).reshape(shape) % 997 > 994, np.nan, x),
        )
        add(
            f"cumsum-{shape}",
            lambda x, axes=axes: (lax.cumsum(x, axes), lax.cummax(x, axes, reverse=True)),
            x,
        )

for dtype, how in [
    *itertools.product(["int8", "float16", "float32", "int64"], ["set", "add", "max"]),
    ("complex128", "add"),
    ("complex64", "multiply"),
]:
    add(
        f"scatter-{how}-{dtype}",
        lambda x, i, y, how=how: getattr(x.at[i], how)(y, mode="drop"),
        numbers(51, 3, dtype=dtype),
        numbers(300, dtype="int32", low=0, high=55),
        numbers(300, 3, dtype=dtype, low=-1, high=2),
    )

for shape in [(700, 5), (3, 2048), (2, 9001)]:
    add(
        f"sort-{shape}",
        lambda x: (jnp.argsort(x), lax.top_k(x, 4)),
        numbers(*shape, low=-99, high=99),
    )
for dtype, shape in ("float32", (2, 18_432)), ("int64", (80_001,)):
    add(
        f"radix-sort-{dtype}",
        jnp.argsort,
        numbers(*shape, dtype=dtype, low=-9999, high=9999) * 70_001,
    )
add("sort-int64", jnp.sort, numbers(5000, dtype="int64", low=-(2**40), high=2**40))

for form, dtype in [
    *itertools.product(
        ["mk,kn->mn", "km,kn->mn", "mk,nk->nm", "mbk,bkn->bmn", "mkb,knb->bnm"], ["float32"]
    ),
    *itertools.product(
        ["bmk,bnk->bmn"], ["float16", "bfloat16", "float64", "complex64", "int8", "int32"]
    ),
]:
    sizes = {"b": 3, "m": 37, "n": 41, "k": 26}
    sides = form.split("->")[0].split(",")
    add(
        f"dot-{form}-{dtype}",
        functools.partial(jnp.einsum, form),
        *(numbers(*map(sizes.get, side), dtype=dtype) for side in sides),
    )
add(
    "dot-bfloat16-to-float32",
    functools.partial(jnp.dot, preferred_element_type=jnp.float32),
    numbers(40, 300, dtype="bfloat16", high=90),
    numbers(300, 24, dtype="bfloat16", high=90),
)
for left, right, result in [
    ("int8", "int8", "int32"),
    ("float8_e4m3fn", "float8_e5m2", "bfloat16"),
    ("float8_e4m3fn", "float8_e4m3fn", "float32"),
    ("float8_e5m2", "float8_e5m2", "float32"),
]:
    add(
        f"dot-{left}-{right}",
        lambda x, y, result=result: lax.dot(x, y, preferred_element_type=result),
        numbers(48, 32, dtype=left),
        numbers(32, 64, dtype=right),
    )
for dtype in ["bfloat16", "float32", "float64"]:
    add(
        f"dot-with-sums-{dtype}",
        lambda x, w, row: (x @ w + row, x + x @ w.T),
        numbers(2, 20, 48, dtype=dtype, low=-1, high=2),
        numbers(48, 48, dtype=dtype),
        numbers(48, dtype=dtype),
    )


def convolution_with_gradients(x, w, **options):
    y, pull_back = jax.vjp(functools.partial(lax.conv_general_dilated, **options), x, w)
    return y, *pull_back(jnp.sign(y))


NHWC = ("NHWC", "HWIO", "NHWC")
for name, x, w, options in [
    ("same", (2, 12, 10, 5), (3, 3, 5, 8), {"dimension_numbers": NHWC}),
    (
        "strided",
        (2, 12, 10, 5),
        (3, 3, 5, 8),
        {"dimension_numbers": NHWC, "window_strides": (2, 2)},
    ),
    ("dilated", (2, 5, 12, 10), (8, 5, 3, 2), {"rhs_dilation": (2, 3), "padding": "VALID"}),
    ("grouped", (2, 8, 9, 9), (8, 4, 3, 3), {"feature_group_count": 2}),
    (
        "depthwise",
        (2, 9, 9, 6),
        (3, 3, 1, 6),
        {"dimension_numbers": NHWC, "feature_group_count": 6},
    ),
    ("1d", (2, 5, 40), (8, 5, 4), {"window_strides": (3,)}),
    ("3d", (1, 4, 5, 6, 7), (4, 4, 2, 3, 3), {"window_strides": (1, 1, 1)}),
]:
    function = functools.partial(
        convolution_with_gradients, **{"window_strides": (1, 1), "padding": "SAME"} | options
    )
    for dtype in ["float16", "float32", "float64"] if name == "same" else ["float32"]:
        add(
            f"convolution-{name}-{dtype}",
            function,
            numbers(*x, dtype=dtype),
            numbers(*w, dtype=dtype),
        )

for dtype in ["float32", "float64"]:
    add(
        f"fft-{dtype}",
        # The last is no real signal's spectrum.
        lambda x: (
            jnp.fft.rfft2(x),
            jnp.fft.ifftn(x),
            jnp.fft.fft(x),
            jnp.fft.irfftn(x + 1j * x[::-1]),
        ),
        numbers(3, 10, 7, dtype=dtype),
    )


def step(x):
    return (x.T + x.sum(0) + lax.cumsum(x, 1)) % 7


for side in [20, 300]:
    add(
        f"counted-loop-{side}",
        lambda x: lax.fori_loop(0, 35 if x.size < 1000 else 3, lambda _, x: step(x), x),
        numbers(side, side),
    )
add("loop-of-products", lambda x: lax.fori_loop(0, 53, lambda _, y: y @ x % 5, x), numbers(40, 40))
add(
    "loop-with-branches",
    lambda x, n: lax.while_loop(
        lambda state: state[0] < n,
        lambda state: (
            state[0] + 1,
            lax.switch(state[0] % 3, [step, jnp.sort, lambda y: y @ x % 5], state[1]),
        ),
        (0, x),
    ),
    numbers(40, 40),
    np.int32(8),
)


def centred(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted * shifted.sum(-1, keepdims=True)


def squared_then_centred(x):
    """The product is too costly to compute twice, so it stays in a tile."""
    y = jnp.round(jnp.exp2(x) * 8)
    return y - y.max(-1, keepdims=True), y.sum(-1)


for shape in [(600, 100), (70, 1501), (64, 9000)]:
    add(f"rows-{shape}", centred, numbers(*shape))
    add(f"rows-kept-{shape}", squared_then_centred, numbers(*shape))
add("top-k-in-rounds", lambda x: lax.top_k(x, 700), numbers(2, 20_001, low=-9999, high=9999))
add(
    "long-loop",
    lambda x, n: lax.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] * 3 % 7), (0, x)),
    numbers(3),
    np.int32(12_345),
)
for dtype, rank in ("float64", 2), ("float32", 3):
    last = "N" + "HWD"[:rank] + "C"
    add(
        f"convolution-already-canonical-{dtype}",
        functools.partial(
            lax.conv_general_dilated,
            window_strides=[1] * rank,
            padding="SAME",
            dimension_numbers=(last, last.replace("N", "O").replace("C", "I"), last),
        ),
        numbers(2, *[6] * rank, 5, dtype=dtype),
        numbers(8, *[3] * rank, 5, dtype=dtype),
    )


def compile_program(client, name, target):
    """Returns the executable and its arguments."""
    function, arguments = PROGRAMS[name]
    with jax.enable_x64():
        return client.compile(jax.jit(function).lower(*arguments), target=target), arguments


def check(client, name, target):
    """Compares with the cpu target, in several runs, of which later ones may replay graphs."""
    reference, arguments = compile_program(client, name, "cpu")
    wanted = [each.numpy() for each in reference.execute(*arguments)]
    executable = compile_program(client, name, target)[0]
    buffers = [client.put(each) for each in arguments]
    for _ in range(3):
        for got, want in zip(
            [each.numpy() for each in executable.execute(*buffers)], wanted, strict=True
        ):
            if name.startswith("fft"):
                np.testing.assert_allclose(got, want, rtol=0, atol=1e3 * np.finfo(want.dtype).eps)
            else:
                np.testing.assert_array_equal(got, want, strict=True)


def check_tf32(client, target):
    x = np.full((256, 256), 1 + 2**-20, np.float32), np.eye(256, dtype=np.float32)
    for precision, want in ("default", 1), ("highest", 1 + 2**-20):
        lowered = jax.jit(functools.partial(jnp.dot, precision=precision)).lower(*x)
        np.testing.assert_array_equal(client.compile(lowered, target).execute(*x)[0].numpy(), want)


def check_math(client, target):
    """The functions that divide by way of the GPU's estimate of a reciprocal."""
    magnitudes = np.exp2(np.random.default_rng(0).uniform(-30, 6, 20_000))
    x = np.float32([*magnitudes, *-magnitudes, 0, -0.0, 1, 3e38, np.inf, -np.inf, np.nan])
    for function, exact in [
        (jnp.tanh, np.tanh),
        (jnp.log, np.log),
        (jnp.log1p, np.log1p),
        (lax.erf, np.vectorize(math.erf)),
    ]:
        got = client.compile(jax.jit(function).lower(x), target).execute(x)[0].numpy()
        with np.errstate(all="ignore"):
            np.testing.assert_array_max_ulp(got, np.float32(exact(np.float64(x))), 3)


def check_collectives(client, target):
    """On all of the machine's GPUs, of which there may be one."""
    count = sum(x.target.startswith(target + ":") for x in client.devices(with_simulated=True))
    ring = ",".join(f"{{{i},{(i + 1) % count}}}" for i in range(count))
    text = f"""
    sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }}
    ENTRY main {{
      x = f32[{count}] parameter(0)
      total = f32[{count}] all-reduce(x), replica_groups={{}}, to_apply=sum
      all = f32[{count * count}] all-gather(x), replica_groups={{}}, dimensions={{0}}
      own = f32[1] reduce-scatter(x), replica_groups={{}}, dimensions={{0}}, to_apply=sum
      column = f32[{count}] all-to-all(x), replica_groups={{}}, dimensions={{0}}
      last = f32[{count}] collective-permute(x), source_target_pairs={{{ring}}}
      ROOT r = f32[{count * (count + 3) + 1}]
        concatenate(total, all, own, column, last), dimensions={{0}}
    }}"""
    x = numbers(count, count)
    for i, got in enumerate(client.compile(text, target, replicas=count).execute(*x)):
        want = [x.sum(0), x.ravel(), [x[:, i].sum()], x[:, i], x[i - 1]]
        np.testing.assert_array_equal(got.numpy(), np.concatenate(want))


def check_attention(client, target):
    """Its scores are large enough to be swept, or in bf16 to go to cuDNN."""
    qkv = np.random.default_rng(0).normal(size=(3, 1, 4096, 1, 16))
    for dtype, is_causal, error in (np.float32, False, 1e-5), (jnp.bfloat16, True, 0.04):
        attend = jax.jit(functools.partial(jax.nn.dot_product_attention, is_causal=is_causal))
        with jax.default_matmul_precision("highest"):
            lowered = attend.lower(*qkv.astype(dtype))
        ours, reference = (client.compile(lowered, each) for each in (target, "cpu"))
        assert ours.temp_bytes < 4 * 4096**2
        got, want = (
            np.float32(x.execute(*qkv.astype(dtype))[0].numpy()) for x in (ours, reference)
        )
        np.testing.assert_allclose(got, want, atol=error)


def factorise(a, b):
    """Gives what does not depend on the signs of vectors."""
    square = a.mT.conj() @ a
    q, r = jnp.linalg.qr(a)
    u, s, v = jnp.linalg.svd(a, full_matrices=False)
    values, vectors = jnp.linalg.eigh(square)
    return (
        jnp.linalg.cholesky(square),
        jnp.linalg.solve(square, b),
        lax.linalg.triangular_solve(r, b.mT, conjugate_a=True, transpose_a=True),
        jax.scipy.linalg.lu_factor(a.mT)[0],
        q @ r,
        (u * s[..., None, :]) @ v,
        jnp.linalg.svd(a, compute_uv=False),
        (vectors * values[..., None, :]) @ vectors.mT.conj(),
    )


def check_linear_algebra(client, target):
    """At sizes that go to cuSOLVER. The last matrix is not finite."""
    real, imaginary = np.random.default_rng(0).normal(size=(2, 2, 200, 96))
    for a in np.float32(real), real + 1j * imaginary, np.where(real > 3.5, np.nan, real):
        arguments = a, a[:, :96, :3]
        with jax.enable_x64(), jax.default_matmul_precision("highest"):
            lowered = jax.jit(factorise).trace(*arguments).lower(lowering_platforms=("cpu",))
        got, want = (client.compile(lowered, x).execute(*arguments) for x in (target, "cpu"))
        for x, y in zip(got, want, strict=True):
            if np.isfinite(y).all():
                error = 500 * np.finfo(a.dtype).eps * np.abs(y).max()
                np.testing.assert_allclose(x, y, atol=error, rtol=0)
            else:
                assert not np.isfinite(x).all()
