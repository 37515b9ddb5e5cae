"""Checks the cuda target on this machine's GPU, and times hlod beside XLA:GPU and XLA:CPU.

It runs from the bundle that `./dev gpu-bundle` writes, goes on after a failure, and lists them all.
"""

import argparse
import contextlib
import functools
import os
import site
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SECONDS = 570
# Shares of those. The rest is for the CPU's benchmark.
FIRST_END, CHECKS_END, BENCHMARK_END = 0.25, 0.5, 0.75
PASSED, FAILED = "passed: ", "FAILED: "


def conformance_cases(target):
    if not (HERE / "cases").is_dir():
        return
    import cases
    import conformance

    for path in sorted(HERE.glob("cases/*.zip")):
        for case in cases.read(path):
            yield (
                case.name,
                functools.partial(conformance.fault, case=case, target=target, as_text=False),
            )


def schedule_cases(target):
    import programs

    for name in programs.PROGRAMS:
        yield name, functools.partial(programs.check, name=name, target=target)


def model_cases(target):
    """What only large arrays, rounded operands or several GPUs reach."""
    import programs

    for check in (
        programs.check_tf32,
        programs.check_math,
        programs.check_collectives,
        programs.check_attention,
        programs.check_linear_algebra,
    ):
        yield check.__name__, functools.partial(check, target=target)


def benchmark_cases(target):
    import jax

    import measure
    import workloads

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # So that the values agree.
    ratios = []

    def compare(client, name):
        if target == "cuda-sim":  # Its times would mean nothing.
            measure.compile_both(client, *workloads.WORKLOADS[name](), target)
            return
        assert jax.default_backend() == "gpu", "JAX has no GPU to compare with"
        row = measure.measure(client, name, *workloads.WORKLOADS[name](), target, rounds=1)
        ratios.append(row.ratios())
        print(row, flush=True)

    if target != "cuda-sim":
        print(measure.Row.header())
    for name in workloads.WORKLOADS:
        yield name, functools.partial(compare, name=name)
    if ratios:
        print(
            f"{'geometric mean':20}",
            *(f"{statistics.geometric_mean(x):33.2f}" for x in zip(*ratios, strict=True)),
        )


PARTS = {
    "conformance": conformance_cases,
    "schedules": schedule_cases,
    "models": model_cases,
    "benchmark": benchmark_cases,
}


@contextlib.contextmanager
def new_daemon():
    """Yields its address. It ends when its input is closed."""
    with tempfile.TemporaryDirectory() as cache:
        command = ["hlod", "serve", "--private", "--log-level", "error", "--cache-dir", cache]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield process.stdout.readline().decode().strip()


def run_shard(target, part, shard, shards):
    """A fault on a GPU spoils its context for good, so a new daemon takes over after one."""
    import hlod

    cases = (case for i, case in enumerate(PARTS[part](target)) if i % shards == shard)
    while True:
        with new_daemon() as address, hlod.connect(address, retry_seconds=0) as client:
            for name, check in cases:
                try:
                    problem = check(client)
                except Exception as error:
                    problem = " ".join(repr(error).split())[:400]
                print(f"{FAILED}{name}: {problem}" if problem else PASSED + name, flush=True)
                if problem and ("failed with" in problem or "UNAVAILABLE" in problem):
                    break
            else:
                return


def run_together(jobs, deadline, **variables):
    """Prints what the commands say, but for what passed. Returns the failures."""
    # The driver's own cache of compiled PTX would flatter hlod's compile times.
    environment = (
        os.environ
        | {"CUDA_CACHE_DISABLE": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        | variables
    )
    failures, passed = [], dict.fromkeys((part for part, _ in jobs), 0)
    with tempfile.TemporaryDirectory() as folder:
        running = []
        for number, (part, command) in enumerate(jobs):
            log = Path(folder, str(number))
            limited = [
                "timeout",
                "--kill-after=5",
                f"{max(deadline - time.monotonic(), 1):.0f}",
                *map(str, command),
            ]
            with log.open("w") as output:
                running.append(
                    (
                        part,
                        log,
                        subprocess.Popen(limited, stdout=output, stderr=output, env=environment),
                    )
                )
        for part, log, process in running:
            code = process.wait()
            for line in log.read_text(errors="replace").splitlines():
                if line.startswith(PASSED):
                    passed[part] += 1
                elif line.startswith((FAILED, "seed ")):
                    failures.append(f"{part}: {line.removeprefix(FAILED)}")
                else:
                    print(line)
            if code != 0:
                failures.append(
                    f"{part}: " + ("ran out of time" if code == 124 else f"ended with code {code}")
                )
    print(
        *(f"{part}: {count} passed" for part, count in passed.items() if count),
        sep="\n",
        flush=True,
    )
    return failures


def enter_bundle():
    """CUDA's libraries may have come as Python packages, where the loader does not look."""
    packaged = [
        str(x) for folder in site.getsitepackages() for x in Path(folder).glob("nvidia/*/lib")
    ]
    for name, folders in [("PATH", [str(HERE / "bin")]), ("LD_LIBRARY_PATH", packaged)]:
        os.environ[name] = os.pathsep.join(filter(None, [*folders, os.environ.get(name)]))
    os.environ["HLOD_CUDA_SIM"] = "1"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cuda", choices=["cuda", "cuda-sim"])
    parts = [*PARTS, "random", "cpu"]
    parser.add_argument("--only", nargs="+", default=parts, choices=[*parts, "speed"])
    parser.add_argument("--shard", nargs=2, type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.shard:
        return run_shard(args.target, args.only[0], *args.shard)

    enter_bundle()
    start = time.monotonic()
    shards = min(max(len(os.sched_getaffinity(0)) // 3, 1), 6)

    def jobs_of(part, count):
        for shard in range(count if part in args.only else 0):
            if part == "random":
                targets = f"--targets={args.target},{args.target}-eager"
                yield (
                    part,
                    [
                        HERE / "bin/random_test",
                        targets,
                        f"--first={200 * shard}",
                        "--count=200",
                        "--max_faults=10",
                    ],
                )
            else:
                yield (
                    part,
                    [
                        sys.executable,
                        __file__,
                        "--target",
                        args.target,
                        "--only",
                        part,
                        "--shard",
                        shard,
                        count,
                    ],
                )

    checks = [*jobs_of("schedules", shards), *jobs_of("models", 1)]
    failures = run_together(checks, start + FIRST_END * SECONDS, JAX_PLATFORMS="cpu")
    print(*failures, sep="\n", flush=True)  # These tell the most, so they do not wait for the end.
    checks = [*jobs_of("conformance", shards), *jobs_of("random", shards)]
    failures += run_together(checks, start + CHECKS_END * SECONDS, JAX_PLATFORMS="cpu")
    failures += run_together([*jobs_of("benchmark", 1)], start + BENCHMARK_END * SECONDS)
    if "cpu" in args.only:
        whole_programs = [sys.executable, HERE / "whole_programs.py"]
        failures += run_together([("cpu", whole_programs)], start + SECONDS)
    if "speed" in args.only:
        speed = [sys.executable, HERE / "gpu_speed.py"]
        failures += run_together([("speed", speed)], start + SECONDS)
    print(
        *failures,
        f"{len(failures)} failures on {args.target}, in {time.monotonic() - start:.0f} s",
        sep="\n",
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
