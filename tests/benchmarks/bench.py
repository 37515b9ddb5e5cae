"""hlod beside XLA:CPU: whole programs, or single modules. Above 1, hlod is ahead."""

import argparse
import contextlib
import fnmatch
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax

import hlod
import more_workloads
import workloads
from measure import Row, measure, measure_edit

ROOT = Path(__file__).parents[2]


@contextlib.contextmanager
def private_daemon() -> Iterator[str]:
    """Yields the address of a new daemon on loopback, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        flags = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-format", "json"]
        with (
            log.open("w") as lines,
            subprocess.Popen(
                ["hlod", "serve", *flags, "--cache-dir", f"{folder}/cache"], stderr=lines
            ) as daemon,
        ):
            try:
                while not (
                    started := [x for x in log.read_text().splitlines() if '"serving"' in x]
                ):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        daemon.wait(0.05)
                        raise SystemExit(f"hlod serve did not start: {log.read_text()}")
                yield f"127.0.0.1:{json.loads(started[0])['port']}"
            finally:
                daemon.terminate()


def rerun_with_newest_jax() -> int:
    arguments = ["--modules" if x == "--newest-jax" else x for x in sys.argv]
    return subprocess.call([sys.executable, ROOT / "tools/newest_jax.py", *arguments])


def run_whole_programs() -> int:
    script = Path(__file__).with_name("whole_programs.py")
    command = [ROOT / "tools/newest_jax.py", "--with-libraries", script, *sys.argv[1:]]
    return subprocess.call([sys.executable, *command])


def compare(client: hlod.Client, programs: dict[str, workloads.Build]) -> list[Row]:
    print(Row.header())
    rows = []
    for name, build in programs.items():
        rows.append(measure(client, name, *build()))
        print(rows[-1], flush=True)
    means = map(statistics.geometric_mean, zip(*(row.ratios() for row in rows), strict=True))
    print(f"{'geometric mean':20}", *(f"{mean:33.2f}" for mean in means))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", nargs="+", default=["*"], help="globs over program names")
    parser.add_argument("--warm", action="store_true", help="whole programs, with warm caches")
    single = parser.add_argument_group("single modules, in place of whole programs")
    single.add_argument("--modules", action="store_true", help="the first set")
    single.add_argument("--more", action="store_true", help="the second set")
    single.add_argument("--chart", type=Path, help="draw the ratios to this SVG file")
    single.add_argument("--newest-jax", action="store_true", help="against the newest JAX on PyPI")
    single.add_argument("--edit", action="store_true", help="time the compile of an edited model")
    single.add_argument("--service", action="store_true", help="time calls and transfers")
    args = parser.parse_args()
    if not any((args.modules, args.more, args.chart, args.newest_jax, args.edit, args.service)):
        return run_whole_programs()
    if args.warm:
        parser.error("--warm is for whole programs")
    if args.newest_jax:
        return rerun_with_newest_jax()
    jax.config.update("jax_enable_x64", True)
    known = more_workloads.WORKLOADS if args.more else workloads.WORKLOADS
    programs = {n: b for n, b in known.items() if any(fnmatch.fnmatch(n, g) for g in args.only)}
    if not programs:
        parser.error(f"no program matches; there are {', '.join(known)}")

    with private_daemon() as address, hlod.connect(address) as client:
        if args.service:
            target = "//tests/benchmarks:service_overhead"
            return subprocess.call([ROOT / "dev", "bazel", "run", target, "--", address])
        if args.edit:
            xla, ours = measure_edit(client, workloads.gpt_train)
            print(f"edited gpt_train: XLA {xla:.0f} ms, hlod {ours:.1f} ms, ratio {xla / ours:.0f}")
            return 0
        rows = compare(client, programs)
    if args.chart:
        import chart

        chart.draw(rows, f"XLA:CPU {jax.__version__}", args.chart)
    return 0


if __name__ == "__main__":
    sys.exit(main())
