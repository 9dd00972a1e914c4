"""The schemas, suites and baseline that ship with gscheck."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from gscheck.errors import GscheckError
from gscheck.text import suggest

_PACKAGE = Path(__file__).parent
# A wheel carries the data inside the package. A checkout keeps it at the top level.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
_SUITES = _ROOT / "fixtures" / "suites"

BASELINE = _ROOT / "fixtures" / "baseline.json"
DEFAULT_SUITES = ("core", "edge")
BENCH_SUITE = "workloads"
GRADIENT_SUITE = "gradients"


def suite_names() -> list[str]:
    return sorted(path.stem for path in _SUITES.glob("*.json"))


def suite_path(name: str) -> Path:
    if name not in suite_names():
        raise GscheckError(f'there is no bundled suite "{name}"', suggest(name, suite_names()))
    return _SUITES / f"{name}.json"


@cache
def schema(name: str) -> dict[str, Any]:
    path = _ROOT / "schemas" / f"{name}.schema.json"
    document: dict[str, Any] = json.loads(path.read_bytes())
    return document
