"""hlod run, compile, opt and status."""

import os

import ml_dtypes
import numpy as np
import pytest
from google.protobuf import text_format
from numpy.testing import assert_array_equal

import modules
from daemons import command
from hlod.protos import artifact_pb2
from modules import X

SUM = "f32[4] {1, 2, 3, 4}\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "add.hlo").write_text(modules.add(1))
    np.save("x.npy", X)


def error_of(*arguments):
    result = command(*arguments)
    assert result.returncode == 1
    return result.stderr


def test_runs_in_its_own_process_or_on_a_daemon(daemon, target):
    for where in [[], ["--server", daemon.address]]:
        assert command("run", "add.hlo", "x.npy", "--target", target, *where).stdout == SUM
    assert command("run", "-", "x.npy", input=modules.add(1)).stdout == SUM


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_text_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "add.hlo").write_text("// é\n" + modules.add(1), encoding, newline="\r\n")
    assert command("run", "add.hlo", "x.npy").stdout == SUM


@pytest.fixture
def snapshot(xla):
    message = xla.HloSnapshot()
    message.hlo.hlo_module.ParseFromString(modules.proto_of(lambda x: x + 1, X))
    shape = message.hlo.hlo_module.host_program_shape.parameters[0]
    message.arguments.add(shape=shape, f32s=X)
    message.result.CopyFrom(xla.LiteralProto(shape=shape, f32s=X + 1))
    return message


@pytest.mark.parametrize("as_text", [False, True])
def test_reads_each_of_xlas_messages(tmp_path, snapshot, as_text):
    for message in [snapshot, snapshot.hlo, snapshot.hlo.hlo_module]:
        text = "# A comment\n" + text_format.MessageToString(message)
        (tmp_path / "module").write_bytes(text.encode() if as_text else message.SerializeToString())
        result = command("run", "module", "x.npy")
        assert (result.stdout, result.stderr) == (SUM, "")


def test_compares_with_a_snapshot(tmp_path, snapshot):
    (tmp_path / "right.pb").write_bytes(snapshot.SerializeToString())
    result = command("run", "right.pb")
    assert (result.returncode, result.stdout, "match" in result.stderr) == (0, SUM, True)
    snapshot.result.f32s[2] = 3.5
    (tmp_path / "wrong.pb").write_bytes(snapshot.SerializeToString())
    assert "1 of 4 elements differ; element 2 is 3, not 3.5" in error_of("run", "wrong.pb")
    assert command("run", "wrong.pb", "--tolerance", 0.2).returncode == 0


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("shape", "array"),
    [
        ("f32[2,3,4]", np.asfortranarray(CUBE, np.float32)),
        ("s32[2,3,4]", CUBE.astype(">i4")),
        ("c128[2,3,4]", (CUBE + 2j).astype(">c16")),
        ("bf16[2,3,4]", CUBE.astype(ml_dtypes.bfloat16)),
        ("f8e5m2[2,3,4]", CUBE.astype(ml_dtypes.float8_e5m2)),
        ("pred[2,3,4]", CUBE % 2 == 0),
        ("f64[]", np.array(2.5)),
        ("u8[0,3]", np.zeros((0, 3), np.uint8)),
    ],
)
def test_reads_and_writes_npy_files(shape, array):
    text = f"ENTRY e {{ x = {shape} parameter(0) }}"
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version=(1 + array.ndim % 3, 0))
    assert command("run", "-", "in.npy", "--output", "out", input=text).returncode == 0
    back = np.load("out/0.npy")
    assert_array_equal(back.view(array.dtype) if back.dtype.kind == "V" else back, array)


