"""Gathers the licences of hlod and of the libraries that are packaged with it."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from project import ENVIRONMENT, ROOT

# A file of each package that is built into the command itself, or copied under another name.
_BUILT_IN = ["include/CLI/CLI.hpp", "lib/libLLVMCore.a", "lib/libopenblas.so.0"]


def write_licences(libraries: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
    used = {str(path.resolve().relative_to(ENVIRONMENT.resolve())) for path in libraries}
    used.update(_BUILT_IN)
    lines = ["hlod comes with these packages of conda-forge. Their licences are in third_party.\n"]
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if used.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.exists():
            raise SystemExit(
                f"The licence of {package['name']} has gone with {unpacked}. "
                f"Remove {ENVIRONMENT}, and ./dev will install it again."
            )
        for texts in [unpacked / "info/licenses", unpacked / "share/licenses"]:
            if texts.exists():
                shutil.copytree(texts, folder / "third_party" / package["name"], dirs_exist_ok=True)
        home = json.loads((unpacked / "info/about.json").read_text()).get("home", "")
        lines.append(f"{package['name']} {package['version']}\t{package['license']}\t{home}")
    (folder / "THIRD_PARTY").write_text("\n".join(lines) + "\n")
