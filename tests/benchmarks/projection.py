"""What a program would gain from more cores, going by how many tasks each of its steps has."""

import gzip
import json
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax

CORES = 32


class Projection(NamedTuple):
    wide_share: float  # Of the steps' time, in those with a task for each core.
    speed_up: float  # Over this machine.


def traced_steps(run: Callable[[], object]) -> list[tuple[float, int]]:
    """Each step's seconds and tasks."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True, profiler_options=options):
            jax.block_until_ready(run())
        with gzip.open(next(Path(folder).rglob("perfetto_trace.json.gz"))) as file:
            events = json.load(file)["traceEvents"]
    return [
        (x["dur"] / 1e6, int(x["args"]["tasks"])) for x in events if "tasks" in x.get("args", {})
    ]


def project(run: Callable[[], object], seconds: float) -> Projection:
    """Tasks count as equal, memory as fast enough, and the time outside steps as serial."""
    steps = traced_steps(run)
    here = len(os.sched_getaffinity(0))
    inside = sum(time for time, _ in steps)
    outside = max(seconds - inside, 0)
    projected = sum(t * math.ceil(tasks / CORES) / math.ceil(tasks / here) for t, tasks in steps)
    wide = sum(time for time, tasks in steps if tasks >= CORES)
    return Projection(wide / inside, (inside + outside) / (projected + outside))
