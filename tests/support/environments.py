"""Virtual environments for `-O python=`, made of links to packages that are installed here."""

import importlib.util
import os
import sys
import venv
from pathlib import Path

from tests.support import needs


class Environment:
    """It has the given packages and no others."""

    def __init__(self, folder, *packages):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        self.site_packages = folder / "lib" / f"python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
        for package in packages:
            source = Path(importlib.util.find_spec(package).origin).parent
            (self.site_packages / package).symlink_to(source)

    def list_as_installed(self, name, version):
        """Write pip's record of a package, with none of its files."""
        record = self.site_packages / f"{name.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


def old_ort_python():
    """An interpreter that has ONNX Runtime 1.16 and NumPy 1."""
    python = os.environ.get("GSCHECK_OLD_ORT_PYTHON")
    if not python:
        needs.missing("old-ort", "run `make test-all` to install it")
    return python
