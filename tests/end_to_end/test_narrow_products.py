"""Weights in their own narrow types, at sizes where they are streamed or converted in blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import hlod
import modules

DEPTH, COLUMNS, GROUP = 544, 1030, 32
TYPES = [jnp.bfloat16, jnp.float16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int8, jnp.int4]


def whole_numbers(*shape, limit=4):
    return np.random.default_rng(sum(shape)).integers(-limit, limit, shape).astype(np.float32)


def plain(x, w, scales):
    return x @ w.astype(x.dtype)


def by_column(x, w, scales):
    return x @ w.astype(x.dtype) * scales[0]


def by_group(x, w, scales):
    groups = w.astype(x.dtype).reshape(-1, GROUP, COLUMNS) * scales[:, None]
    return x @ groups.reshape(w.shape)


@pytest.mark.parametrize("form", [plain, by_column, by_group])
@pytest.mark.parametrize("dtype", TYPES)
def test_any_rows_in_either_layout(client, dtype, form):
    w, scales = whole_numbers(DEPTH, COLUMNS), 2 ** whole_numbers(DEPTH // GROUP, COLUMNS, limit=2)
    inputs = [whole_numbers(rows, DEPTH) for rows in (1, 3, 16, 45)]

    def products(inputs, w, transposed, scales):
        return [[form(x, w, scales), form(x, transposed.T, scales)] for x in inputs]

    results = hlod.jit(products, client=client)(
        inputs, w.astype(dtype), np.ascontiguousarray(w.T).astype(dtype), scales
    )
    for x, both in zip(inputs, results, strict=True):
        for result in both:
            assert_array_equal(result.numpy(), form(x, w, scales))


@pytest.mark.parametrize("rows", [1, 5, 40])
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.int8])
def test_stacked_layers(client, dtype, rows):
    x, layers = whole_numbers(rows, DEPTH), whole_numbers(3, DEPTH, DEPTH)

    def model(x, layers):
        return lax.scan(lambda x, w: (x @ w.astype(x.dtype) % 7, None), x, layers)[0]

    result = hlod.jit(model, client=client)(x, layers.astype(dtype))
    assert_array_equal(result.numpy(), jax.jit(model)(x, layers))


@pytest.mark.parametrize("rows", [1, 40])
def test_no_wide_copy_is_made(client, rows):
    x = jax.ShapeDtypeStruct((rows, 4096), np.float32)
    w = jax.ShapeDtypeStruct((4096, 4096), np.int8)
    assert client.compile(modules.proto_of(lambda x, w: x @ w, x, w)).temp_bytes < w.size / 4


@pytest.mark.parametrize("rows", [1, 7, 50])
@pytest.mark.parametrize("left", [np.int8, np.uint8, np.int16])
def test_integer_products_are_exact_and_wrap(client, left, rows):
    random, limits = np.random.default_rng(0), np.iinfo(left)
    a = random.choice([limits.min, limits.max, 1], (rows, 2051)).astype(left)
    b = random.choice([-128, 127, 3], (2051, 150)).astype(np.int8)
    multiply = hlod.jit(lambda a, b: lax.dot(a, b, preferred_element_type=np.int32), client=client)
    assert_array_equal(multiply(a, b).numpy(), a.astype(np.int32) @ b.astype(np.int32))


def wide_product(a, b):
    return jnp.matmul(a, b.astype(a.dtype), preferred_element_type=np.float32)


@pytest.mark.parametrize("flip_a", [False, True])
@pytest.mark.parametrize("flip_b", [False, True])
def test_an_infinity_reaches_only_its_own_row_or_column(client, flip_a, flip_b):
    a, b = whole_numbers(3, 37, 547), whole_numbers(3, 547, 75)
    a[0, 36, 546], a[1, 1, 0], b[2, 546, 74], b[1, 0, 33] = np.inf, np.nan, -np.inf, np.inf
    multiply = hlod.jit(
        lambda a, b: wide_product(a.mT if flip_a else a, b.mT if flip_b else b), client=client
    )
    given = ((x.mT if flips else x).astype(jnp.bfloat16) for x, flips in ((a, flip_a), (b, flip_b)))
    with np.errstate(invalid="ignore"):
        assert_array_equal(multiply(*given).numpy(), np.einsum("bik,bkj->bij", a, b))


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int8, jnp.uint8])
def test_each_byte_keeps_its_value_beside_bf16(client, dtype):
    w = np.zeros((DEPTH, COLUMNS), np.uint8)
    w[7] = np.arange(COLUMNS) % 256
    x = np.ones((40, DEPTH), jnp.bfloat16)
    result = hlod.jit(wide_product, client=client)(x, w.view(dtype)).numpy()
    assert_array_equal(result[39], w[7].view(dtype).astype(np.float32))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window_strides": (2, 3), "padding": "VALID"},
        {"rhs_dilation": (2, 1)},
        {"lhs_dilation": (2, 5), "padding": ((2, 1), (0, 3))},
        {"feature_group_count": 2},
    ],
)
@pytest.mark.parametrize(("dtype", "sums"), [(jnp.bfloat16, np.float32), (np.int8, np.int32)])
def test_convolutions_read_narrow_operands(client, dtype, sums, options):
    x = whole_numbers(2, 19, 23, 40 * options.get("feature_group_count", 1))
    w = whole_numbers(3, 3, 40, 70)
    settings = {"window_strides": (1, 1), "padding": "SAME"} | options

    def convolve(x, w, sums=sums):
        return lax.conv_general_dilated(
            x,
            w,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            preferred_element_type=sums,
            **settings,
        )

    result = hlod.jit(convolve, client=client)(x.astype(dtype), w.astype(dtype))
    assert_array_equal(result.numpy(), convolve(x, w, np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("size", [3, 8, 13, 16, 17, 33, 64, 65])
def test_a_codebook_of_any_small_size(client, size, dtype):
    table = np.arange(size, dtype=dtype) * 7 - 20
    codes = whole_numbers(9, 331, limit=size + 2).astype(np.int32)

    def decode(table, codes):
        return table.take(codes, mode="clip") + 2 * jnp.asarray(table)[::-1].take(
            codes, mode="clip"
        )

    result = hlod.jit(decode, client=client)(table, codes)
    assert_array_equal(result.numpy(), decode(table, codes))
