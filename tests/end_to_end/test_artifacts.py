"""Compiling on a daemon, and running in the client."""

import copy
import ctypes
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hlod
import modules
from daemons import command
from hlod.protos import artifact_pb2
from modules import X, fails

pytestmark = pytest.mark.plugin


@pytest.fixture
def saved(client, tmp_path):
    client.compile(modules.add(1)).save(tmp_path / "add.hlod")
    return tmp_path / "add.hlod"


def test_runs_after_the_daemon_has_gone(start, tmp_path):
    daemon = start()
    with daemon.connect() as client:
        client.compile(modules.add(1), donate=[0]).save(tmp_path / "add.hlod")
    daemon.stop()
    executable = hlod.load(tmp_path / "add.hlod")
    (once,) = executable.execute(X)
    (twice,) = executable.execute(once)
    del executable
    assert_array_equal([X, once, twice.numpy()], [[0, 1, 2, 3], X + 1, X + 2])


def test_a_copy_outlives_the_original(saved):
    executable = copy.copy(hlod.load(bytearray(saved.read_bytes())))
    assert_array_equal(executable.execute(X)[0], X + 1)


def test_what_is_made_of_a_result_is_plain_numpy(saved):
    (result,) = hlod.load(saved).execute(X)
    made = result + 1, result.sum(), pickle.loads(pickle.dumps(result))
    assert list(map(type, made)) == [np.ndarray, np.float32, np.ndarray]


def test_takes_tuples_narrow_types_and_any_strides(client):
    matrix = np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16).T
    arguments = matrix, np.frombuffer(b"\0\2", np.bool_), np.zeros(0, np.int8)
    module = modules.proto_of(lambda a, b, c: ((a * b, ~b), c), *arguments)
    product, inverse, empty = hlod.load(client.compile(module).artifact()).execute(*arguments)
    assert (product.dtype, product.tolist()) == (matrix.dtype, [[0, 3], [0, 4], [0, 5]])
    assert (inverse.tolist(), empty.shape) == ([True, False], (0,))


def test_dynamic_dimensions_have_their_real_sizes(client):
    module = "ENTRY e { x = f32[<=8] parameter(0) ROOT y = f32[<=8] negate(x) }"
    executable = hlod.load(client.compile(module).artifact())
    assert_array_equal(executable.execute(X)[0], -X)
    with fails("INVALID_ARGUMENT", r"argument 0 is f32\[9\]"):
        executable.execute(np.zeros(9, np.float32))


def test_a_timeout_stops_the_run(client, tmp_path):
    client.compile(modules.ENDLESS).save(path := tmp_path / "endless.hlod")
    with fails("DEADLINE_EXCEEDED"):
        hlod.load(path).execute(modules.NEVER_ENDS, timeout=0.05)
    assert hlod.load(path).execute(modules.ENDS, timeout=100)[0] == 1
    np.save(tmp_path / "x.npy", modules.NEVER_ENDS)
    assert "DEADLINE_EXCEEDED" in command("run", path, tmp_path / "x.npy", "--timeout", 0.05).stderr


def test_the_command_runs_it_and_compiles_none(saved, tmp_path):
    np.save(tmp_path / "x.npy", X)
    result = command("run", saved, tmp_path / "x.npy", "--repeat", 2, "--profile")
    assert (result.stdout, result.returncode) == ("f32[4] {1, 2, 3, 4}\n", 0)
    assert "kernel" in result.stderr
    assert "this is an artifact" in command("compile", saved, "-o", tmp_path / "out").stderr


def test_the_client_asks_for_its_own_architecture(client, monkeypatch):
    monkeypatch.setenv("HLOD_CPU_ISA", "baseline")
    executable = hlod.load(client.compile(modules.add(1)).artifact())
    assert executable.architecture == "baseline"
    assert_array_equal(executable.execute(X)[0], X + 1)


def check_refused(path, code, cause):
    with fails(code, f"{path.name}: .*{cause}"):
        hlod.load(path)
    result = command("run", path, "--random")
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


def test_refuses_other_hardware(client, saved, monkeypatch):
    monkeypatch.setenv("HLOD_CPU_ISA", "baseline")
    client.compile(modules.add(1)).save(saved, architecture="avx512")
    check_refused(
        saved, "FAILED_PRECONDITION", "needs a CPU with avx512, and this one has baseline"
    )
    client.compile(modules.add(1), target="interpreter").save(saved)
    check_refused(saved, "FAILED_PRECONDITION", "for the target interpreter")


def test_refuses_damage_and_other_versions(saved):
    whole = saved.read_bytes()
    for damaged, cause in [
        (whole[:-1], "not a whole hlod artifact"),
        (b"\0" + whole[1:], "not a whole hlod artifact"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "does not match its checksum"),
    ]:
        saved.write_bytes(damaged)
        check_refused(saved, "DATA_LOSS", cause)
    envelope = artifact_pb2.ArtifactEnvelope.FromString(whole)
    envelope.version = 99
    saved.write_bytes(envelope.SerializeToString())
    check_refused(saved, "FAILED_PRECONDITION", "has version 99")
    with fails("INVALID_ARGUMENT", "cannot read"):
        hlod.load(saved.with_name("absent"))


def test_the_float_mode_of_the_caller_changes_no_bit(client):
    x = np.random.default_rng(0).random(500_000, np.float32)
    executable = hlod.load(client.compile(modules.proto_of(lambda x: x / 3, x)).artifact())
    libm, upwards = ctypes.CDLL("libm.so.6"), 0x800
    libm.fesetround(upwards)
    try:
        (thirds,) = executable.execute(x)
    finally:
        libm.fesetround(0)
    assert_array_equal(thirds, x / np.float32(3))