def test_bad_files_are_named_with_the_cause(tmp_path):
    np.savez("x.npz", X)
    np.save("text.npy", ["a"])
    np.save("double.npy", X.astype(float))
    (tmp_path / "short.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    for name, cause in [
        ("x.npz", "x.npz: this is a .npz archive"),
        ("text.npy", 'text.npy: its elements are of NumPy\'s type "U1"'),
        ("double.npy", "argument 0 is f64[4], but the program takes f32[4]"),
        ("short.npy", "short.npy: f32[4] takes 16 bytes, and the file has 15"),
        ("missing.npy", "cannot read missing.npy"),
    ]:
        assert cause in error_of("run", "add.hlo", name)
    assert "give a .npy file for each, or --random" in error_of("run", "add.hlo")
    for contents, cause in [
        (b"", "the file is empty"),
        (b"ENTRY e {\n  x = f32[] oops(\n}", "line 2"),
        (b"// \n\xe9", "line 2 is not UTF-8"),
        (b"module @jit_f {}", "no function @main"),
        (b'name: "a"\nid: "b"', "line 2, column 5"),
        (modules.proto_of(lambda x: x + 1, X)[:50], "neither text, MLIR bytecode, nor a whole"),
    ]:
        (tmp_path / "bad").write_bytes(contents)
        error = error_of("run", "bad")
        assert ("bad: " in error, cause in error) == (True, True), error


def test_measures_profiles_and_dumps(tmp_path):
    flags = ["--random", "--repeat", 3, "--profile", "--dump", "dump", "--donate", 0]
    result = command("run", "add.hlo", *flags, "--cpu-isa", "baseline")
    assert all(each in result.stderr for each in ["generate", "run: best", "add_sum"]), result
    assert list((tmp_path / "dump").glob("*.hlo"))


def test_a_profile_counts_the_tasks_of_each_step(tmp_path):
    assert "(1 task)" in command("run", "add.hlo", "--random", "--profile").stderr
    (tmp_path / "large").write_bytes(modules.proto_of(lambda x: x * x, np.ones(1 << 23, "f4")))
    *_, count, word = command("run", "large", "--random", "--profile").stderr.split()
    assert (int(count.lstrip("(")) >= 32, word) == (True, "tasks)")


def test_loads_the_gpus_driver_only_for_a_gpu():
    traced = {"env": {**os.environ, "LD_DEBUG": "libs"}}
    on_cpu = command("run", "add.hlo", "x.npy", **traced)
    assert (on_cpu.stdout, "libcuda" in on_cpu.stderr) == (SUM, False)
    assert "libcuda" in command("compile", "add.hlo", "--target", "cuda", **traced).stderr


def test_random_arguments_that_no_machine_holds_are_an_error(tmp_path):
    (tmp_path / "huge.hlo").write_text("e { x = s8[10000000,10000000] parameter(0) }")
    assert "outgrow this machine's memory" in error_of("run", "huge.hlo", "--random")


def test_a_timeout_ends_a_run():
    np.save("start.npy", modules.NEVER_ENDS)
    result = command("run", "-", "start.npy", "--timeout", 1, input=modules.ENDLESS)
    assert "DEADLINE_EXCEEDED" in result.stderr


def test_compile_saves_an_artifact(tmp_path):
    key = command("compile", "add.hlo", "--architecture", "avx2").stdout.split()[-1]
    envelope = artifact_pb2.ArtifactEnvelope.FromString((tmp_path / "add.hlod").read_bytes())
    artifact = artifact_pb2.Artifact.FromString(envelope.artifact)
    assert (artifact.key, artifact.architecture) == (key, "avx2")


def test_opt_runs_named_passes():
    text = "ENTRY e { x = f32[] parameter(0) dead = f32[] sine(x) ROOT y = f32[] negate(x) }"
    assert "dce" in command("opt", "--list").stdout.split()
    assert "sine" in command("opt", "-", "--passes", "cse", input=text).stdout
    cleaned = command("opt", "--passes", "cse,dce", "-", input=text).stdout
    assert ("sine" in cleaned, "negate" in cleaned) == (False, True)
    assert "no pass" in error_of("opt", "add.hlo", "--passes", "magic")


def test_status(daemon, tmp_path):
    assert "interpreter on host" in command("status", "--server", daemon.address).stdout
    assert "no hlod daemon answers" in error_of("status", "--server", f"unix:{tmp_path}/nobody")


def test_run_in_its_own_process_saves_a_result_of_many_chunks(tmp_path):
    module = tmp_path / "iota.hlo"
    module.write_text("ENTRY main { ROOT x = s32[3000000] iota(), iota_dimension=0 }")
    assert command("run", module, "--output", tmp_path).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), np.arange(3_000_000))
