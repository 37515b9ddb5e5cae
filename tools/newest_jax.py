"""Runs Python with the newest JAX on PyPI, from a virtual environment in the user's cache folder.

For example: ./dev exec python tools/newest_jax.py -m pytest -m plugin
With --with-libraries first, the environment also gets the libraries that the benchmark uses.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

PACKAGES = ["jax", "grpcio", "protobuf", "matplotlib", "psutil", "pytest", "scipy"]
LIBRARIES = ["diffrax", "equinox", "flax", "numpyro", "optax"]


def main() -> int:
    arguments, packages = sys.argv[1:], PACKAGES
    if arguments[:1] == ["--with-libraries"]:
        arguments, packages = arguments[1:], PACKAGES + LIBRARIES
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "hlod", "newest-jax")
    venv.create(folder, with_pip=True)
    python = str(folder / "bin" / "python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--upgrade", *packages], check=True)
    return subprocess.call([python, *arguments])


if __name__ == "__main__":
    sys.exit(main())
