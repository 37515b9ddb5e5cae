"""The plugin without JAX."""

import os
import subprocess
from pathlib import Path

import hlod
from daemons import PATIENCE

PROGRAM = Path(__file__).parents[2] / "bazel-bin/tests/plugin/standalone_test"


def run(environment):
    return subprocess.run(
        [PROGRAM], env=environment, capture_output=True, text=True, timeout=2 * PATIENCE
    )


def test_it_starts_a_daemon_of_its_own(tmp_path):
    result = run({**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    assert result.returncode == 0, result.stdout + result.stderr
    assert list(tmp_path.rglob("*.hlod"))


def test_it_uses_the_daemon_and_the_devices_that_are_named(start):
    daemon = start()
    result = run({**daemon.environment(), "HLOD_DEVICES": "cpu,cuda-sim"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert daemon.metric("hlod_compiles_total") > 0


def test_it_says_when_there_is_no_daemon_to_start():
    assert "`hlod` cannot be started" in run({**os.environ, "PATH": ""}).stdout


def test_the_package_tells_where_it_is():
    assert Path(hlod.plugin_path()).read_bytes().startswith(b"\x7fELF")
