import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec

MATRIX = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)


def test_eager_operations(agrees):
    agrees(lambda x: jnp.sort(jnp.tanh(jnp.asarray(x) @ x)[1:].ravel()).at[2].add(1), MATRIX)


def test_jit_grad_vmap_and_scan(agrees):
    def loss(weights, inputs):
        state, outputs = jax.lax.scan(
            lambda h, x: (jnp.tanh(weights @ h + x), h), inputs[0], inputs
        )
        return state.sum() + outputs.var()

    step = jax.jit(jax.vmap(jax.value_and_grad(loss), (None, 0)))
    agrees(step, MATRIX, np.stack([MATRIX, MATRIX.T]))


def test_x64(agrees):
    with jax.enable_x64(True):
        function = jax.jit(lambda x: (jnp.exp(x), x.astype(np.int64) << 40))
        agrees(function, MATRIX.astype(np.float64), tolerance=1e-14)


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_random_numbers(agrees, generator):
    @jax.jit
    def draw(seed):
        a, b, c = jax.random.split(jax.random.key(seed, impl=generator), 3)
        return jax.random.bits(a, (5,)), jax.random.normal(b, (5,)), jax.random.permutation(c, 9)

    agrees(draw, 7)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.uint64])
def test_the_high_half_of_a_product(dtype):
    info = np.iinfo(dtype)
    values = [info.min, info.min + 3, 0, 1, info.max // 3, info.max]
    x, y = np.meshgrid(np.array(values, dtype), np.array(values, dtype))
    with jax.enable_x64(True):
        ours = jax.lax.mulhi(x, y).tolist()
    assert ours == [[a * b >> info.bits for a in values] for b in values]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
def test_functions_in_base_two(agrees, dtype):
    function = jax.jit(lambda x: (jnp.exp2(x), jnp.log2(x), jax.lax.erfc(x.real)))
    x = np.array([0, -1, 0.3, 0.999, 1.001, 3, 7.5, np.nan], dtype)
    agrees(
        function, x * (1 + 0.5j) if dtype is np.complex64 else x, tolerance=20 * np.finfo(dtype).eps
    )


def test_a_dot_algorithm_rounds_f32_operands():
    x = np.float32([1 + 2**-9, 1 + 2**-12])
    preset = jax.lax.DotAlgorithmPreset
    assert jnp.dot(x, np.ones(2), precision=preset.BF16_BF16_F32) == 2
    assert jnp.dot(x, np.ones(2), precision=preset.TF32_TF32_F32) == 2 + 2**-9


def test_a_mutable_array():
    counts = jax.new_ref(jnp.zeros(3))

    @jax.jit
    def count(index):
        counts[index] += 1

    for index in [0, 2, 2]:
        count(index)
    assert counts[...].tolist() == [1, 0, 2]


def test_a_function_without_arguments_or_results():
    assert jax.jit(lambda: jnp.arange(3))().tolist() == [0, 1, 2]
    assert jax.jit(lambda x: None)(MATRIX) is None


def test_tools_that_describe_the_device():
    double = jax.jit(lambda x: 2 * x)
    array = double(MATRIX)
    assert jax.profiler.device_memory_profile()
    assert any(each is array for each in jax.live_arrays())
    assert array.on_device_size_in_bytes() == MATRIX.nbytes


def test_a_mesh_of_one_device():
    mesh = jax.make_mesh((1,), ("x",), (jax.sharding.AxisType.Auto,), devices=jax.devices()[:1])
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "x"),
        mesh=mesh,
        in_specs=PartitionSpec("x"),
        out_specs=PartitionSpec(),
    )
    np.testing.assert_array_equal(jax.jit(total)(MATRIX), MATRIX)


def test_linear_algebra_and_its_gradients(agrees):
    def loss(x):
        positive = x @ x.T + jnp.eye(4)
        return (
            jnp.linalg.solve(positive, x).sum()
            + jnp.linalg.det(x)
            + jnp.linalg.cholesky(positive).sum()
            + jnp.linalg.qr(x).R.sum()
            + (jnp.linalg.eigh(positive).eigenvectors[0] ** 2) @ x[0]
            + jnp.linalg.svd(x, compute_uv=False)[1]
        )

    agrees(jax.jit(jax.value_and_grad(loss)), MATRIX, tolerance=1e-4)


def test_what_is_missing_fails_with_its_name():
    call = jax.ffi.ffi_call("my_kernel", jax.ShapeDtypeStruct((4, 4), np.float32))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"UNIMPLEMENTED.*custom call my_kernel"):
        call(MATRIX)


def test_a_run_that_fails_raises_where_its_result_is_used():
    huge = jax.jit(lambda x: jnp.full((1 << 23, 1 << 23), x))
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        huge(np.int8(1)).block_until_ready()
    assert jnp.arange(3).sum() == 3


def test_subnormals_survive_on_every_thread():
    x = jax.device_put(np.full(2_000_000, 1e-40, np.float32))
    double = jax.jit(lambda x: x * 2)
    assert all(np.asarray(double(x)).all() for _ in range(20))


def test_a_search_puts_nan_last():
    assert jnp.searchsorted(jnp.array([0, 1, 2, jnp.nan]), 5.0) == 3
