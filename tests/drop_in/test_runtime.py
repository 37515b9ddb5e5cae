"""The platform's name, shared memory, and runs that go on beside Python."""

import gc
import multiprocessing
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax
from jax.experimental import sparse
from jax.experimental.buffer_callback import buffer_callback
from numpy.testing import assert_allclose, assert_array_equal

LARGE = 1 << 18  # Elements of a run that is queued.


def test_it_is_the_cpu():
    (device,) = jax.devices()
    assert (jax.default_backend(), str(device), device.device_kind) == ("cpu", "cpu:0", "cpu")
    assert device.client.platform_version.startswith("hlod")
    assert jax.jit(lambda: lax.platform_dependent(cpu=lambda: 1, default=lambda: 2))() == 1


def test_dlpack_shares_memory_both_ways_and_gives_it_back():
    source = np.arange(LARGE + 1, dtype=np.float32)[1:].copy()
    is_alive = weakref.ref(source)
    x = jnp.from_dlpack(source)
    assert x.unsafe_buffer_pointer() == source.ctypes.data
    y = jax.jit(jnp.negative, donate_argnums=0)(x)
    assert np.from_dlpack(y).ctypes.data == y.unsafe_buffer_pointer()
    assert_array_equal(y, -source)
    assert source[0] == 1
    del source, x
    (y + 1).block_until_ready()
    gc.collect()
    assert is_alive() is None


def test_dlpack_takes_other_orders_and_alignments():
    matrix = np.arange(13, dtype=np.float32)[1:].reshape(3, 4)
    assert_array_equal(jnp.from_dlpack(matrix) + 0, matrix)
    assert_array_equal(jnp.from_dlpack(matrix.T) + 0, matrix.T)


def test_queued_steps_keep_donating_one_buffer():
    step = jax.jit(lambda x: jnp.sqrt(x * x) + 1, donate_argnums=0)
    x = step(jnp.zeros(LARGE))
    address = x.unsafe_buffer_pointer()
    for _ in range(99):
        x = step(x)
    assert x.unsafe_buffer_pointer() == address
    assert_array_equal(x, np.full(LARGE, 100))


def test_donation_spares_what_a_queued_run_still_reads():
    x = jnp.ones(LARGE)
    slow = jax.jit(lambda x: lax.fori_loop(0, 200, lambda _, total: total + jnp.sqrt(x), x))(x)
    jax.jit(jnp.negative, donate_argnums=0)(x)
    assert_array_equal(slow, np.full(LARGE, 201))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_what_was_still_running():
    step = jax.jit(lambda x: lax.fori_loop(0, 500, lambda _, x: jnp.sqrt(x * x) + 1, x))
    y = step(jnp.zeros(LARGE))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(np.asarray(step(y)), np.asarray(y) * 2)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_callback_gets_queued_results_and_may_queue_more():
    def inner(x):
        return np.asarray(jnp.sqrt(jnp.asarray(x)))

    x = jnp.full(LARGE, 3.0) * 3
    assert_array_equal(jax.jit(lambda x: jax.pure_callback(inner, x, x))(x), np.full(LARGE, 3))


def test_a_buffer_callback():
    def fill(context, out, x):
        np.asarray(out)[...] = np.asarray(x) + 1

    x = jnp.arange(3)
    assert_array_equal(jax.jit(buffer_callback(fill, x))(x), [1, 2, 3])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.int32])
@pytest.mark.parametrize("columns", [(), (5,)])
def test_sparse_products_ignore_padding(dtype, columns):
    random = np.random.default_rng(0)
    matrix = (random.integers(0, 9, (7, 6)) * (random.random((7, 6)) < 0.3)).astype(dtype)
    dense = random.integers(0, 9, (6, *columns)).astype(dtype)
    assert_allclose(sparse.BCSR.fromdense(matrix, nse=40) @ dense, matrix @ dense)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [5, 5000])
def test_gamma_functions(size, dtype):
    x = np.linspace(0.1, 30, size, dtype=dtype)
    both = jax.jit(lambda x: (2 * lax.digamma(x), 2 * lax.lgamma(x)))
    with jax.enable_x64(True):
        digamma, lgamma = both(x)
        module = both.lower(x).as_text()
    assert_allclose(digamma, 2 * scipy.special.digamma(x), rtol=1e-5, atol=1e-5)
    assert_allclose(lgamma, 2 * scipy.special.gammaln(x), rtol=1e-5, atol=1e-5)
    assert dtype is np.float32 or size > 5 or "custom_call" not in module
