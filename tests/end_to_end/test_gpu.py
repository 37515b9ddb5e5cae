"""The cuda target, on the simulator."""

import ctypes.util
import functools
import os
import re
import subprocess
import urllib.error
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import assemble
import modules
import programs
from daemons import command, eventually
from modules import X, fails

ROOT = Path(__file__).parents[2]
CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")


def used_bytes(client):
    return {device.name: device.used_bytes for device in client.status().devices}


@pytest.fixture
def steps_of(daemon, tmp_path):
    """Gives the kinds of the steps in a program's profile."""

    def profile(name):
        function, arguments = programs.PROGRAMS[name]
        (tmp_path / "module.pb").write_bytes(modules.proto_of(function, *arguments))
        flags = ["--server", daemon.address, "--target", "cuda-sim", "--random", "--profile"]
        done = command("run", tmp_path / "module.pb", *flags)
        return re.findall(r"^ +[\d.]+ +[\d.]+ +\d+ +(\w+)", done.stdout + done.stderr, re.M)

    return profile


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_each_schedule_agrees_with_the_cpu(client, name):
    programs.check(client, name, "cuda-sim")


@pytest.mark.parametrize("architecture", assemble.ARCHITECTURES)
def test_each_kind_of_kernel_assembles_without_spills(client, architecture):
    names = [
        "map-bfloat16",
        "transpose-complex64",
        "argmax-(70001,)",
        "cumsum-(70001,)",
        "scatter-max-float16",
        "scatter-set-int8",
        "scatter-add-float32",
        "sort-(2, 9001)",
        "radix-sort-int64",
        "fft-float64",
        "counted-loop-20",
        "rows-kept-(70, 1501)",
        "long-loop",
    ]
    for name in names:
        kernels = assemble.kernels_of(
            programs.compile_program(client, name, "cuda")[0], architecture
        )
        assert kernels
        assert [assemble.spilled_bytes(ptx, architecture) for ptx in kernels] == [0] * len(kernels)


@pytest.mark.parametrize(
    ("name", "instructions"),
    [
        ("map-float32", ["ld.global.nc.v4", "st.global.v4"]),
        ("transpose-float32", ["st.shared", "barrier.sync", "ld.shared"]),
        ("sum-(3, 40000)", ["ld.global.nc.v4", "shfl.sync", "ld.shared"]),
        ("map-bfloat16", ["ld.global.nc.v4", "cvt.rn.bf16x2"]),
        ("transpose-wide-float32", ["ld.global.nc.v4", "st.global.v4"]),
        ("sum-(600, 100)", ["ld.global.nc.v4", "max.NaN"]),
        ("scatter-add-float32", ["global.add.f32"]),
    ],
)
def test_kernels_use_what_the_hardware_offers(client, name, instructions):
    ptx = b"".join(assemble.kernels_of(programs.compile_program(client, name, "cuda")[0], "sm_90"))
    assert [each for each in instructions if each.encode() not in ptx] == []


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("dot-mbk,bkn->bmn-float32", ["matrix_product"]),
        ("dot-bfloat16-to-float32", ["matrix_product"]),
        ("dot-int8-int8", ["byte_product", "kernel"]),
        ("dot-float8_e4m3fn-float8_e4m3fn", ["byte_product", "kernel"]),
        ("dot-with-sums-bfloat16", ["product_and_sum", "product_and_sum"]),
        ("radix-sort-float32", ["kernel"] * 15),
        ("counted-loop-20", ["copy", "copy", "kernel"]),
    ],
)
def test_steps_are_few(steps_of, name, kinds):
    assert sorted(steps_of(name)) == kinds


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_convolution_gets_a_layout_that_cudnn_takes(steps_of, dtype):
    with jax.enable_x64():
        assert "convolution" in steps_of(f"convolution-already-canonical-{dtype}")


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def gradient_of(function):
    return lambda x: jax.vjp(function, x)[1](jnp.sin(x))[0]


@pytest.mark.parametrize("differentiate", [lambda f: f, gradient_of])
@pytest.mark.parametrize("function", [jax.nn.softmax, jax.nn.log_softmax, layer_norm])
def test_a_normalisation_is_one_kernel(client, function, differentiate):
    function = jax.jit(differentiate(function))
    large = jax.ShapeDtypeStruct((3000, 1500), np.float32)
    executable = client.compile(function.lower(large), target="cuda-sim")
    assert (executable.kernels, executable.temp_bytes) == (1, 0)
    x = np.random.default_rng(0).normal(size=(70, 1500)).astype(np.float32)
    (y,) = client.compile(function.lower(x), target="cuda-sim").execute(x)
    np.testing.assert_allclose(y.numpy(), function(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "check",
    [
        programs.check_tf32,
        programs.check_math,
        programs.check_collectives,
        programs.check_linear_algebra,
    ],
)
def test_the_bundles_other_checks_pass(client, check):
    check(client, "cuda-sim")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "max_mib"),
    [
        ((2, 4096, 8, 64), (2, 4096, 8, 64), 100),
        ((2, 4096, 8, 64), (2, 4096, 2, 64), 100),
        ((8, 2048, 32, 128), (8, 2048, 32, 128), 600),
    ],
)
def test_attention_never_holds_all_scores(client, causal, queries, keys, max_mib):
    q, k = (jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in (queries, keys))
    attend = jax.jit(functools.partial(jax.nn.dot_product_attention, is_causal=causal))
    executable = client.compile(attend.lower(q, k, k), target="cuda-sim")
    assert executable.temp_bytes < max_mib << 20
    assert b"hlod.attention" in executable.artifact()


