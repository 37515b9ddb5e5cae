"""Sizes and values at the edges of the CPU's special paths, against NumPy and SciPy."""

import itertools

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import scipy.special
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

random = np.random.default_rng(0)


@pytest.mark.parametrize(
    "dtype", [np.uint8, ml_dtypes.bfloat16, np.float32, np.complex64, np.complex128]
)
@pytest.mark.parametrize("sizes", [(33, 1, 32), (3, 517, 131), (37, 5, 2, 41), (9, 9001)])
def test_transposes_keep_every_bit(run, dtype, sizes):
    x = np.frombuffer(random.bytes(np.prod(sizes) * np.dtype(dtype).itemsize), dtype)
    x = np.nan_to_num(x.reshape(sizes))
    orders = list(itertools.permutations(range(x.ndim)))
    for order, y in zip(orders, run(lambda x: [x.transpose(o) for o in orders], x), strict=True):
        assert y.tobytes() == x.transpose(order).tobytes(), order


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize(
    "sizes", [(2, 3, 2051), (7, 5, 1001), (1003, 5, 7), (301, 33, 4), (13, 17, 9)]
)
def test_skinny_products_in_every_layout(run, dtype, sizes):
    rows, columns, depth = sizes
    a = random.integers(-3, 4, (3, rows, depth)).astype(dtype)
    b = random.integers(-3, 4, (3, depth, columns)).astype(dtype)
    if dtype is np.complex64:
        a, b = a + 1j * a[::-1], b - 1j * b[::-1]
    for left, right in [("bik", "bkj"), ("bki", "bkj"), ("bik", "bjk"), ("ikb", "jkb")]:
        x, y = np.einsum(f"bik->{left}", a), np.einsum(f"bkj->{right}", b)
        product = run(lambda x, y, form=f"{left},{right}->bij": jnp.einsum(form, x, y), x, y)
        assert_array_equal(product, a @ b)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_vectors_of_integers_divide_exactly(run, dtype):
    limits = np.iinfo(dtype)
    near = np.array([limits.min, 0, limits.max // 3, limits.max // 2, limits.max])
    edges = (near[:, None] + np.arange(-4, 5)).astype(dtype).ravel()
    values = np.concatenate([edges, random.integers(limits.min, limits.max, 99).astype(dtype)])
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    quotient, remainder = run(lambda a, b: (lax.div(a, b), lax.rem(a, b)), a, b)
    wide, divisor = a.astype(np.int64), np.where(b == 0, 1, b).astype(np.int64)
    left = np.fmod(wide, divisor)
    assert_array_equal(remainder, np.where(b == 0, a, left))
    assert_array_equal(quotient, np.where(b == 0, -1, (wide - left) // divisor).astype(dtype))


@pytest.mark.parametrize("length", [37, 79, 83, 97, 107, 131, 530, 79 * 73, 2 * 163])
def test_ffts_with_large_prime_factors(run, length):
    x = random.standard_normal((3, length))
    whole, half = run(lambda x: (jnp.fft.fft(x), jnp.fft.rfft(x.astype(np.float32))), x)
    assert_allclose(whole, np.fft.fft(x), atol=1e-13 * length**0.5)
    assert_allclose(half, np.fft.rfft(x), atol=5e-6 * length**0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sines_of_large_angles_beside_their_zeros(run, dtype):
    x = (np.round(np.geomspace(1e4, 1e15, 20_000)) * np.longdouble(np.pi / 2)).astype(dtype)
    sine, cosine = run(lambda x: (jnp.sin(x), jnp.cos(x)), x)
    for got, function in (sine, np.sin), (cosine, np.cos):
        np.testing.assert_array_max_ulp(got, function(x.astype(np.longdouble)).astype(dtype), 4)


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_gamma_functions_that_jax_calls(client, name):
    zeros = np.float32([1, 2, 1.4616321, -0.504083, -2.4570247, -2.7476826, -3.1435808])
    near_zeros = (zeros.view(np.int32)[:, None] + np.arange(-99, 99, dtype=np.int32)).ravel()
    normal = np.arange(0x00800000, 0x7F800000, 9973, dtype=np.int32).view(np.float32)
    special = np.float32([0, -0.0, -1, -2, np.inf, np.nan])
    x = np.concatenate([near_zeros.view(np.float32), normal, -normal, special])
    module = f"""ENTRY main {{
      x = f32[{x.size}] parameter(0)
      ROOT y = f32[{x.size}] custom-call(x), custom_call_target="cpu_{name}_ffi"
    }}"""
    got = client.compile(module).execute(x)[0].numpy()
    exact = scipy.special.gammaln if name == "lgamma" else scipy.special.digamma
    with np.errstate(over="ignore"):
        want = exact(x.astype(np.float64)).astype(np.float32)
    is_finite = np.isfinite(want)
    np.testing.assert_array_max_ulp(got[is_finite], want[is_finite], 2)
    assert_array_equal(got[~is_finite], want[~is_finite])


def test_a_join_along_the_first_axis_is_shared_out(run):
    x, y = random.standard_normal((2, 100_003))
    joined = run(lambda x, y: jnp.stack([x * y + 1, x - y * y, jnp.tanh(x)]), x, y)
    assert_allclose(joined, [x * y + 1, x - y * y, np.tanh(x)], atol=1e-14)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, ml_dtypes.bfloat16, np.float32, np.int64])
@pytest.mark.parametrize("sizes", [(17,), (3, 37), (20_011,), (45, 5)])
def test_stacks_along_a_new_last_axis(run, dtype, sizes):
    x = random.integers(0, 2 if dtype is np.bool_ else 99, (9, *sizes)).astype(dtype)
    stacks = run(lambda x: [jnp.stack([*x[1:n, ::-1], x[0] * x[0]], -1) for n in (2, 3, 4, 9)], x)
    for y in stacks:
        assert_array_equal(y, np.stack([*x[1 : y.shape[-1], ::-1], x[0] * x[0]], -1))


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.bfloat16, np.float32, np.complex128])
@pytest.mark.parametrize("length", [9, 64, 1003])
def test_repeated_and_spread_elements(run, dtype, length):
    x = random.integers(1, 99, (3, length)).astype(dtype)

    def spread(x, n):
        return lax.pad(x, x[0, 0] * 0, [(0, 0, 0), (n - 1, 1, n - 1)])

    counts = 2, 3, 4, 8
    repeated, padded = run(
        lambda x: ([x.repeat(n, 1)[:, 1:] for n in counts], [spread(x, n) for n in counts]), x
    )
    for n, y, z in zip(counts, repeated, padded, strict=True):
        assert_array_equal(y, x.repeat(n, 1)[:, 1:])
        assert_array_equal(z[:, n - 1 : -1 : n], x)
        assert np.count_nonzero(z) == x.size


@pytest.mark.parametrize("rows", [1, 5, 16])
def test_weights_packed_into_words(run, rows):
    words = random.integers(-(1 << 31), 1 << 31, (64, 160)).astype(np.int32)
    x = random.integers(-1, 2, (rows, 512)).astype(ml_dtypes.bfloat16)

    def unpack(words):
        return (((words[:, None] >> np.arange(0, 32, 4, np.int32)[:, None]) & 15) - 8).reshape(
            512, -1
        )

    def product(x, words):
        return jnp.dot(x, unpack(words).astype(x.dtype), preferred_element_type=np.float32)

    assert_array_equal(run(product, x, words), x.astype(np.float32) @ unpack(words))


@pytest.mark.parametrize("rows", [33, 1001, 30_011])
@pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 8])
def test_short_rows_with_what_rows_and_columns_share(run, rows, length):
    x = random.integers(-9, 10, (rows, length)).astype(np.float32)

    def mix(numpy, x, column, row):
        shifted = numpy.pad(x, [(0, 0), (1, 0)])[:, :-1]
        return (x - column[:, None]) * row + x[:, ::-1] * shifted + x.max(1, keepdims=True)

    arguments = x, x.sum(1), x[0]
    assert_array_equal(run(lambda *all: mix(jnp, *all), *arguments), mix(np, *arguments))
