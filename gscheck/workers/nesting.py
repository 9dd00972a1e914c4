"""Stops a backend from starting itself without end.

A worker imports the file of a `py:` kernel. If that file calls `gscheck.run` on itself as it is imported, each worker
would start another. So a worker notes its backend in an environment variable, which all its descendants inherit.
"""

import json
import os

from gscheck.core.backend import BackendSpec
from gscheck.errors import GscheckError

_VARIABLE = "GSCHECK_ENCLOSING_BACKENDS"


def _enclosing_backends() -> list[str]:
    backends: list[str] = json.loads(os.environ.get(_VARIABLE, "[]"))
    return backends


def enter_backend(spec: BackendSpec) -> None:
    """Note that this process is the backend's worker."""
    os.environ[_VARIABLE] = json.dumps([*_enclosing_backends(), spec.text])


def require_not_nested(spec: BackendSpec) -> None:
    if spec.text in _enclosing_backends():
        raise GscheckError(
            "the backend's own code runs gscheck on that same backend, which would never end",
            'put the call of gscheck under `if __name__ == "__main__":`, or in another file',
        )
