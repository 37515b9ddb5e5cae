"""Unmodified JAX programs on XLA:CPU and on hlod in drop-in mode, each in a new process.

docs/performance.md gives the method. Ratios are XLA over hlod, so above 1 hlod is ahead.
"""

import argparse
import fnmatch
import importlib.util
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from applications import APPLICATIONS
from projection import CORES, Projection, project


class Figures(NamedTuple):
    compile: float
    first_call: float
    run: float
    values: list[np.ndarray]
    projection: Projection | None


def measure_here(name: str) -> Figures:
    compiles = []

    def listen(event: str, seconds: float, **_: object) -> None:
        if event.endswith("/backend_compile_duration"):
            compiles.append(seconds)

    jax.monitoring.register_event_duration_secs_listener(listen)
    step = APPLICATIONS[name].build()
    calls: list[float] = []
    while len(calls) < 3 or (sum(calls[1:]) < 1 and len(calls) < 30):
        start = time.perf_counter()
        values = jax.block_until_ready(step())
        calls.append(time.perf_counter() - start)
    is_hlod = jax.devices()[0].client.platform_version.startswith("hlod")
    assert is_hlod == (os.environ["HLOD"] == "1"), "JAX chose the other backend"
    leaves = [np.asarray(leaf).astype(np.complex128) for leaf in jax.tree.leaves(values)]
    run = statistics.median(calls[1:])
    return Figures(sum(compiles), calls[0], run, leaves, project(step, run) if is_hlod else None)


def measure(name: str, on_hlod: bool, warm: bool) -> Figures:
    """With `warm`, the figures of a second process, which finds the first one's disk cache."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"JAX_PLATFORMS": "cpu", "HLOD": str(int(on_hlod)), "XDG_CACHE_HOME": folder}
        if warm and not on_hlod:
            settings["JAX_COMPILATION_CACHE_DIR"] = folder
            settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        result = Path(folder, "figures")
        for _ in range(1 + warm):
            command = [sys.executable, __file__, "--child", name, str(result)]
            done = subprocess.run(command, env=os.environ | settings, stderr=subprocess.PIPE)
            if done.returncode:
                raise SystemExit(f"{name} failed:\n{done.stderr.decode()}")
        return Figures(*pickle.loads(result.read_bytes()))


def require_agreement(name: str, ours: Figures, theirs: Figures) -> None:
    for number, (got, want) in enumerate(zip(ours.values, theirs.values, strict=True)):
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        if not error <= APPLICATIONS[name].tolerance:
            raise SystemExit(f"{name}: result {number} differs by {error:.1e} of its norm")


def compare(names: list[str], warm: bool) -> None:
    titles = ("compile ms: XLA", "first call ms: XLA", "run ms: XLA")
    columns = (f"{title:>19}{'hlod':>9}{'ratio':>7}" for title in titles)
    print(f"jax {jax.__version__:16}", *columns, f" in {CORES}+ tasks  projected on {CORES} cores")
    rows = []
    for name in names:
        if missing := [x for x in APPLICATIONS[name].libraries if not importlib.util.find_spec(x)]:
            print(f"{name:20} left out: it needs {' and '.join(missing)}")
            continue
        xla, ours = measure(name, False, warm), measure(name, True, warm)
        require_agreement(name, ours, xla)
        pairs = list(zip(xla[:3], ours[:3], strict=True))
        cells = (f"{1e3 * x:19.1f}{1e3 * h:9.1f}{x / h:7.2f}" for x, h in pairs)
        assert ours.projection
        wide_share, speed_up = ours.projection
        print(f"{name:20}", *cells, f"{wide_share:13.0%}{speed_up:22.1f}x", flush=True)
        rows.append([x / h for x, h in pairs])
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':20}", *(f"{mean:35.2f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", nargs="+", default=["*"], help="globs over program names")
    parser.add_argument("--warm", action="store_true", help="with each side's persistent cache")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        Path(args.child[1]).write_bytes(pickle.dumps(tuple(measure_here(args.child[0]))))
        return
    names = [x for x in APPLICATIONS if any(fnmatch.fnmatch(x, glob) for glob in args.only)]
    if not names:
        parser.error(f"no program matches; there are {', '.join(APPLICATIONS)}")
    compare(names, args.warm)


if __name__ == "__main__":
    main()
