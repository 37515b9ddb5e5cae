"""Sizes at which tiles, threads, packing and the libraries come into play."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hlod
import more_workloads
import workloads
from measure import require_agreement

PROGRAMS = workloads.WORKLOADS | more_workloads.WORKLOADS


@pytest.fixture(autouse=True)
def _x64():
    with jax.enable_x64():
        yield


def run(client, function, *args):
    return [x.numpy() for x in jax.tree.leaves(hlod.jit(function, client=client)(*args))]


def small_integers(dtype, *shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize("name", PROGRAMS)
def test_benchmark_program_agrees_with_xla(client, name):
    function, args = PROGRAMS[name]()
    ours = run(client, function, *args)
    require_agreement(ours, [np.asarray(x) for x in jax.tree.leaves(jax.jit(function)(*args))])
    for first, second in zip(ours, run(client, function, *args), strict=True):
        assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("form", ["mk,kn", "km,kn", "mk,nk", "km,nk"])
def test_matrix_products_are_exact(client, form, dtype):
    large = [(1030, 1100, 520)] if dtype == "float32" else []
    for m, n, k in [(7, 3, 90), (13, 10, 4096), (401, 139, 301), *large]:
        sizes = {"m": m, "n": n, "k": k}
        a, b = (small_integers(dtype, *map(sizes.get, side)) for side in form.split(","))
        (got,) = run(client, lambda a, b: jnp.einsum(f"{form}->mn", a, b), a, b)
        want = np.einsum(f"{form}->mn", a.astype(float), b.astype(float), optimize=True)
        np.testing.assert_array_equal(got, want)


def test_a_matrix_kept_packed_follows_its_outer_loop(client):
    def nested(x, matrices):
        def outer(x, w):
            return lax.fori_loop(0, 3, lambda _, x: (x @ w.T) % 5, x), None

        return lax.scan(outer, x, matrices)[0]

    x, matrices = small_integers("float32", 12, 70), small_integers("float32", 4, 70, 70)
    want = x
    for w in np.repeat(matrices, 3, axis=0):
        want = want @ w.T % 5
    np.testing.assert_array_equal(run(client, nested, x, matrices)[0], want)


@pytest.mark.parametrize(
    ("form", "shapes"),
    [
        ("m,n->mn", [(40,), (50,)]),
        ("km,kn->nm", [(2, 70), (2, 90)]),
        ("mk,nk->mn", [(64, 3), (80, 3)]),
        ("bm,nb->bnm", [(3, 33), (47, 3)]),
    ],
)
@pytest.mark.parametrize("watched", [False, True])
def test_products_summed_over_nested_loops_are_exact(client, form, shapes, watched):
    def sum_up(total, a, b):
        def step(total, pair):
            return total + jnp.einsum(form, *pair), total.max() if watched else None

        return lax.scan(lambda total, pairs: lax.scan(step, total, pairs), total, (a, b))

    a, b = (small_integers("float32", 9, 11, *shape) for shape in shapes)
    terms = np.einsum("..." + form.replace(",", ",...").replace(">", ">..."), a, b)
    start = small_integers("float32", *terms.shape[2:])
    totals = np.cumsum([start, *terms.reshape(99, *start.shape)], 0)
    got = run(client, sum_up, start, a, b)
    np.testing.assert_array_equal(got[0], totals[-1])
    if watched:
        np.testing.assert_array_equal(got[1].ravel(), totals[:-1].reshape(99, -1).max(1))


@pytest.mark.parametrize("shape", [(1,), (300,), (70, 5), (9, 64), (40_000,)])
@pytest.mark.parametrize("count", [100_000, 100_003])
@pytest.mark.parametrize(("dtype", "method"), [("float32", "add"), ("int64", "max")])
def test_scatters_of_many_updates_are_exact(client, shape, count, dtype, method):
    x, updates = small_integers(dtype, *shape), small_integers(dtype, count, *shape[1:])
    at = np.random.default_rng(0).integers(-3, len(x) + 3, count, np.int32)

    def scatter(x, at, updates):
        return getattr(x.at[at], method)(updates, mode="drop", wrap_negative_indices=False)

    want, inside = x.copy(), (at >= 0) & (at < len(x))
    {"add": np.add, "max": np.maximum}[method].at(want, at[inside], updates[inside])
    np.testing.assert_array_equal(run(client, scatter, x, at, updates)[0], want)


@pytest.mark.parametrize("axes", [(0, 0, 0), (1, 0, 1), (0, 1, 1)])
def test_a_batch_of_scatters_keeps_the_order_within_each(client, axes):
    at = np.random.default_rng(0).integers(0, 50, (6, 30_000))
    updates, want = np.arange(at.size).reshape(at.shape), np.zeros((6, 50), np.int64)
    args = [np.moveaxis(x, 0, axis) for x, axis in zip((want, at, updates), axes, strict=True)]
    (got,) = run(client, jax.vmap(lambda x, at, updates: x.at[at].set(updates), axes), *args)
    np.maximum.at(want, (np.arange(6)[:, None], at), updates)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("length", [2, 47, 48, 1499, 1500, 70_000])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_sorts_are_stable(client, length, dtype):
    x = (np.random.default_rng(0).integers(-300, 300, (3, length)) * 2**21).astype(dtype)
    k = min(length, 20)
    order, _, top = run(client, lambda x: (jnp.argsort(x), lax.top_k(x, k)), x)
    np.testing.assert_array_equal(order, np.argsort(x, stable=True))
    np.testing.assert_array_equal(top, np.argsort(-x, stable=True)[:, :k])


@pytest.mark.parametrize("values", [1, 3, 10**9])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_row_that_the_threads_share_is_sorted_stably(client, dtype, values):
    x = np.random.default_rng(0).integers(-values, values - 1, 600_011).astype(dtype)
    order, ordered = run(client, lambda x: (jnp.argsort(x), jnp.sort(-x)), x)
    np.testing.assert_array_equal(order, np.argsort(x, stable=True))
    np.testing.assert_array_equal(ordered, np.sort(-x))


def test_a_scatter_in_stripes_adds_in_order(client):
    random = np.random.default_rng(0)
    rows, updates = random.integers(0, 1100, 3000), random.random((3000, 130), np.float32)
    (got,) = run(client, lambda i, u: jnp.zeros((1009, 130), u.dtype).at[i].add(u), rows, updates)
    want = np.zeros((1100, 130), np.float32)
    np.add.at(want, rows, updates)
    np.testing.assert_array_equal(got, want[:1009])


@pytest.mark.parametrize("shape", [(1, 1, 4099), (9, 31, 74), (40, 64, 45), (3, 37, 1000)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
def test_ffts_agree_with_numpy(client, shape, dtype, tolerance):
    def transforms(x, fft):
        return fft.rfft2(x), fft.irfft2(fft.rfft2(x), shape[1:]), fft.ifftn(x), fft.fft(x)

    x = small_integers(dtype, *shape)
    ours = run(client, lambda x: transforms(x, jnp.fft), x)
    for got, want in zip(ours, transforms(x.astype(float), np.fft), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max())


def test_temp_bytes_count_the_operands_that_are_kept_packed(client):
    def recur(x, w):
        return lax.fori_loop(0, 9, lambda _, x: x @ w.T, x)

    x, w = small_integers("float32", 8, 256), small_integers("float32", 256, 256)
    assert client.compile(jax.jit(recur).lower(x, w)).temp_bytes >= w.nbytes
    assert client.compile(jax.jit(lambda x, w: x @ w.T).lower(x, w)).temp_bytes < w.nbytes


def test_temp_bytes_count_the_workspace_of_gpu_libraries(client):
    x = small_integers("complex64", 8, 256)
    assert client.compile(jax.jit(jnp.fft.fft).lower(x), "cuda-sim").temp_bytes > 0
