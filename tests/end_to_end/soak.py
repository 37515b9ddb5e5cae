"""Keeps many clients busy on a daemon of its own, and reports failures, latencies and memory.

./dev exec python tests/end_to_end/soak.py --clients 64 --seconds 600
"""

import argparse
import collections
import multiprocessing
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import psutil

import hlod
import modules
from daemons import Daemon

PROCESSES = 4
PACE = 10  # Operations a second that each client aims at.
MEGABYTE = np.arange(2**18, dtype=np.float32)
FLAGS = ["--cache-size", "4MB", "--memory-cache-size", "4MB"]


def one_client(address, number, end):
    """Returns the seconds that each operation took, by kind. Half of the clients use gRPC alone."""
    chance, times = random.Random(number), collections.defaultdict(list)

    def run():
        assert (executable.execute(buffer)[0].numpy() == modules.X + 1).all()

    def transfer():
        assert (client.put(MEGABYTE).numpy() == MEGABYTE).all()

    def refusal():
        with modules.fails("INVALID_ARGUMENT"):
            client.compile("nonsense")

    operations = {
        "run and download": (run, 80),
        "1 MiB up and down": (transfer, 4),
        "cache hit, run": (lambda: modules.check_add(client, chance.randrange(8)), 12),
        "new compile, run": (lambda: modules.check_add(client, chance.randrange(2**22)), 1),
        "bad module": (refusal, 3),
    }
    weights = [weight for _, weight in operations.values()]
    while time.time() < end:
        with hlod.connect(address, shortcut=number % 2 == 0, retry_seconds=0) as client:
            executable, buffer = client.compile(modules.add(1)), client.put(modules.X)
            for name in chance.choices(list(operations), weights, k=200):
                start = time.perf_counter()
                operations[name][0]()
                times[name].append(time.perf_counter() - start)
                time.sleep(chance.expovariate(PACE))
                if time.time() > end:
                    break
    return times


def one_process(address, numbers, end):
    with ThreadPoolExecutor(len(numbers)) as pool:
        return list(pool.map(lambda number: one_client(address, number, end), numbers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    args = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(PROCESSES, spawn) as pool:
        daemon = Daemon(cache, *FLAGS)
        try:
            end = time.time() + args.seconds
            groups = np.array_split(range(args.clients), min(PROCESSES, args.clients))
            work = [pool.submit(one_process, daemon.address, each.tolist(), end) for each in groups]
            sizes = []
            for _ in range(10):
                time.sleep(args.seconds / 10.5)  # The last sample precedes the clients' end.
                sizes.append(psutil.Process(daemon.process.pid).memory_info().rss / 2**20)
                workers = sum(each.memory_info().rss for each in daemon.workers()) / 2**20
                print(f"daemon {sizes[-1]:.0f} MiB, workers {workers:.0f} MiB", flush=True)
            clients = [times for each in work for times in each.result()]
        finally:
            code = daemon.stop()
    for name in sorted({name for times in clients for name in times}):
        ms = 1e3 * np.concatenate([times[name] for times in clients])
        median, tail = np.percentile(ms, [50, 99])
        print(f"{name:20}{len(ms) / args.seconds:7.1f}/s  p50 {median:7.2f} ms  p99 {tail:7.2f} ms")
    growth = np.mean(sizes[-3:]) / np.mean(sizes[3:6]) - 1
    print(f"no failure; the daemon's memory grew {growth:.1%} from the middle to the end")
    return 0 if code == 0 and growth < 0.1 else 1


if __name__ == "__main__":
    sys.exit(main())
