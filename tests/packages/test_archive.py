"""The archive, unpacked elsewhere and used without the build environment."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import modules
from daemons import Daemon

SYSTEM = {"PATH": "/usr/bin:/bin"}


@pytest.fixture(scope="module")
def top(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(["tar", "xf", archive], cwd=folder, check=True)
    (unpacked,) = folder.iterdir()
    return unpacked


def test_it_runs_a_module_with_an_empty_environment(top, tmp_path):
    (tmp_path / "link").symlink_to(top / "bin/hlod")
    module = "e { a = f32[] constant(6) b = f32[] constant(7) c = f32[] multiply(a, b) }"
    run = [tmp_path / "link", "run", "-"]
    assert "42" in subprocess.check_output(run, input=module, text=True, env={})


def test_its_plugin_finds_its_daemon(top, tmp_path):
    script = f"""
import ctypes
table = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p))(
    ("GetPjrtApi", ctypes.CDLL("{top}/lib/libhlod_plugin.so")))()
create_client = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(table[15])
arguments = (ctypes.c_size_t * 9)(72)
print(create_client(arguments), arguments[8] != 0)"""
    environment = {"XDG_CACHE_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "None True\n"


def test_nothing_in_it_names_the_build_environment(top, root):
    loaded = subprocess.check_output(["ldd", top / "bin/hlod"], text=True, env=SYSTEM)
    outside = {
        line.split()[0].split(".")[0] for line in loaded.splitlines() if str(top) not in line
    }
    glibc = {"libc", "libm", "libdl", "librt", "libpthread", "libresolv"}
    assert outside <= glibc | {"linux-vdso", "/lib64/ld-linux-x86-64"}
    for path in filter(Path.is_file, top.rglob("*")):
        contents = path.read_bytes()
        assert sys.prefix.encode() not in contents, path
        assert bytes(root) + b"/" not in contents, path


def test_each_library_has_its_licence(top):
    names = [
        line.split()[0] for line in (top / "licenses/THIRD_PARTY").read_text().splitlines()[2:]
    ]
    assert {"libgrpc", "libcurl", "libopenblas", "libstdcxx", "cli11"} <= set(names)
    assert [name for name in names if not (top / "licenses/third_party" / name).exists()] == []
    assert "Apache License" in (top / "licenses/LICENSE").read_text()


@pytest.mark.skipif(
    not all(shutil.which(each, path=SYSTEM["PATH"]) for each in ["g++", "pkg-config"]),
    reason="g++ or pkg-config is not installed",
)
def test_a_cpp_program_builds_with_the_systems_compiler(top, root, tmp_path):
    ask = ["pkg-config", "--cflags", "--libs", top / "lib/pkgconfig/hlod.pc"]
    flags = shlex.split(subprocess.check_output(ask, text=True, env=SYSTEM))
    source = root / "tests/packages/client_program.cc"
    subprocess.run(["g++", "-std=c++20", source, *flags], cwd=tmp_path, env=SYSTEM, check=True)
    daemon = Daemon(tmp_path / "cache", variables={"PATH": str(top / "bin")})
    try:
        run = [tmp_path / "a.out", daemon.address, modules.add(1)]
        assert subprocess.check_output(run, text=True, env={}).count("{1, 1, 1, 1}") == 2
    finally:
        daemon.stop()
