"""Unmodified JAX programs on XLA:GPU and on hlod in platform mode, on one GPU.

docs/gpu.md gives the method. Ratios are XLA over hlod, so above 1 hlod is ahead.
"""

import argparse
import fnmatch
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpu_programs import MODELS, OPERATIONS, Program, convolve

PROGRAMS = MODELS | OPERATIONS
BATCH_SECONDS = 0.04
SAMPLES = 4096  # Of each result.


class Figures(NamedTuple):
    first_call: float
    run: float
    values: list[np.ndarray]


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    jax.block_until_ready(result)
    return (time.perf_counter() - start) / calls


def measure(program: Program) -> Figures:
    function, given = program.build()
    arguments = list(jax.block_until_ready(jax.device_put(given)))
    jitted = jax.jit(function, donate_argnums=0 if program.has_state else ())

    def call() -> Any:
        result = jitted(*arguments)
        if program.has_state:
            arguments[0], result = result
        return result

    start = time.perf_counter()
    leaves = jax.tree.leaves(jax.block_until_ready(call()))
    first_call = time.perf_counter() - start
    values = [np.ravel(x)[:: x.size // SAMPLES | 1].astype(float) for x in jax.device_get(leaves)]
    calls = int(np.clip(BATCH_SECONDS / seconds_per_call(call, 2), 2, 100))
    run = statistics.median(seconds_per_call(call, calls) for _ in range(5))
    return Figures(first_call, run, values)


def load_libraries() -> None:
    """A process pays for that once, which would otherwise count against its first program."""
    x = np.ones((64, 64, 64, 64), jnp.bfloat16)
    jax.jit(lambda x: convolve(x @ x[0, 0], x[:3, :3]).sum())(x).block_until_ready()


def measure_in_child(platform: str, names: list[str]) -> list[Figures]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"JAX_PLATFORMS": platform, "XDG_CACHE_HOME": folder, "CUDA_CACHE_PATH": folder}
        result = Path(folder, "figures")
        command = [sys.executable, __file__, "--child", str(result), "--only", *names]
        done = subprocess.run(command, env=os.environ | settings, stderr=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"JAX_PLATFORMS={platform} failed:\n{done.stderr.decode()}")
        return [Figures(*each) for each in pickle.loads(result.read_bytes())]


def compare(names: list[str]) -> int:
    """Returns how many programs disagree."""
    print(f"jax {jax.__version__:16}", end="")
    print(
        *(f"{title:>19}{'hlod':>9}{'ratio':>7}" for title in ("first call ms: XLA", "run ms: XLA"))
    )
    ratios, disagreeing = {}, 0
    sides = [measure_in_child(platform, names) for platform in ("hlod", "cuda")]
    for name, ours, xla in zip(names, *sides, strict=True):
        pairs = list(zip(xla[:2], ours[:2], strict=True))
        ratios[name] = [x / h for x, h in pairs]
        print(f"{name:20}", end="")
        print(*(f"{1e3 * x:19.3f}{1e3 * h:9.3f}{x / h:7.2f}" for x, h in pairs))
        for got, want in zip(ours.values, xla.values, strict=True):
            error = np.linalg.norm(got - want) / np.linalg.norm(want)
            if not error <= PROGRAMS[name].tolerance:
                print(f"FAILED: {name}: a result differs by {error:.1e} of its norm")
                disagreeing += 1
                break
    for title, group in ("models", MODELS), ("operations", OPERATIONS):
        columns = zip(*(ratios[name] for name in names if name in group), strict=True)
        print(f"{'mean of ' + title:20}", end="")
        print(*(f"{statistics.geometric_mean(column):35.2f}" for column in columns))
    return disagreeing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", nargs="+", default=["*"], help="globs over program names")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = [x for x in PROGRAMS if any(fnmatch.fnmatch(x, glob) for glob in args.only)]
    if not names:
        parser.error(f"no program matches; there are {', '.join(PROGRAMS)}")
    if args.child:
        load_libraries()
        args.child.write_bytes(pickle.dumps([tuple(measure(PROGRAMS[name])) for name in names]))
    elif compare(names):
        sys.exit(1)


if __name__ == "__main__":
    main()
