"""Writes the wheel: the client, the plugin with the runtime, and the daemon."""

import base64
import hashlib
import shutil
import zipfile
from pathlib import Path

import bundle
from licences import write_licences
from project import BUILT, COMMAND, METADATA, ROOT, VERSION

# The native parts use no API of Python's, and are built against the C library of environment.yml.
_TAG = "py3-none-manylinux_2_28_x86_64"

_PACKAGE = BUILT / "client_libs/python/hlod"
_PLUGIN = "libhlod_plugin.so"

# It does not import the package, which would take longer than many a command.
_LAUNCHER = """#!python
import importlib.util, os, signal, sys

command = os.path.join(os.path.dirname(importlib.util.find_spec("hlod").origin), "bin", "hlod")
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(command, ["hlod", *sys.argv[1:]])
"""


def write_wheel(stage: Path) -> Path:
    top, name = stage / "wheel", f"hlod-{VERSION}"
    package, info = top / "hlod", top / f"{name}.dist-info"
    # Links to sources that have been removed stay in Bazel's folder.
    skipped = shutil.ignore_patterns("__pycache__", _PLUGIN)
    shutil.copytree(_PACKAGE, package, ignore=skipped, ignore_dangling_symlinks=True)
    libraries = bundle.libraries_of([COMMAND, _PACKAGE / _PLUGIN])
    bundle.copy_libraries(libraries, package / "lib")
    bundle.copy_binary(COMMAND, package / "bin/hlod", "../lib", *bundle.NVIDIA_WHEELS)
    bundle.copy_binary(_PACKAGE / _PLUGIN, package / _PLUGIN, "lib")
    bundle.isolate(package / "lib", [package / "bin/hlod", package / _PLUGIN])
    launcher = top / f"{name}.data/scripts/hlod"
    launcher.parent.mkdir(parents=True)
    launcher.write_text(_LAUNCHER)
    write_licences(libraries, info / "licenses")
    _write_metadata(info)

    path = stage / f"{name}-{_TAG}.whl"
    _pack(top, f"{info.name}/RECORD", path)
    return path


def _write_metadata(info: Path) -> None:
    fields = [
        "Metadata-Version: 2.4",
        "Name: hlod",
        f"Version: {VERSION}",
        f"Summary: {METADATA['description']}",
        f"License-Expression: {METADATA['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {METADATA['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"Requires-Dist: {each}" for each in METADATA["dependencies"]),
    ]
    for extra, requirements in METADATA["optional-dependencies"].items():
        fields.append(f"Provides-Extra: {extra}")
        fields += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    readme = (ROOT / METADATA["readme"]).read_bytes()
    (info / "METADATA").write_bytes("\n".join([*fields, "", ""]).encode() + readme)
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: hlod\nRoot-Is-Purelib: false\nTag: {_TAG}\n"
    )
    entry_points = ""
    for group, entries in METADATA["entry-points"].items():
        entry_points += f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items())
    (info / "entry_points.txt").write_text(entry_points)


def _pack(top: Path, record_name: str, path: Path) -> None:
    record = ""
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, contents: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED, compresslevel=5)

        for file in sorted(filter(Path.is_file, top.rglob("*"))):
            name, contents = str(file.relative_to(top)), file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            record += f"{name},sha256={digest.decode()},{len(contents)}\n"
            is_program = file.name == "hlod" or ".so" in file.name
            add(name, contents, 0o755 if is_program else 0o644)
        add(record_name, f"{record}{record_name},,\n".encode(), 0o644)
