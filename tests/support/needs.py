"""Optional backends. A test skips, with the reason, where one is missing, unless it is required."""

import functools
import importlib.util
import os
import shutil
from pathlib import Path

import pytest

from gscheck.backends.registry import parse_backend
from gscheck.core.backend import Info
from gscheck.workers.worker import probe

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
#: The runtimes whose example adapters are tested, and the module that each one needs.
ADAPTER_MODULES = {"opencv": "cv2", "tract": "tract"}


def missing(name, why):
    """GSCHECK_REQUIRE lists what must be there, or says "all"."""
    required = os.environ.get("GSCHECK_REQUIRE", "").split(",")
    (pytest.fail if name in required or "all" in required else pytest.skip)(f"{name}: {why}")


@functools.cache
def _probe(text):
    return probe(parse_backend(text))


def backend(text):
    if not isinstance(found := _probe(text), Info):
        missing(text, str(found).partition("\n")[0])
    return text


def module(name):
    if importlib.util.find_spec(name) is None:
        missing(name, "run `make test-all` to install it")


def adapter(runtime):
    """The `-b` value for a runtime's example adapter. Only a missing runtime skips a test, and not a broken adapter."""
    module(ADAPTER_MODULES[runtime])
    return f"{runtime}=onnx:{EXAMPLES}/adapters/on_{runtime}.py:run"


def c_compiler():
    if not shutil.which("cc"):
        missing("cc", "there is no C compiler")


def chromium_example():
    """The path of the harness that runs a shader in Chromium."""
    for program in ("node", "chromium"):
        if not shutil.which(program):
            missing(program, "it is not on the PATH")
    return EXAMPLES / "chromium" / "harness.mjs"


def faulty_kernel(fault):
    """The `-b` value for the kernel in black_box.py that has this fault."""
    return f"py:{ROOT}/tests/support/black_box.py:{fault}"
