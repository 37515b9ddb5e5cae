"""JAX processes with HLOD=1. tests/drop_in has the programs that need no process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from daemons import PATIENCE

pytestmark = pytest.mark.plugin

PRELUDE = """
import os, signal, threading, jax, jax.numpy as jnp, numpy as np
def is_hlod(): return jax.devices()[0].client.platform_version.startswith("hlod")
def interrupt_soon(): threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
"""
SUM = "print(jnp.arange(4).sum(), is_hlod())"


def run(script, **variables):
    environment = {**os.environ, "JAX_PLATFORMS": "", "HLOD": "1", **variables}
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        env={name: value for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def test_jax_programs(start):
    daemon = start()
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[1] / "drop_in"],
        env=daemon.environment(),
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert daemon.metric("hlod_compiles_total") > 0


def test_the_switch_and_the_hint(daemon):
    on = run(SUM)
    assert (on.stdout, on.stderr) == ("6 True\n", "")
    off = run(SUM, HLOD="0", HLOD_SERVER=daemon.address)
    assert (off.stdout, off.stderr) == ("6 False\n", "")
    unset = run(SUM, HLOD=None, HLOD_SERVER=daemon.address)
    assert unset.stdout == "6 False\n"
    assert unset.stderr.count("\n") == unset.stderr.count("set HLOD=1") == 1


def test_enabling_too_late_is_an_error():
    assert "must come before" in run("jax.devices(); import hlod; hlod.enable()", HLOD="0").stderr


def test_a_jax_with_other_internals_stops_and_names_the_versions():
    result = run("del jax._src.xla_bridge.make_pjrt_c_api_client\n" + SUM)
    assert result.stdout == ""
    assert "hlod supports JAX 0.10.2 to" in result.stderr


def test_a_server_out_of_reach_costs_one_warning(tmp_path):
    result = run(SUM + "\nprint(jnp.ones(3).sum())", HLOD_SERVER=f"unix:{tmp_path}/nobody")
    assert result.stdout == "6 True\n3.0\n", result.stderr
    assert result.stderr.count("out of reach") == 1


def test_a_private_daemon_that_ends_is_replaced():
    script = """
from hlod import embedded
x = jnp.arange(4)
os.kill(embedded._process, signal.SIGKILL)
print(x.sum())"""
    assert run(script).stdout == "6\n"


# The smaller array's run is on the caller's thread, and the larger one's is queued.
@pytest.mark.parametrize("size", [1, 1 << 18])
@pytest.mark.parametrize("wait", ["y.block_until_ready()", "np.asarray(y)"])
def test_ctrl_c_stops_an_endless_run(size, wait):
    script = f"""
x = jnp.zeros({size})
endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x)).lower(x).compile()
signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does for each cell.
interrupt_soon()
try:
    y = endless(x)
    {wait}
except KeyboardInterrupt:
    print((x + 1)[0])"""
    result = run(script)
    assert result.stdout == "1.0\n", result.stderr


def test_an_interrupted_loop_keeps_its_state():
    script = """
step = jax.jit(lambda x: jnp.sqrt(x * x) + 1)
x = step(jnp.zeros(1 << 18))
interrupt_soon()
try:
    while True:
        x = step(x)
except KeyboardInterrupt:
    print(np.asarray(x)[0] > 1)"""
    assert run(script).stdout == "True\n"


def test_an_exit_handler_can_read_a_result_that_is_still_running():
    script = """
import atexit
atexit.register(lambda: print(np.asarray(y)[0]))
step = lambda _, x: jnp.sqrt(x * x) + 1
y = jax.jit(lambda x: jax.lax.fori_loop(0, 3000, step, x))(jnp.zeros(1 << 18))"""
    assert run(script).stdout == "3000.0\n"


def test_a_program_ends_though_a_run_has_not():
    script = (
        "jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x))(jnp.zeros(1 << 18))"
    )
    result = run(script)
    assert (result.returncode, result.stderr) == (0, "")