def test_heads_that_share_their_keys_get_their_own_results(client):
    q = np.random.default_rng(0).normal(size=(2, 1024, 8, 8)).astype(jnp.bfloat16)
    arguments = q, q[:, ::-1, :2], q[:, :, 4:6]
    lowered = jax.jit(functools.partial(jax.nn.dot_product_attention, is_causal=True)).lower(
        *arguments
    )
    ours, reference = (client.compile(lowered, each) for each in ("cuda-sim", "cpu"))
    assert b"hlod.attention" in ours.artifact()
    got, want = (np.float32(x.execute(*arguments)[0].numpy()) for x in (ours, reference))
    np.testing.assert_allclose(got, want, atol=0.04)


@pytest.mark.parametrize("shape", [(100_000,), (50, 900), (9000, 9)])
def test_a_running_sum_stands_still_on_a_zero(client, shape):
    random = np.random.default_rng(0)
    x = random.random(shape, np.float32) * (random.random(shape) < 0.5)
    axis = int(np.argmax(shape))
    lowered = jax.jit(functools.partial(jnp.cumsum, axis=axis)).lower(x)
    sums = client.compile(lowered, "cuda-sim").execute(x)[0].numpy()
    np.testing.assert_array_equal(sums, np.float32(np.cumsum(x, axis, np.float64)))


def test_only_large_matrices_go_to_cusolver(steps_of, monkeypatch):
    for side, is_large in (95, False), (96, True):
        arguments = programs.numbers(200, side), programs.numbers(side, 3)
        monkeypatch.setitem(programs.PROGRAMS, "factorise", (programs.factorise, arguments))
        kinds = steps_of("factorise")
        assert ("solver" in kinds, any("lapack" in x for x in kinds)) == (is_large, not is_large)


def test_asking_for_tf32_costs_no_kernel(client):
    x = np.eye(64, dtype=np.float32)
    dot = jax.jit(functools.partial(jnp.dot, precision="TF32_TF32_F32"))
    assert (
        client.compile(dot.trace(x, x).lower(lowering_platforms=("cuda",)), "cuda-sim").kernels == 0
    )


@pytest.mark.parametrize(
    ("precision", "is_exact"),
    [
        ("default", False),
        ("high", False),
        ("TF32_TF32_F32", False),
        ("highest", True),
        ("F32_F32_F32", True),
        ("BF16_BF16_F32_X6", True),
    ],
)
@pytest.mark.parametrize("form", ["stablehlo", "proto"])
def test_tf32_is_used_unless_the_module_asks_for_more(client, precision, is_exact, form):
    def products(x, identity):
        results = [jnp.dot(x, identity, precision=precision)]
        results.append(jnp.dot(identity, x, precision=precision).T)  # As in a weight's gradient.
        if precision.islower():
            image, kernel = x.reshape(1, 64, 8, 8), identity.reshape(64, 64, 1, 1)
            results.append(lax.conv(image, kernel, (1, 1), "VALID", precision=precision))
        return results

    arguments = np.full((64, 64), 1 + 2**-20, np.float32), np.eye(64, dtype=np.float32)
    module = jax.jit(products).trace(*arguments).lower(lowering_platforms=("cuda",))
    if form == "proto":
        module = module.compiler_ir("hlo").as_serialized_hlo_module_proto()
    for result in client.compile(module, target="cuda-sim").execute(*arguments):
        assert set(result.numpy().flat) == {1 + 2**-20 if is_exact else 1}


@pytest.mark.skipif(not (CUDA_HEADERS / "nvJitLink.h").exists(), reason="needs nvJitLink")
def test_an_artifact_has_machine_code_beside_its_ptx(client):
    executable = client.compile(modules.add(62), target="cuda")
    for architecture in assemble.ARCHITECTURES:
        artifact = executable.artifact(architecture)
        assert (artifact.count(b"\x7fELF"), artifact.count(b"// buffers:")) == (1, 1)


def test_a_sticky_error_fails_the_probes_and_spares_the_other_devices(start):
    daemon = start(variables={"HLOD_CUDA_SIM_FAULT": "2"})
    with daemon.connect() as client:
        executable = modules.check_add(client, 1, target="cuda-sim")
        assert daemon.get("/healthz") == "ok\n"
        with fails("INTERNAL", "error 700"):
            executable.execute(X)
        with fails("FAILED_PRECONDITION", "cuda-sim:0 is unusable"):
            executable.execute(X)
        for probe in "/healthz", "/readyz":
            with pytest.raises(urllib.error.HTTPError, match="503"):
                daemon.get(probe)
        assert daemon.metric("hlod_device_failed") == 1
        assert "is unusable" in daemon.get("/")
        for target in "cpu", "cuda-sim:2":
            modules.check_add(client, 1, target=target)


