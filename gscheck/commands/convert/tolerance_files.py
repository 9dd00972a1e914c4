"""The two files in which an ONNX test states its tolerance.

The onnx package's loader reads data.json, and ONNX Runtime's onnx_test_runner reads config.txt.
"""

import json
from pathlib import Path

from gscheck.errors import GscheckError
from gscheck.fixture.source import Source
from gscheck.judge.compare import DEFAULT_TOLERANCES
from gscheck.model.tensor import Tolerance

#: What ONNX's own runners allow where a test states nothing.
ONNX_TOLERANCE = Tolerance(1e-7, 1e-3)

TOLERANCE_FILES = ("data.json", "config.txt")
_ABSOLUTE_SETTING = "per_sample_tolerance"
_RELATIVE_SETTING = "relative_per_sample_tolerance"


def exported_tolerance(stated: Tolerance | None, dtype: str) -> Tolerance:
    """The files hold one tolerance for all outputs. `export` gives them that of the first output.

    The default does not shrink with the data here, because other runners have no rounding bound to fall back on.
    """
    return stated or DEFAULT_TOLERANCES.get(dtype, Tolerance())


def tolerance_files(tolerance: Tolerance) -> dict[str, bytes]:
    """The content of each file, by its name."""
    data = json.dumps({"atol": tolerance.absolute, "rtol": tolerance.relative}) + "\n"
    settings = f"{_ABSOLUTE_SETTING}: {tolerance.absolute}\n{_RELATIVE_SETTING}: {tolerance.relative}\n"
    return dict(zip(TOLERANCE_FILES, (data.encode(), settings.encode()), strict=True))


def read_tolerances(folder: Path) -> list[Tolerance]:
    """The tolerance of each of the two files that exists. That of data.json comes first."""
    tolerances = []
    if (folder / "data.json").is_file():
        tolerances.append(_read_data_json(folder / "data.json"))
    if (folder / "config.txt").is_file():
        tolerances.append(_read_config(folder / "config.txt"))
    return [tolerance for tolerance in tolerances if tolerance]


def _read_data_json(path: Path) -> Tolerance | None:
    stated = Source.read(path, str(path)).value
    return _tolerance(path, stated.get("atol"), stated.get("rtol")) if isinstance(stated, dict) else None


def _read_config(path: Path) -> Tolerance | None:
    settings = {}
    for line in path.read_text("utf-8-sig", errors="replace").splitlines():
        key, _, value = line.partition(":")
        settings[key.strip()] = value.strip()
    return _tolerance(path, settings.get(_ABSOLUTE_SETTING), settings.get(_RELATIVE_SETTING))


def _tolerance(path: Path, absolute: object, relative: object) -> Tolerance | None:
    if absolute is None and relative is None:
        return None
    return Tolerance(_number(path, absolute, ONNX_TOLERANCE.absolute), _number(path, relative, ONNX_TOLERANCE.relative))


def _number(path: Path, stated: object, default: float) -> float:
    try:
        return default if stated is None else float(str(stated))
    except ValueError:
        raise GscheckError(f'{path}: the tolerance "{stated}" is not a number') from None
