"""The wheel and the git URL, each in a new virtual environment with JAX from PyPI."""

import os
import re
import subprocess
import sys

import pytest

# HLOD_TEST_PYTHON names another Python than the toolchain's.
PYTHON = os.environ.get("HLOD_TEST_PYTHON", sys.executable)

TRAINING = """
import ssl  # It loads the system's OpenSSL, which must not be taken for the plugin's.
import jax, jax.numpy as jnp

x = jax.random.normal(jax.random.key(0), (256, 3))
y = x @ jnp.array([1.0, -2.0, 3.0])
gradient = jax.jit(jax.grad(lambda w: jnp.mean((x @ w - y) ** 2)))
w = jnp.zeros(3)
for _ in range(200):
    w -= 0.1 * gradient(w)
print(w.device.platform, [round(each, 3) for each in w.tolist()])
"""

# With hlod's copy of OpenBLAS and NumPy's in one process.
SPECTRUM = """
import jax, numpy as np

a = np.float32([[2, 1], [1, 2]])
version = jax.devices()[0].client.platform_version
print(version[:4], jax.numpy.linalg.eigvalsh(a), np.linalg.eigvalsh(a))
"""


def check_installed(requirement, folder):
    outside = {k: v for k, v in os.environ.items() if not re.match("PYTHON|GRPC_PYTHON|HLOD", k)}
    subprocess.run([PYTHON, "-m", "venv", folder / "venv"], env=outside, check=True)
    programs = folder / "venv/bin"
    install = [programs / "pip", "install", "--quiet", "--no-compile", "jax", requirement]
    subprocess.run(install, env=outside, check=True)

    def run(program, *arguments, **variables):
        bare = {"HOME": str(folder), **variables}
        call = [programs / program, *arguments]
        return subprocess.check_output(call, cwd=folder, env=bare, text=True, timeout=300)

    for place in ["remote", "local"]:
        trained = run("python", "-c", TRAINING, JAX_PLATFORMS="hlod", HLOD_EXECUTE=place)
        assert trained == "hlod [1.0, -2.0, 3.0]\n"
    assert run("python", "-c", TRAINING, HLOD="1") == "cpu [1.0, -2.0, 3.0]\n"
    assert run("python", "-c", SPECTRUM, HLOD="1") == "hlod [1. 3.] [1. 3.]\n"
    assert run("python", "-c", "import hlod; print(int(hlod.jit(lambda x: x * 6)(7)))") == "42\n"
    assert "0 damaged" in run("hlod", "cache", "verify")

    # NVIDIA's libraries are found where pip puts them.
    subprocess.run([*install[:4], "nvidia-nvjitlink==13.0.*"], env=outside, check=True)
    (folder / "m.hlo").write_text("ENTRY m { x = f32[4] parameter(0) ROOT y = f32[4] abs(x) }")
    trace = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(folder / "loader")}
    run("hlod", "compile", "m.hlo", "--target", "cuda", "-o", "m.hlod", **trace)
    loaded = "".join(each.read_text() for each in folder.glob("loader.*"))
    assert re.search(r"calling init: .*/nvidia/cu13/lib/libnvJitLink", loaded)


def test_the_wheel_trains_a_model(packages, tmp_path):
    (wheel,) = packages.glob("*.whl")
    assert wheel.stat().st_size < 100e6
    check_installed(wheel, tmp_path)


@pytest.mark.on_demand
def test_the_git_url_trains_a_model(root, tmp_path):
    """pip builds the last commit, not the working tree."""
    check_installed(f"git+{root.as_uri()}", tmp_path)
