"""Writes the relocatable archive: the command, the plugin, and the C++ library and its headers."""

import shutil
import subprocess
import tarfile
from pathlib import Path

import bundle
from licences import write_licences
from project import BUILT, COMMAND, ENVIRONMENT, METADATA, ROOT, VERSION

_LIBRARY = BUILT / "client_libs/cpp/libhlod.so"
_PLUGIN = BUILT / "client_libs/pjrt/libhlod_plugin.so"
_PUBLIC_HEADERS = [
    "client_libs/cpp/client.h",
    "client_libs/cpp/local_executable.h",
    "compiler/base/status_macros.h",
]

# The public headers use these libraries' types, so a program links them too.
_PUBLIC_LIBRARIES = ("libabsl_", "libprotobuf", "libutf8_", "libstdc++", "libgcc_s")
_THEIR_HEADERS = ["absl", "google/protobuf", "utf8_range.h", "utf8_validity.h"]


def write_archive(stage: Path) -> Path:
    top = stage / f"hlod-{VERSION}-linux-x86_64"
    libraries = bundle.libraries_of([COMMAND, _LIBRARY, _PLUGIN])
    bundle.copy_libraries(libraries, top / "lib")
    bundle.copy_binary(COMMAND, top / "bin/hlod", "../lib")
    bundle.copy_binary(_LIBRARY, top / "lib/libhlod.so", ".")
    bundle.copy_binary(_PLUGIN, top / "lib/libhlod_plugin.so", ".")
    _copy_headers(top / "include")
    _write_pkg_config(libraries, top / "lib/pkgconfig/hlod.pc")
    write_licences(libraries, top / "licenses")
    shutil.copytree(ROOT / "protos", top / "share/protos", ignore=shutil.ignore_patterns("BUILD*"))

    path = stage / f"{top.name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=5) as archive:
        archive.add(top, top.name, filter=_without_owner)
    return path


def _copy_headers(folder: Path) -> None:
    scan = ["clang++", "-std=c++20", "-xc++", "-MM", "-I.", "-Ibazel-bin", *_PUBLIC_HEADERS]
    for name in subprocess.check_output(scan, cwd=ROOT, text=True).split():
        if name.endswith(".h") and not name.startswith("/"):
            copy = folder / "hlod" / name.removeprefix("bazel-bin/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, copy)
    for name in _THEIR_HEADERS:
        source = ENVIRONMENT / "include" / name
        if source.is_dir():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("compiler"))
        else:
            shutil.copyfile(source, folder / name)


def _write_pkg_config(libraries: list[Path], path: Path) -> None:
    public = [f"-l:{each.name}" for each in libraries if each.name.startswith(_PUBLIC_LIBRARIES)]
    path.parent.mkdir()
    path.write_text(f"""\
prefix=${{pcfiledir}}/../..

Name: hlod
Description: {METADATA["description"]}
Version: {VERSION}
Cflags: -I${{prefix}}/include/hlod -isystem ${{prefix}}/include
Libs: -L${{prefix}}/lib -Wl,-rpath,${{prefix}}/lib -lhlod {" ".join(public)} -pthread
""")


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if member.mode & 0o100 else 0o644
    return member.replace(mode=mode, uid=0, gid=0, uname="root", gname="root", deep=False)
