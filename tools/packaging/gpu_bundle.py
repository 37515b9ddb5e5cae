"""Writes all that it takes to check the cuda target on a machine that has only CUDA and Python."""

import argparse
import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import bundle
from project import BUILT, COMMAND, ROOT

_BINARIES = [COMMAND, BUILT / "tests/random/random_test"]
_PYTHON = BUILT / "client_libs/python"
_PLUGIN = "hlod/libhlod_plugin.so"
_BENCHMARK = [
    "applications",
    "gpu_programs",
    "gpu_speed",
    "measure",
    "projection",
    "whole_programs",
    "workloads",
]
_SCRIPTS = ["gpu/check.py", "gpu/programs.py", *(f"benchmarks/{name}.py" for name in _BENCHMARK)]
_CONFORMANCE_SCRIPTS = ["cases.py", "conformance.py", "daemon.py"]


def _copy_client(folder: Path) -> None:
    """The messages need no newer protobuf than any that is in use, though they say so."""
    shutil.copytree(
        _PYTHON / "hlod",
        folder,
        ignore=shutil.ignore_patterns("*.so", "__pycache__"),
        copy_function=shutil.copyfile,
    )
    for messages in folder.glob("protos/*_pb2.py"):
        check = r"^(from .* as _runtime_version|_runtime_version\.Validate[^)]*\))\n"
        messages.write_text(re.sub(check, "", messages.read_text(), flags=re.M))


def _copy_unpacked(source: Path, target: Path) -> None:
    """Compressing all members together, as the bundle does, gains more."""
    with zipfile.ZipFile(source) as packed, zipfile.ZipFile(target, "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))


def _fill(folder: Path) -> None:
    for binary in _BINARIES:
        stripped = folder / binary.name
        subprocess.run(["strip", "-o", stripped, binary], check=True)
        bundle.copy_binary(stripped, folder / "bin" / binary.name, "../lib")
        stripped.unlink()
    bundle.copy_libraries(bundle.libraries_of([*_BINARIES, _PYTHON / _PLUGIN]), folder / "lib")
    _copy_client(folder / "hlod")
    bundle.copy_binary(_PYTHON / _PLUGIN, folder / _PLUGIN, "../lib")
    bundle.isolate(folder / "lib", [*(folder / "bin").iterdir(), folder / _PLUGIN])
    for entry_point in _PYTHON.glob("*.dist-info"):
        shutil.copytree(entry_point, folder / entry_point.name, copy_function=shutil.copyfile)
    for script in _SCRIPTS:
        shutil.copyfile(ROOT / "tests" / script, folder / Path(script).name)


def _add_conformance(suite: Path, folder: Path) -> None:
    for script in _CONFORMANCE_SCRIPTS:
        shutil.copyfile(suite / "checks" / script, folder / script)
    (folder / "cases").mkdir()
    for cases in (suite / "cases").iterdir():
        copy = _copy_unpacked if cases.suffix == ".zip" else shutil.copyfile
        copy(cases, folder / "cases" / cases.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.xz to write")
    parser.add_argument(
        "--conformance",
        "--shared",
        type=Path,
        metavar="SUITE",
        help="also pack a conformance suite: a folder with checks/ and cases/",
    )
    args = parser.parse_args()
    if args.conformance and not (args.conformance / "cases").is_dir():
        parser.error(f"{args.conformance} has no folder of cases")
    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder))
        if args.conformance:
            _add_conformance(args.conformance, Path(folder))
        # Both binaries hold LLVM, and this window reaches from one to the other.
        filters = [{"id": lzma.FILTER_LZMA2, "preset": 5, "dict_size": 48 << 20}]
        with (
            lzma.open(args.archive, "w", filters=filters) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            archive.add(folder, "hlod-gpu")
    print(f"{args.archive}: {args.archive.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
