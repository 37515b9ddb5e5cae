"""The rules of docs/operations.md, at sizes where breaking them shows."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

import hlod


@pytest.fixture
def run(client):
    def call(function, *arguments, target="cpu"):
        with jax.enable_x64():
            results = hlod.jit(function, client=client, target=target)(*arguments)
        return jax.tree.map(np.asarray, results)

    return call


def tenths(*shape, dtype=np.float32):
    return np.full(shape, 0.1, dtype)


def assert_counts(totals, counts, dtype=np.float32, epsilons=64):
    """That each total is so many tenths."""
    exact = np.broadcast_to(np.longdouble(dtype(0.1).real) * counts, totals.shape)
    assert np.abs(totals / exact - 1).max() < epsilons * np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((4_000_037,), (0,)),
        ((2, 2_000_003), (1,)),
        ((2_000_003, 2), (0,)),
        ((3, 500_009, 3), (1,)),
        ((101, 131, 131, 3), (0, 1, 2)),
        ((1009, 2, 1013), (0, 2)),
    ],
)
def test_long_sums(run, shape, axes, dtype):
    totals = run(lambda x: x.sum(axes), tenths(*shape, dtype=dtype))
    assert_counts(totals, np.prod([shape[axis] for axis in axes]), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(1_000_003,), (1_000_000, 4), (20_011, 70)])
def test_long_running_sums(run, shape, reverse, dtype):
    totals = run(lambda x: lax.cumsum(x, 0, reverse), tenths(*shape, dtype=dtype)).T
    assert_counts(totals, np.arange(1, shape[0] + 1)[:: -1 if reverse else 1], dtype, epsilons=2)


def test_a_running_sum_stands_still_at_a_zero(run):
    weights = np.random.default_rng(0).random(300_000, np.float32) * (np.arange(300_000) % 3 == 0)
    assert not np.diff(run(jnp.cumsum, weights))[weights[1:] == 0].any()


DEPTH = 3_000_017
LONG_SUMS = {
    "vector-vector": lambda x: x @ (x > 0).astype(x.dtype),
    "vector-matrix": lambda x: x @ jnp.tile((x > 0).astype(x.dtype)[:, None], 3),
    "matrix-matrix": lambda x: jnp.tile(x, (3, 1)) @ jnp.tile((x > 0).astype(x.dtype)[:, None], 5),
    "window": lambda x: lax.reduce_window(
        jnp.pad(x, (0, 1)), 0.0, lax.add, (DEPTH + 1,), (9,), "VALID"
    ),
    "convolution": lambda x: jnp.correlate(x, (x > 0).astype(x.dtype)),
    "histogram": lambda x: jnp.zeros(1000, x.dtype).at[(x > 0).astype(int)].add(x)[1],
}


@pytest.mark.parametrize("name", LONG_SUMS)
def test_other_long_sums(run, name):
    assert_counts(run(LONG_SUMS[name], tenths(DEPTH)), DEPTH)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_keep_special_values(run, dtype):
    x = np.full((4, 3000), -0.0, dtype)
    x[1, 5], x[2, 700], x[3, 9], x[3, 2000] = np.inf, np.nan, np.inf, -np.inf

    def totals(x):
        zero = dtype(-0.0)
        running = lax.reduce_window(x, zero, lax.add, (1, 3000), (1, 1), ((0, 0), (2999, 0)))
        return lax.reduce(x.T, zero, lax.add, (0,)), running[:, -1]

    for each in run(totals, x):
        assert_array_equal(each, [0, np.inf, np.nan, np.nan])


def test_long_sums_on_the_gpu(run):
    def in_one_block(x):
        return lax.fori_loop(0, 2, lambda i, total: (x + total * 0).sum(0), x[0])

    x = tenths(4001, 70)
    assert_counts(run(in_one_block, x[:, :8], target="cuda-sim"), 4001)
    assert_counts(run(lambda x: x.cumsum(0), x, target="cuda-sim").T, np.arange(1, 4002))


def escape_time(c):
    def step(state):
        (x, y), trips = state
        return jnp.stack([x * x - y * y + c[0], 2 * x * y + c[1]]), trips + 1

    def goes_on(state):
        (x, y), trips = state
        return (x * x + y * y < 4) & (trips < 50)

    return lax.while_loop(goes_on, step, (c, 0))[1]


def test_a_vmapped_loop_ends_when_its_test_has_a_product(client):
    side = np.linspace(-2, 2, 101, dtype=np.float32)
    points = np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
    executable = client.compile(jax.jit(jax.vmap(escape_time)).lower(points))
    trips = executable.execute(points, timeout=60)[0].numpy()
    assert (trips[0], trips[101 * 50 + 50]) == (0, 50)


@pytest.mark.parametrize("measure", [jnp.sum, lambda v: v @ v, lambda v: v.cumsum()[-1]])
@pytest.mark.parametrize("width", [12, 64, 1000])
def test_a_vmapped_loop_ends_when_its_test_is_a_sum(client, measure, width):
    """Every row starts within a rounding error of the limit."""

    def grow(v):
        return lax.while_loop(lambda v: measure(v) < 1, lambda v: v * 2, v)

    rows = np.random.default_rng(0).random((500, width), np.float32)
    scales = np.asarray(jax.vmap(measure)(rows))
    rows /= (scales if measure(np.float32([2])) == 2 else np.sqrt(scales))[:, None]
    executable = client.compile(jax.jit(jax.vmap(grow)).lower(rows))
    assert set((executable.execute(rows, timeout=60)[0].numpy() / rows).flat) == {1, 2}


def test_a_large_product_equals_its_copy_in_a_tile(run):
    def twice(a, b):
        hidden = lax.optimization_barrier((a, b))
        return (jnp.sin(a @ b) == jnp.sin((hidden[0] @ hidden[1])[::-1])[::-1]).all()

    normal = np.random.default_rng(0).standard_normal
    assert run(twice, normal((2048, 900), np.float32), normal((900, 600), np.float32))


@pytest.mark.parametrize("rows", [1009, 65_537])
def test_tiles_of_a_prime_number_of_rows(run, rows):
    def layer(x, w):
        return jax.nn.softmax(jnp.tanh(x @ w), 1) @ w.T

    normal = np.random.default_rng(0).standard_normal
    x, w = normal((rows, 19), np.float32), normal((19, 67), np.float32)
    assert_allclose(run(layer, x, w), jax.jit(layer)(x, w), atol=1e-5)


def convolve(x, w, precision=None):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, precision=precision)


@pytest.fixture
def image_and_filter():
    random = np.random.default_rng(0)
    return [random.standard_normal(s, np.float32) for s in [(2, 29, 31, 96), (3, 3, 96, 80)]]


def test_winograds_method_is_about_as_accurate_as_the_direct_one(run, image_and_filter):
    exact = run(convolve, *(x.astype(float) for x in image_and_filter))
    direct = run(lambda x, w: convolve(x, w, "highest"), *image_and_filter)
    assert np.abs(run(convolve, *image_and_filter) - exact).max() < 3 * np.abs(direct - exact).max()


def test_a_convolution_keeps_its_infinities(run, image_and_filter):
    x, w = image_and_filter
    x[0, 4, 7, 1], x[1, 9, 9, 3] = np.inf, np.nan
    assert_allclose(run(convolve, x, w), jax.jit(convolve)(x, w), atol=1e-3)


def test_the_highest_precision_keeps_large_neighbours_out_of_a_sum(run, image_and_filter):
    x, w = image_and_filter
    x[:, ::2, ::2] *= 1e12
    w = np.zeros_like(w)
    w[1, 1] = np.eye(96, 80)
    assert_array_equal(run(lambda x, w: convolve(x, w, "highest"), x, w), x[..., :80])


@pytest.mark.parametrize(("stride", "size"), [(5, 5), (7, 3), (16, 16), (6, 13)])
def test_transposed_convolutions_of_any_stride(run, stride, size):
    random = np.random.default_rng(0)
    x, w = (random.integers(-3, 4, s).astype("f4") for s in [(2, 5, 6, 24), (size, size, 24, 3)])

    def spread(x, w):
        return lax.conv_transpose(x, w, (stride, stride), "SAME")

    assert_array_equal(run(spread, x, w), jax.jit(spread)(x, w))


def test_bf16_arithmetic_rounds_each_result_and_keeps_each_nan(client, target):
    x = np.arange(1 << 16, dtype=np.uint16).view(jnp.bfloat16)
    y = np.random.default_rng(0).permutation(x)

    def formulas(x, y, larger):
        return [(x + y) * x, (x - y) / y, larger(x, y) + x, x * y - y * x]

    compiled = hlod.jit(lambda x, y: formulas(x, y, jnp.maximum), client=client, target=target)
    with np.errstate(all="ignore"):
        for got, want in zip(compiled(x, y), formulas(x, y, np.maximum), strict=True):
            np.testing.assert_array_equal(np.float32(got.numpy()), np.float32(want))
