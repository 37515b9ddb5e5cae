"""jnp.linalg through hlod.jit, against NumPy and the factorisations' own definitions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from modules import fails


def sample(shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(
        dtype
    )


def adjoint(x):
    return x.mT.conj()


def assert_close(ours, theirs, ulps=50):
    scale = np.abs(theirs).max(initial=0)
    assert_allclose(ours, theirs, rtol=0, atol=ulps * np.finfo(ours.dtype).eps * scale)


def assert_orthonormal(q):
    assert_close(adjoint(q) @ q, np.broadcast_to(np.eye(q.shape[-1]), (adjoint(q) @ q).shape))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 1), np.complex64),
        ((2, 3, 5, 3), np.float32),
        ((3, 5), np.complex128),
        ((5, 40), np.float64),
        ((2, 90, 70), np.complex64),
        ((40, 75), np.float32),
    ],
)
def test_qr_is_lapacks(run, shape, dtype):
    a = sample(shape, dtype)
    q, r = run(lambda a: jnp.linalg.qr(a, mode="complete"), a)
    assert_orthonormal(q)
    assert_close(q @ r, a)
    assert_close(r, np.linalg.qr(a, mode="complete").R, ulps=500)


def test_qr_of_extreme_and_singular_matrices(run):
    a = sample((4, 4), np.float32)
    batch = np.stack([a * 1e30, a * 1e-30, a * 0, np.ones_like(a), np.triu(a)])
    for q, r, each in zip(*run(jnp.linalg.qr, batch), batch, strict=True):
        assert_orthonormal(q)
        assert_close(q @ r, each)


@pytest.mark.parametrize(
    ("shape", "dtype", "triangle"),
    [
        ((1, 1), np.float32, "L"),
        ((2, 2), np.complex64, "U"),
        ((2, 3, 3, 3), np.float64, "U"),
        ((8, 8), np.complex128, "L"),
        ((61, 61), np.float32, "L"),
    ],
)
def test_eigh_reads_one_triangle(run, shape, dtype, triangle):
    a = sample(shape, dtype)
    w, v = run(lambda a: jnp.linalg.eigh(a, triangle, symmetrize_input=False), a)
    wanted_w, wanted_v = np.linalg.eigh(a, triangle)
    assert_close(w, wanted_w)
    assert_orthonormal(v)
    assert_close(
        v * w[..., None, :] @ adjoint(v), wanted_v * wanted_w[..., None, :] @ adjoint(wanted_v)
    )


def test_eigh_of_extreme_singular_and_invalid_matrices(run):
    a = sample((5, 5), np.float32)
    a += a.T
    batch = np.stack([a * 1e30, a * 1e-30, a * 0, np.ones_like(a), np.diag(a[0]), a])
    batch[-1, 3, 1] = np.nan
    values, vectors = run(jnp.linalg.eigh, batch)
    for w, v, each in zip(values[:-1], vectors[:-1], batch[:-1], strict=True):
        assert_close(w, np.linalg.eigvalsh(each))
        assert_orthonormal(v)
        assert_close(v * w @ v.T, each)
    assert_array_equal(values[-2], np.sort(a[0]))
    assert np.isnan(values[-1]).all()


@pytest.mark.parametrize(("shape", "dtype"), [((2, 7, 4), np.float64), ((3, 6), np.complex64)])
def test_svd(run, shape, dtype):
    a = sample(shape, dtype)
    u, s, vh = run(jnp.linalg.svd, a)
    assert_close(s, np.linalg.svdvals(a))
    assert_orthonormal(u)
    assert_orthonormal(vh)
    count = s.shape[-1]
    assert_close(u[..., :count] * s[..., None, :] @ vh[..., :count, :], a)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((1,), np.float32), ((2, 3, 6), np.complex64), ((200,), np.float64)]
)
def test_tridiagonal_systems_get_pivoting(run, shape, dtype):
    lower, main, upper = sample((3, *shape), dtype)
    b = sample((*shape, 2), dtype)
    main[..., :-1:2] = 0
    eye = [np.eye(shape[-1], k=k) for k in (-1, 0, 1)]
    dense = sum(x[..., None] * band for x, band in zip((lower, main, upper), eye, strict=True))
    lower[..., 0] = upper[..., -1] = np.nan  # Outside the matrix.
    x = run(jax.lax.linalg.tridiagonal_solve, lower, main, upper, b)
    assert_allclose(dense @ x, b, rtol=0, atol=50 * np.finfo(dtype).eps * np.abs(x).max())


@pytest.mark.parametrize("perturb", [False, True])
def test_a_singular_tridiagonal_system_gives_nan_unless_perturbed(run, perturb):
    def solve(band, b):
        return jax.lax.linalg.tridiagonal_solve(band, band, band, b, perturb_singular=perturb)

    x = run(solve, np.ones(2), np.array([[1.0], [2.0]]))
    assert (np.isfinite if perturb else np.isnan)(x).all()


TYPES = [np.float32, np.float64, np.complex64, np.complex128]


# The sizes reach the plain loops, LAPACK, and the halving that uses all threads.
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(5, 4, 7), (3, 12, 12), (40, 13), (301, 230), (2, 110, 333)])
def test_lu(run, shape, dtype):
    a = sample(shape, dtype)
    p, lower, upper = run(jax.vmap(jax.scipy.linalg.lu), a.reshape(-1, *shape[-2:]))
    assert_close((p @ lower @ upper).reshape(shape), a, ulps=300)
    assert np.abs(lower).max() <= np.sqrt(2)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [1, 7, 50, 333])
def test_cholesky(run, n, dtype):
    a = sample((n, n), dtype)
    a = a @ adjoint(a) + n * np.eye(n, dtype=dtype)
    spoilt = a.copy()
    spoilt[-1, -1] = -1
    good, bad = run(lambda *all: [jnp.linalg.cholesky(x) for x in all], a, spoilt)
    assert_close(good, np.linalg.cholesky(a))
    assert np.isnan(np.tril(bad)[-1]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize(("n", "sides"), [(5, 3), (3, 77), (19, 131), (40, 1), (200, 150)])
def test_triangular_solves_of_every_form(run, n, sides, dtype):
    a = sample((n, n), dtype) / n + 2 * np.eye(n, dtype=dtype)
    b = sample((n, sides), dtype)
    names = ["left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"]
    forms = [dict(zip(names, x, strict=True)) for x in itertools.product([False, True], repeat=5)]
    solve = jax.lax.linalg.triangular_solve
    solutions = run(lambda a, b: [solve(a, b if x["left_side"] else b.T, **x) for x in forms], a, b)
    for form, x in zip(forms, solutions, strict=True):
        used = np.tril(a) if form["lower"] else np.triu(a)
        if form["unit_diagonal"]:
            np.fill_diagonal(used, 1)
        used = used.T if form["transpose_a"] else used
        used = used.conj() if form["conjugate_a"] else used
        assert_close(used @ x if form["left_side"] else (x @ used).T, b)


@pytest.mark.parametrize("dtype", TYPES)
def test_large_decompositions(run, dtype):
    a = sample((260, 260), dtype)
    (w, v), (u, s, vh), (q, r) = run(
        lambda a: (jnp.linalg.eigh(a + adjoint(a)), jnp.linalg.svd(a), jnp.linalg.qr(a)), a
    )
    for product, wanted in [(v * w @ adjoint(v), a + adjoint(a)), (u * s @ vh, a), (q @ r, a)]:
        assert_close(product, wanted, ulps=200)


@pytest.mark.parametrize("scale", [1, 1e17, 1e-23])
def test_the_spectrum_of_a_long_path_at_any_scale(run, scale):
    path = (np.eye(257, k=1) + np.eye(257, k=-1)).astype(np.float32) * np.float32(scale)
    wanted = np.sort(2 * np.cos(np.arange(1, 258) * np.pi / 258)) * scale
    w, s = run(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a)), path)
    assert_close(w, wanted)
    assert_close(s, np.sort(np.abs(wanted))[::-1])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_gives_nan(run, bad):
    a = np.ones((2, 257, 257), np.float32)
    a[1, 5, 2] = a[1, 2, 5] = bad
    functions = [jnp.linalg.eigvalsh, jnp.linalg.svdvals, jnp.linalg.eigvals]
    for values in run(lambda a: [f(a) for f in functions], a):
        assert np.isfinite(values[0]).all()
        assert np.isnan(values[1]).all()


@pytest.mark.parametrize("dtype", TYPES)
def test_forms_of_general_matrices(run, dtype):
    def forms(a):
        linalg = jax.scipy.linalg
        return (
            jax.lax.linalg.eig(a),
            linalg.schur(a),
            linalg.hessenberg(a, calc_q=True),
            linalg.qr(a, pivoting=True),
        )

    a = sample((9, 9), dtype)
    (w, left, right), (t, z), (h, p), (q, r, order) = run(forms, a)
    assert_close(right * w, a @ right)
    assert_close(left * w.conj(), adjoint(a) @ left)
    assert_close(z @ t @ adjoint(z), a)
    assert_close(p @ h @ adjoint(p), a)
    assert_close(q @ r, a[:, order])
    _, diagonal, beside, _ = run(jax.lax.linalg.tridiagonal, a + adjoint(a))
    assert_close(
        np.linalg.eigvalsh(a + adjoint(a)), scipy.linalg.eigvalsh_tridiagonal(diagonal, beside)
    )


@pytest.mark.skipif(jax.__version_info__ > (0, 10, 2), reason="JAX itself refuses narrow floats")
def test_narrow_floats(run):
    a = np.diag([4.0, 1, 9]).astype(np.float32)
    root = run(lambda a: jax.lax.linalg.cholesky(a.astype(jnp.bfloat16)).astype("f"), a)
    assert_array_equal(root, np.sqrt(a))


def test_subsets_and_algorithms_that_lapack_lacks(run):
    a = np.diag([4.0, 1, 9]).astype(np.float32)
    linalg = jax.lax.linalg
    v, w = run(
        lambda a: linalg.eigh(
            a, subset_by_index=(1, 3), implementation=linalg.EighImplementation.QDWH
        ),
        a,
    )
    assert_array_equal(w, [4, 9])
    assert_array_equal(np.abs(v), [[1, 0], [0, 0], [0, 1]])
    u, s, vh = run(lambda a: linalg.svd(a, full_matrices=False, subset_by_index=(0, 2)), a)
    assert_array_equal(u * s @ vh, np.diag([4, 0, 9]))


def lapack_call(target, operand, result, attributes):
    return (
        f"ENTRY e {{ x = {operand} parameter(0) ROOT bad = {result} custom-call(x), "
        f'custom_call_target="{target}", operand_layout_constraints={{{operand}}}, '
        f"api_version=API_VERSION_TYPED_FFI, backend_config={attributes} }}"
    )


@pytest.mark.parametrize(
    ("operand", "result", "attributes", "cause"),
    [
        ("f32[3,3]{1,0}", "(f32[3,3]{0,1}, s32[])", "{uplo = 76 : ui8}", "column-major"),
        ("f32[3,3]{0,1}", "(f32[4,4]{0,1}, s32[])", "{uplo = 76 : ui8}", "T:nn"),
        ("f64[3,3]{0,1}", "(f64[3,3]{0,1}, s32[])", "{uplo = 76 : ui8}", "T is f32"),
        ("f32[2,3,3]{1,2,0}", "(f32[2,3,3]{1,2,0}, s32[])", "{uplo = 76 : ui8}", "batches"),
        ("f32[3,3]{0,1}", "(f32[3,3]{0,1}, s32[])", "{uplo = 0 : ui8}", "attribute uplo"),
        ("f32[3,3]{0,1}", "(f32[3,3]{0,1}, s32[])", "{uplo 76}", "= should stand"),
    ],
)
def test_a_malformed_call_of_lapack_is_refused(client, operand, result, attributes, cause):
    with fails("INVALID_ARGUMENT", f"bad: the custom call lapack_spotrf_ffi .*{cause}"):
        client.compile(lapack_call("lapack_spotrf_ffi", operand, result, attributes))


@pytest.mark.parametrize("name", ["users_own", "hlod.sort"])
def test_a_daemon_runs_no_foreign_function(client, name):
    with fails("UNIMPLEMENTED", f"{name} is a foreign function"):
        client.compile(lapack_call(name, "f32[3]{0}", "f32[3]", "{}")).execute(np.ones(3, "f"))


def test_gradients_agree_with_lapacks(run):
    def loss(x):
        u, s, vh = jnp.linalg.svd(x, full_matrices=False)
        q, r = jnp.linalg.qr(x)
        w, v = jnp.linalg.eigh(x + x.T)
        factors = [u @ vh, s, q, r, w, v**2, jnp.linalg.inv(x), jnp.linalg.det(x)]
        factors += [*jax.scipy.linalg.lu(x), jnp.linalg.cholesky(x @ x.T)]
        return sum(jnp.sin(each).sum() for each in factors)

    a = sample((4, 4), np.float64)
    with jax.enable_x64(True):
        assert_allclose(run(jax.grad(loss), a), jax.jit(jax.grad(loss))(a), rtol=1e-9)


@pytest.mark.parametrize("target", ["interpreter", "cuda-sim"])
def test_other_targets_have_them_too(run, target):
    a = sample((3, 3), np.float32)
    w, (q, r) = run(lambda a: (jnp.linalg.eigvalsh(a + a.T), jnp.linalg.qr(a)), a, target=target)
    assert_close(w, np.linalg.eigvalsh(a + a.T))
    assert_close(q @ r, a)


@pytest.mark.parametrize(
    ("operand", "result", "target", "cause"),
    [
        ("s32[2,2]", "(s32[2,2], s32[2])", "Qr", "floating-point matrices"),
        ("(f32[2,2])", "f32[]", "Qr", "floating-point matrices"),
        ("f32[3,2]", "(f32[3,2], f32[3])", "Qr", r"gives \(f32\[3,2\], f32\[2\]\)"),
        ("f32[3,2]", "f32[3,2]", "ProductOfElementaryHouseholderReflectors", "and taus"),
        ("f32[3,2]", "(f32[3,2], f32[2])", "Eigh", "square"),
        ("f32[2,2]", "(f32[2,2], f32[2])", "Eigh", "backend_config"),
        ("f32[2]", "f32[2]", "hlod.callback", "a number"),
    ],
)
def test_a_malformed_call_is_refused(client, operand, result, target, cause):
    call = f'ROOT bad = {result} custom-call(x), custom_call_target="{target}"'
    with fails("INVALID_ARGUMENT", f"bad: the custom call {target} .*{cause}"):
        client.compile(f"ENTRY e {{ x = {operand} parameter(0) {call} }}")
