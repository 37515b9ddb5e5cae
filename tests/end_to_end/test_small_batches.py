"""Many small matrices, which are decomposed side by side, and LU at sizes that fit the cache."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

SHAPES = [(1, 1), (2, 2), (3, 3), (7, 3), (2, 9), (16, 16)]
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def hard_batch(shape, dtype):
    """Random matrices, and some that are extreme, singular, graded or of equal singular values."""
    a = np.random.default_rng(0).normal(size=(37, *shape))
    limits, eye = np.finfo(dtype), np.eye(*shape)
    a[0] *= float(limits.max) / 100
    a[1] *= float(limits.tiny) * 1e8
    a[2:7] = [0 * eye, eye, np.ones(shape), eye[::-1], eye + 1e-9 * a[6]]
    a[7] = np.outer(a[7, :, 0], a[7, 0])
    a[8] *= np.logspace(0, -30, shape[1])
    a[9] *= np.logspace(-30, 0, shape[0])[:, None]
    a[10, :, 0] = 0
    return a.astype(dtype)


def assert_close(ours, theirs, dtype, ulps=40):
    """Each member beside its own size."""
    ours, theirs = (np.asarray(x, float).reshape(len(x), -1) for x in (ours, theirs))
    bounds = ulps * float(np.finfo(dtype).eps) * np.abs(theirs).max(1)
    assert not np.flatnonzero(~(np.abs(ours - theirs).max(1) <= bounds)).tolist()


def assert_orthonormal(q):
    gram = q.mT.astype(float) @ q
    assert_close(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.dtype)


@both_types
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("full", [False, True])
def test_svd(run, shape, dtype, full):
    a, k = hard_batch(shape, dtype), min(shape)
    (u, s, vt), alone = run(lambda a: (jnp.linalg.svd(a, full), jnp.linalg.svdvals(-a)), a)
    assert_close(s, np.linalg.svdvals(a.astype(float)), dtype)
    assert_close(alone, s, dtype)
    assert (np.diff(s) <= 0).all()
    assert_orthonormal(u)
    assert_orthonormal(vt.mT)
    assert_close(u[..., :k].astype(float) * s[:, None] @ vt[:, :k], a, dtype)


@both_types
@pytest.mark.parametrize("size", [1, 2, 3, 6, 16])
@pytest.mark.parametrize("triangle", "LU")
def test_eigh(run, size, dtype, triangle):
    a = hard_batch((size, size), dtype)
    w, v = run(lambda a: jnp.linalg.eigh(a, triangle, symmetrize_input=False), a)
    half = np.tril(a if triangle == "L" else a.mT).astype(float)
    assert_close(w, np.linalg.eigvalsh(half), dtype)
    assert_orthonormal(v)
    assert_close(v.astype(float) * w[:, None] @ v.mT, half + np.tril(half, -1).mT, dtype)


@both_types
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr(run, shape, dtype, mode):
    a = hard_batch(shape, dtype)
    q, r = run(lambda a: jnp.linalg.qr(a, mode), a)
    assert_orthonormal(q)
    assert_close(q.astype(float) @ r, a, dtype)
    assert_close(r[11:], np.linalg.qr(a[11:].astype(float), mode).R, dtype, ulps=500)


@both_types
def test_a_member_that_is_not_finite_leaves_the_others_alone(run, dtype):
    def decompose(a):
        return *jnp.linalg.svd(a), *jnp.linalg.eigh(a)

    a = hard_batch((4, 4), dtype)
    spoiled = a.copy()
    spoiled[20, 1, 0], spoiled[36, 3, 3] = np.nan, np.inf
    for ours, clean in zip(run(decompose, spoiled), run(decompose, a), strict=True):
        assert np.isnan(ours[[20, 36]]).all()
        assert_array_equal(np.delete(ours, [20, 36], 0), np.delete(clean, [20, 36], 0))


@both_types
@pytest.mark.parametrize("shape", [(13, 13), (64, 64), (95, 95), (30, 7), (6, 41), (96, 50)])
def test_lu_has_lapacks_pivots(run, shape, dtype):
    a = np.random.default_rng(0).normal(size=(3, *shape)).astype(dtype)
    a[1, :, 2] = 0
    lu, pivots, _ = run(jax.lax.linalg.lu, a)
    (factor,) = scipy.linalg.get_lapack_funcs(["getrf"], [a])
    wanted = [factor(each) for each in a]
    assert_array_equal(pivots, [each[1] for each in wanted])
    assert_close(lu, [each[0] for each in wanted], dtype, ulps=200)
