"""The PJRT plugin beside XLA:CPU: the cost of a call, and the time to a first result."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLAX_EXAMPLE = Path(__file__).parents[2] / "examples/flax_training.py"
WAYS = {
    "XLA:CPU": {"JAX_PLATFORMS": "cpu"},
    "hlod, drop-in": {"JAX_PLATFORMS": "cpu", "HLOD": "1"},
    "hlod, remote": {"JAX_PLATFORMS": "hlod", "HLOD_EXECUTE": "remote"},
}
BATCHES, CALLS = 15, 2000


def time_calls() -> None:
    """Prints the microseconds of a call in a chain, and of one that is waited for."""
    import jax

    step, x = jax.jit(lambda x: x + 1), jax.numpy.zeros(4)
    for call in step, lambda x: step(x).block_until_ready():
        times = []
        for _ in range(BATCHES):
            start = time.perf_counter()
            for _ in range(CALLS):
                x = call(x)
            x.block_until_ready()
            times.append((time.perf_counter() - start) / CALLS)
        print(1e6 * statistics.median(times))


def seconds_to_first_loss(variables: dict[str, str]) -> float:
    start = time.perf_counter()
    command = [sys.executable, str(FLAX_EXAMPLE), "--steps", "1"]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if not process.stdout.readline():
            raise SystemExit("The Flax example failed. It needs examples/requirements.txt.")
        return time.perf_counter() - start


def cold_and_warm(variables: dict[str, str]) -> tuple[float, float]:
    """Each compiler keeps all that it can in a new disk cache."""
    with tempfile.TemporaryDirectory() as folder:
        variables = variables | {"XDG_CACHE_HOME": folder}
        if variables["JAX_PLATFORMS"] == "cpu":
            variables["JAX_COMPILATION_CACHE_DIR"] = folder
            variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        return seconds_to_first_loss(variables), seconds_to_first_loss(variables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["calls", "flax", "time-calls"])
    parser.add_argument("--runs", type=int, default=3, help="processes for each figure's median")
    flags = parser.parse_args()
    if flags.what == "time-calls":
        return time_calls()

    def calls(variables: dict[str, str]) -> tuple[float, ...]:
        command = [sys.executable, __file__, "time-calls"]
        return tuple(
            map(float, subprocess.check_output(command, env=os.environ | variables).split())
        )

    measure = calls if flags.what == "calls" else cold_and_warm
    titles = ["chained, µs", "awaited, µs"] if flags.what == "calls" else ["cold, s", "warm, s"]
    runs = [[measure(variables) for variables in WAYS.values()] for _ in range(flags.runs)]
    print(f"{'':14}{titles[0]:>14}{titles[1]:>14}")
    for name, *figures in zip(WAYS, *runs, strict=True):
        first, second = map(statistics.median, zip(*figures, strict=True))
        print(f"{name:14}{first:14.2f}{second:14.2f}")
    return None


if __name__ == "__main__":
    main()
