import contextlib
import functools
import hashlib
import itertools
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest

import hlod
import modules
from daemons import command, eventually
from hlod.protos import service_pb2 as pb
from modules import X, check_add, fails

MARK = np.float32(123456.5)


@functools.cache
def table_module(size):
    table = np.arange(size, dtype=np.float32)
    table[-1] = MARK
    return modules.proto_of(lambda i: jnp.asarray(table)[i], np.int32(0))


def check_table(client, number, size=1_000_000):
    """Compiles and runs a module with a large constant, whose last element is `number`."""
    module = table_module(size).replace(MARK.tobytes(), np.float32(number).tobytes())
    executable = client.compile(module, "interpreter")
    assert float(executable.execute(np.int32(-1))[0]) == number
    return executable


def test_hits_whatever_the_names_and_after_a_restart(start):
    first = start()
    with first.connect() as client:
        assert not check_add(client, 1).from_cache
        assert client.compile(modules.add(1, "other")).from_cache
        assert not check_add(client, 2).from_cache
        assert not check_add(client, 1, use_cache=False).from_cache
    assert first.metric("hlod_compiles_total") == 3
    first.stop()
    second = start()
    with second.connect() as client:
        assert check_add(client, 1).from_cache
    assert second.metric("hlod_compiles_total") == 0
    assert second.metric("hlod_cache_lookups_total", tier="disk", result="hit") == 1


def test_bypassing_the_cache_compiles_every_kernel_again(start):
    text = "ENTRY e {{ x = f32[9] parameter(0) y = f32[9] tanh(x) ROOT r = {} }}"
    with start("--workers", 1).connect() as client:
        assert client.compile(text.format("f32[9] copy(y)")).compiled_kernels == 1
        other = text.format("(f32[9]) tuple(y)")
        assert client.compile(other, use_cache=False).compiled_kernels == 1
        shares_its_kernel = client.compile(other)
        assert (shares_its_kernel.from_cache, shares_its_kernel.compiled_kernels) == (False, 0)


def test_the_choice_of_selector_is_part_of_the_key(start):
    keys = set()
    for selector in "hlod", "llvm":
        daemon = start(variables={"HLOD_CPU_SELECTOR": selector})
        with daemon.connect() as client:
            executable = check_add(client, 1)
        assert not executable.from_cache
        keys.add(executable.key)
        daemon.stop()
    assert len(keys) == 2