def test_an_upload_to_a_gpu_does_not_wait_on_the_host(start):
    x = np.arange(3 << 20, dtype=np.float32)
    with start("--memory", "1MiB").connect() as client:
        buffer = client.put(x, target="cuda-sim:1")
        assert used_bytes(client)["cuda-sim:1"] >= x.nbytes
        np.testing.assert_array_equal(buffer.numpy(), x)
        last = client.compile(jax.jit(lambda x: x[-1]).lower(x), target="cuda-sim")
        assert float(last.execute(x)[0]) == x[-1]


def test_a_convolution_and_both_gradients_go_to_cudnn(steps_of):
    assert steps_of("convolution-same-float32").count("convolution") == 3


@pytest.mark.skipif(
    not (CUDA_HEADERS / "cudnn.h").exists(), reason="needs CUDA's and cuDNN's headers"
)
def test_the_declared_interfaces_are_nvidias():
    flags = ["-std=c++20", "-fsyntax-only", "-w", "-I", ROOT, "-I", CUDA_HEADERS, "-x", "c++"]
    subprocess.run(["clang++", *flags, ROOT / "tests/gpu/api_check.cc.in"], check=True)


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="the machine has a driver")
def test_without_a_driver_it_compiles_and_says_why_it_cannot_run(client):
    executable = client.compile(modules.add(61), target="cuda")
    assert b".target sm_80" in executable.artifact()
    assert b".target sm_90" in executable.artifact("sm_90")
    with fails("FAILED_PRECONDITION", "NVIDIA driver is missing: libcuda.so.1"):
        executable.execute(X)
    with fails("INVALID_ARGUMENT", "sm_80, sm_89"):
        executable.artifact("sm_35")
    assert [device.target for device in client.devices()] == ["cpu"]


def test_devices_are_listed_and_selected(start):
    daemon = start()
    with daemon.connect() as client:
        listed = {each.target: each.architecture for each in client.devices(with_simulated=True)}
        assert (listed["cuda-sim:0"], listed["cuda-sim:1"]) == ("sm_90", "sm_80")
        assert "cuda-sim:1 (Simulated GPU)" in command("status", "--server", daemon.address).stdout
        with fails("INVALID_ARGUMENT", "unknown target"):
            client.compile(modules.add(1), target="cuda-sim:8")

        # The architecture is part of the key, and the device is not.
        assert not modules.check_add(client, 1, target="cuda-sim").from_cache
        assert modules.check_add(client, 1, target="cuda-sim:0").from_cache
        assert not modules.check_add(client, 1, target="cuda-sim:1").from_cache


def test_a_buffer_stays_on_the_device_that_used_it_last(start):
    size = 2**18
    negate = f"ENTRY main {{ x = f32[{size}] parameter(0) ROOT y = f32[{size}] negate(x) }}"
    x = np.arange(size, dtype=np.float32)
    with start().connect() as client:
        buffer = client.put(x)
        for target, device in [
            ("cuda-sim:1", "cuda-sim:1"),
            ("cuda-sim", "cuda-sim:0"),
            ("cpu", "host"),
        ]:
            (result,) = client.compile(negate, target=target).execute(buffer)
            assert {name for name, used in used_bytes(client).items() if used >= 2 * x.nbytes} == {
                device
            }
            np.testing.assert_array_equal(result.numpy(), -x)
        np.testing.assert_array_equal(buffer.numpy(), x)


def test_running_out_of_device_memory_costs_one_request(start):
    huge = (
        "ENTRY main { x = f32[] parameter(0) ROOT y = f32[2000000000] broadcast(x), dimensions={} }"
    )
    with start().connect() as client:
        with fails("RESOURCE_EXHAUSTED", "cuda-sim:0"):
            client.compile(huge, target="cuda-sim").execute(np.float32(1))
        modules.check_add(client, 2, target="cuda-sim")
        eventually(lambda: used_bytes(client)["cuda-sim:0"] < 2**20)


@pytest.mark.parametrize("name", ["in one kernel", "driven by the host", "counted"])
def test_an_endless_loop_is_stopped(client, name):
    x = np.eye(40, dtype=np.float32)
    function = {
        "in one kernel": lambda x: lax.while_loop(lambda y: y.sum() > 0, jnp.transpose, x),
        "driven by the host": lambda x: lax.while_loop(lambda y: y.sum() > 0, lambda y: y @ x, x),
        "counted": lambda x: lax.fori_loop(0, 2**31 - 1, lambda _, y: y @ x, x),
    }[name]
    with fails("DEADLINE_EXCEEDED"):
        client.compile(jax.jit(function).lower(x), target="cuda-sim").execute(x, timeout=0.3)
    programs.check(client, "counted-loop-20", "cuda-sim")
