"""Copies binaries out of the build environment, with every library that they load from it."""

import re
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from project import ENVIRONMENT

# Libraries have the environment's path as the default place of their settings, where on another
# machine someone else might write. The slashes keep each string's length.
_NEUTRAL_PREFIX = b"/opt/hlod".ljust(len(bytes(ENVIRONMENT)), b"/")

_WITH_DEBUG_SECTIONS = ("libstdc++", "libgcc_s", "libgfortran", "libquadmath")

# The runtime loads it by this name when a program needs it.
OPENBLAS = ENVIRONMENT / "lib/libblashlod.so.0"

# Where `pip install jax[cuda13]` puts NVIDIA's libraries, seen from site-packages/hlod/bin.
NVIDIA_WHEELS = [f"../../nvidia/{name}/lib" for name in ("cu13", "cudnn", "nccl")]


def libraries_of(binaries: Iterable[Path]) -> list[Path]:
    """They have the names by which they are loaded. What is left out is the system's C library."""
    listing = subprocess.check_output(
        ["ldd", *binaries, OPENBLAS], text=True, env={"PATH": "/usr/bin:/bin"}
    )
    found = {Path(path) for path in re.findall(r"=> (/.*) \(0x", listing)}
    own = [path for path in found if path.resolve().is_relative_to(ENVIRONMENT.resolve())]
    return sorted({ENVIRONMENT / "lib" / path.name for path in [*own, OPENBLAS]})


def copy_libraries(libraries: Iterable[Path], folder: Path) -> None:
    """Each of conda-forge's libraries already looks for the others beside itself."""
    for library in libraries:
        copy = folder / library.name
        _copy(library, copy)
        if library.name.startswith(_WITH_DEBUG_SECTIONS):
            subprocess.run(["strip", "--strip-debug", copy], check=True)


def copy_binary(binary: Path, copy: Path, *libraries: str) -> None:
    """`libraries` are their folders, relative to the copy's."""
    _copy(binary, copy)
    # Unlike a run path, an rpath goes before the user's LD_LIBRARY_PATH.
    _patch(copy, "--force-rpath", "--set-rpath", ":".join(f"$ORIGIN/{x}" for x in libraries))


def isolate(folder: Path, users: Iterable[Path]) -> None:
    """Keeps the folder's libraries apart from other versions that a Python process has loaded.

    The loader takes two libraries of one name for the same, and merges the symbols that GCC marks
    as unique even among libraries that cannot see each other.
    """
    names = {path.name: path.name.replace(".so", "-hlod.so", 1) for path in folder.iterdir()}
    names[OPENBLAS.name] = OPENBLAS.name
    renames = [word for old, new in names.items() for word in ["--replace-needed", old, new]]
    for old, new in names.items():
        library = (folder / old).rename(folder / new)
        _patch(library, "--set-soname", new)
        _patch(library, *renames)
        _weaken_unique_symbols(library)
    for user in users:
        _patch(user, *renames)


def _copy(binary: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(binary.read_bytes().replace(bytes(ENVIRONMENT), _NEUTRAL_PREFIX))
    copy.chmod(0o755)


def _patch(binary: Path, *flags: str) -> None:
    subprocess.run(["patchelf", *flags, binary], check=True)


def _weaken_unique_symbols(library: Path) -> None:
    dynamic_symbols, symbol_bytes, info_offset, unique, weak = 11, 24, 4, 10, 2  # ELF64's numbers.
    data = bytearray(library.read_bytes())
    sections, section_bytes, count = struct.unpack_from("<Q10xHH", data, 0x28)
    for section in range(sections, sections + count * section_bytes, section_bytes):
        kind, start, size = struct.unpack_from("<4xI16xQQ", data, section)
        if kind != dynamic_symbols:
            continue
        for info in range(start + info_offset, start + size, symbol_bytes):
            if data[info] >> 4 == unique:
                data[info] = weak << 4 | data[info] & 0xF
    library.write_bytes(data)