def test_fifty_kills_during_writes_leave_only_right_answers(start, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir()
    numbers = itertools.count()
    interrupted = []

    def write_until_killed(client):
        with client, contextlib.suppress(hlod.Error):
            for number in numbers:
                interrupted[-1] = number
                check_table(client, number)

    def unfinished():
        return {name for name in os.listdir(cache) if name.endswith(".part")}

    torn = 0
    while torn < 50:
        assert len(interrupted) < 200, "the kills keep missing the writes"
        daemon, before = start("--workers", 0, "--cache-size", "500MB"), unfinished()
        interrupted.append(None)
        with ThreadPoolExecutor() as pool:
            writer = pool.submit(write_until_killed, daemon.connect(retry_seconds=0))
            while not unfinished() - before and not writer.done():
                time.sleep(0.0002)
            daemon.kill()
            writer.result()
        torn += bool(unfinished() - before)
    assert command("cache", "verify", "--cache-dir", cache).returncode == 0
    with start().connect() as client:
        for number in interrupted:
            check_table(client, number)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "flipped": flip,
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 2),
    "emptied": lambda path: os.truncate(path, 0),
    "foreign": lambda path: path.write_text("<html>"),
    "folder": lambda path: (path.unlink(), (path / "inner").mkdir(parents=True)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_misses_and_are_replaced(start, damage):
    daemon = start()
    with daemon.connect() as client:
        for number in range(3):
            check_add(client, number)
    daemon.stop()
    for path in list(daemon.cache.iterdir()):
        DAMAGE[damage](path)
    verified = command("cache", "verify", "--cache-dir", daemon.cache)
    assert (verified.returncode, "0 sound, 6 damaged" in verified.stdout) == (1, True)
    with start().connect() as client:
        assert not any(check_add(client, number).from_cache for number in range(3))
    assert "6 sound, 0 damaged" in command("cache", "verify", "--cache-dir", daemon.cache).stdout


def test_a_full_disk_only_costs_speed(start):
    daemon = start()
    # Writes now stop part-way with an error, as on a disk that fills.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (64, 64))
    with daemon.connect() as client:
        assert [check_add(client, 1).from_cache for _ in range(2)] == [False, True]
    assert daemon.metric("hlod_cache_write_failures_total") > 0
    assert not list(daemon.cache.iterdir())


def test_a_folder_that_cannot_be_made_only_costs_speed(start, tmp_path):
    (tmp_path / "file").touch()
    daemon = start(cache=tmp_path / "file/cache")
    with daemon.connect() as client:
        assert [check_add(client, 1).from_cache for _ in range(2)] == [False, True]
    assert "file/cache" in eventually(lambda: daemon.events("cache_write_failed"))[0]["message"]


def test_the_folder_keeps_to_its_size_and_to_what_is_used(start):
    daemon = start("--cache-size", "2MB", "--memory-cache-size", 0)
    with daemon.connect() as client:
        for number in range(1, 12):
            assert check_table(client, 0, 100_000).from_cache == (number > 1)
            check_table(client, number, 100_000)
            assert sum(path.stat().st_size for path in daemon.cache.iterdir()) <= 2e6
        assert not check_table(client, 1, 100_000).from_cache


def test_daemons_share_a_folder(start):
    daemons = [start("--memory-cache-size", 0) for _ in range(3)]

    def use(daemon):
        with daemon.connect() as client:
            return [check_add(client, number).from_cache for number in range(20)]

    with ThreadPoolExecutor() as pool:
        list(pool.map(use, daemons[:2]))
    assert all(use(daemons[2]))


def test_code_for_other_cpu_features_is_never_run(start, tmp_path):
    daemon = start("--cpu-isa", "baseline")
    (tmp_path / "add.hlo").write_text(modules.add(1))
    flags = [tmp_path / "add.hlo", "--server", daemon.address, "--cpu-isa", "avx2"]
    key = command("compile", *flags, "-o", tmp_path / "out").stdout.split()[-1]
    assert "code for avx2 cannot run here" in command("run", *flags, "--random").stderr
    with daemon.connect() as client:
        assert not check_add(client, 1).from_cache
        with fails("FAILED_PRECONDITION", "avx2"):
            load(client, key=key)


def load(client, **request):
    load = pb.Command.Load(executable=next(client._session.ids), compile=request)
    return client._session.submit(pb.Batch(commands=[{"load": load}])).outcomes[0].compiled


def test_a_client_can_ask_by_digest(start):
    digest = hashlib.sha256(modules.add(1).encode()).digest()
    with start().connect() as client:
        with fails("NOT_FOUND", "send the module"):
            load(client, digest=digest)
        key = check_add(client, 1).key
    with start().connect() as client:
        assert load(client, digest=digest).key == key
        with fails("NOT_FOUND"):
            load(client, digest=digest, donate=[0])


def test_a_remote_client_sends_a_large_module_once(start):
    daemon = start()
    with daemon.connect(shortcut=False) as client:
        assert [check_table(client, 5).from_cache for _ in range(2)] == [False, True]
    assert daemon.metric("hlod_cache_lookups_total", tier="digest", result="hit") == 1


def test_the_cache_command_warms_lists_and_prunes(start, tmp_path):
    folder, cache = tmp_path / "modules", ["--cache-dir", tmp_path / "cache"]
    (folder / "more").mkdir(parents=True)
    (folder / "one.hlo").write_text(modules.add(1))
    (folder / "more/two.pb").write_bytes(modules.proto_of(lambda x: x * 2, X))
    (folder / ".hidden").write_text("not a module")
    assert (
        "2 compiled, 0 already cached, 0 failed" in command("cache", "warm", folder, *cache).stdout
    )
    (folder / "bad.hlo").write_text("not a module")
    again = command("cache", "warm", folder, *cache)
    assert "0 compiled, 2 already cached, 1 failed" in again.stdout
    assert (again.returncode, "bad.hlo" in again.stderr) == (1, True)
    with start().connect() as client:
        executable = check_add(client, 1)
    assert executable.from_cache
    assert executable.key[:12] in command("cache", "list", *cache).stdout
    assert "4 files removed" in command("cache", "prune", "--size", 0, *cache).stdout
    assert "0 artifacts" in command("cache", "list", *cache).stdout
