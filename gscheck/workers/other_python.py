"""The script that starts a worker under the interpreter of `-O python=`, where gscheck is not installed.

It imports gscheck from this file's location. Putting gscheck's parent folder on `sys.path` would be simpler, but that
folder is usually site-packages, whose NumPy and runtimes would then be mixed with the interpreter's own.
"""

import sys

_OLDEST_PYTHON = (3, 11)


def main() -> None:
    if sys.version_info < _OLDEST_PYTHON:
        sys.exit(f"{sys.executable} is Python {sys.version.split()[0]}, and a worker needs 3.11 or later")
    if not sys.flags.safe_path:
        del sys.path[0]  # Python put this script's folder there, and its modules could hide others of the same name.

    import importlib.util
    from pathlib import Path

    if importlib.util.find_spec("numpy") is None:
        sys.exit(f"numpy is not installed; run: {sys.executable} -m pip install numpy")

    spec = importlib.util.spec_from_file_location("gscheck", Path(__file__).parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    package = importlib.util.module_from_spec(spec)
    sys.modules["gscheck"] = package
    spec.loader.exec_module(package)

    from gscheck.workers.serve import serve

    serve(int(sys.argv[1]))


if __name__ == "__main__":
    main()
