"""A daemon and its workers stay within their container's memory."""

import contextlib
import re
import shutil
import threading
import types
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest

import hlod
from daemons import eventually
from modules import check_add, fails

MIB = 1 << 20
TOTAL = 1024 * MIB


@pytest.fixture
def group():
    """A memory cgroup below this process's own, or None where none can be made."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        folder = Path("/sys/fs/cgroup", controllers, path[1:], f"hlod-test-{uuid.uuid4()}")
        limit = folder / ("memory.limit_in_bytes" if controllers else "memory.max")
        if controllers not in ("memory", "") or not (folder.parent / "memory.stat").exists():
            continue
        with contextlib.suppress(OSError):
            folder.mkdir()
            if limit.exists():
                limit.write_text(str(TOTAL))
                yield folder
                eventually(lambda folder=folder: not (folder / "cgroup.procs").read_text())
                folder.rmdir()
                return
            folder.rmdir()
    yield None


@pytest.fixture
def small(group, start):
    if re.search(b"__[at]san_init", Path(shutil.which("hlod")).read_bytes()):
        pytest.skip("a sanitizer takes memory that the daemon does not know of")
    if group is None:
        return start("--total-memory", TOTAL, "--cache-dir", "")
    enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    return start("--cache-dir", "", launcher=enter)


def own_bytes(daemon):
    total = 0
    for process in [psutil.Process(daemon.process.pid), *daemon.workers()]:
        with contextlib.suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total


def chain(length, seed):
    lines = [f"x0 = f32[{seed + 1}] parameter(0)"]
    lines += [f"x{i + 1} = f32[{seed + 1}] add(x{i}, x{i // 2})" for i in range(length)]
    return "ENTRY main {\n" + "\n".join(lines) + "\n}"


def test_large_uploads_and_compiles_are_refused_and_nothing_is_killed(small, shortcut):
    def hoard(client, seed):
        held = []
        for _ in range(12):
            held.append(client.put(np.zeros((30 + seed) * MIB, np.uint8)))

    def compile_much(client, seed):
        client.compile(chain(1_200_000, seed))

    def send_junk(client, seed):
        client.compile(b"\x1a\x00" * (25 * MIB + seed))  # Each pair is an empty computation.

    def attempt(work, seed):
        with small.connect(shortcut=shortcut, retry_seconds=0) as client:
            try:
                held = [client.put(np.zeros(60 * MIB, np.uint8)) for _ in range(seed % 3)]
                work(client, seed)
                hoard(client, 40 + len(held))
            except hlod.Error as error:
                return error.code

    peak, is_over = 0, threading.Event()

    def watch():
        nonlocal peak
        while not is_over.wait(0.005):
            peak = max(peak, own_bytes(small))

    with small.connect() as bystander, ThreadPoolExecutor(7) as pool:
        assert TOTAL / 2 < bystander.status().budget_limit_bytes < TOTAL
        kept = bystander.put(np.arange(MIB))
        pool.submit(watch)
        try:
            codes = list(pool.map(attempt, [hoard, compile_much, send_junk] * 2, range(6)))
        finally:
            is_over.set()
        assert codes[:2] == codes[3:5] == [grpc.StatusCode.RESOURCE_EXHAUSTED] * 2
        assert set(codes) <= {grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.INVALID_ARGUMENT}
        assert TOTAL / 4 < peak < TOTAL
        assert small.metric("hlod_worker_restarts_total", reason="crash") == 0
        eventually(lambda: bystander.status().budget_used_bytes < TOTAL / 4)
        assert kept.numpy()[-1] == MIB - 1
        check_add(bystander, 1)


def test_a_daemon_full_of_arrays_compiles_and_gives_them_back(small):
    with small.connect() as client:
        held = []
        with fails("RESOURCE_EXHAUSTED", "out of memory"):
            while True:
                held.append(client.put(np.full(8 * MIB, len(held), np.uint8)))
        assert [each.numpy()[-1] for each in held] == list(range(len(held)))
        del held[0]
        check_add(client, 1)


def test_what_is_kept_about_a_buffer_counts(start):
    with start("--memory", "1MiB").connect() as client:
        held = []
        with fails("RESOURCE_EXHAUSTED"):
            while True:
                held.append(client.put(np.float32(1)))
        assert 2000 < len(held) < 3000


def test_limits_that_do_not_add_up_hold_and_are_logged(start):
    daemon = start("--total-memory", "512MiB", "--memory", "1GiB")
    assert daemon.events("memory_overcommitted")
    with daemon.connect() as client:
        assert client.put(np.zeros(600 * MIB, np.uint8)).nbytes == 600 * MIB


def test_a_message_that_could_never_fit_is_refused_before_it_is_sent(small):
    with small.connect(shortcut=False) as client:
        kept = client.put(np.float32(3))
        with fails("RESOURCE_EXHAUSTED", "--max-module-size"):
            client.compile(bytes(300 * MIB))
        assert float(kept) == 3


def test_a_call_that_grpc_sheds_is_repeated():
    shed = types.SimpleNamespace(
        code=lambda: grpc.StatusCode.RESOURCE_EXHAUSTED,
        details=lambda: "Received RST_STREAM with error code 11",
    )
    failures = [hlod.errors.from_rpc(shed)]

    def attempt(_):
        if failures:
            raise failures.pop()
        return "answered"

    assert hlod.retry.Retrier(10).call(attempt) == "answered"
