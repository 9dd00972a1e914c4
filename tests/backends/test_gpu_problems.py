"""What goes wrong on real GPUs, as far as it can be made to happen without one."""

import contextlib
import os

import numpy as np
import onnxruntime
import pytest

from gscheck.backends.onnx_runtimes.ort_errors import translate_error
from gscheck.backends.onnx_runtimes.ort_providers import IDENTITY_MODEL, Provider, find_provider, load_provider
from gscheck.backends.protocol import BrokenBackendError
from gscheck.core.node import Call, Opset
from gscheck.errors import BackendUnavailableError
from gscheck.onnx_io.node_model import serialise
from tests.backends.test_runtimes import statuses
from tests.support import needs
from tests.support.cases import row_case
from tests.support.environments import Environment

DEVICE_FAULTS = [
    "[ONNXRuntimeError] : 1 : FAIL : CUDA failure 700: an illegal memory access was encountered ; GPU=0",
    "CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED",
    "CUDA error: operation not supported on global/shared address space",
    "cudaErrorLaunchFailure: unspecified launch failure",
    "Validation Error\n\nCaused by:\n  In wgpuDeviceCreateBuffer\n    Parent device is lost",
    "[Device] is lost.",
]

# onnxruntime-gpu 1.32 logs this on a machine without CUDA. That package is too large for the tests to install.
MISSING_LIBRARY_LOG = (
    b"[ONNXRuntimeError] : 1 : FAIL : Failed to load library libonnxruntime_providers_cuda.so with error: "
    b"libcublasLt.so.13: cannot open shared object file: No such file or directory\n"
)

# Once it has been given a grid of one point, this kernel raises for as long as its process lives.
STICKY = """
import gscheck
broken = False
def f(x, grid, **attrs):
    global broken
    broken = broken or grid.size == 2
    if broken:
        {statement}
    return gscheck.grid_sample(x, grid, **attrs)
"""

# This runs gscheck's shader on a real device, and destroys that device when it is given a grid of one point.
LOSES_ITS_DEVICE = """
from wgpu.backends.wgpu_native._api import lib
from gscheck.backends.per_operator.wgsl_backend import start_built_in as start
from gscheck.core.node import Call, Opset
backend = start("", {})
def f(x, grid, **attrs):
    if grid.size == 2:
        lib.wgpuDeviceDestroy(backend.gpu.device._internal)
    return backend.run(Call.of("GridSample", Opset(20), x, grid, **attrs))[0]
"""


@pytest.mark.slow
def test_an_overwritten_gpu_build_gets_the_command_that_repairs_it(cli, write):
    environment = Environment(cli.folder / "venv", "numpy", "onnxruntime")
    environment.list_as_installed("onnxruntime", "1.32.0")
    environment.list_as_installed("onnxruntime-gpu", "1.22.0")
    arguments = ["run", write([row_case()]), "-b", "ort:cuda", "-O", f"python={environment.python}"]
    command = f"{environment.python} -m pip install --force-reinstall --no-deps onnxruntime-gpu==1.22.0"
    assert f"onnxruntime has overwritten onnxruntime-gpu, so run: {command}" in cli(*arguments, code=3).stderr

    (environment.site_packages / "onnxruntime").unlink()  # Uninstalling either build does this to both.
    assert f"files of onnxruntime-gpu are missing; run: {command}" in cli(*arguments, code=3).stderr


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_gives_way_to_the_cpu_does_not_start():
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this needs a build of ONNX Runtime that has no CUDA")
    with pytest.raises(BackendUnavailableError, match="does not load: the session runs on CPU"):
        load_provider(onnxruntime, Provider("CUDAExecutionProvider", {}))


def test_the_cuda_libraries_are_preloaded(monkeypatch):
    preloads = []
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: preloads.append("called"))
    with contextlib.suppress(BackendUnavailableError):
        find_provider(onnxruntime, "cuda", {})
    assert preloads == ["called"]


def test_a_missing_library_is_named(monkeypatch):
    def log_as_the_gpu_build_does(*arguments):
        os.write(2, MISSING_LIBRARY_LOG)
        raise RuntimeError("the session runs on CPUExecutionProvider")

    monkeypatch.setattr(Provider, "open_session", log_as_the_gpu_build_does)
    with pytest.raises(BackendUnavailableError, match=r"the library libcublasLt\.so\.13 is missing"):
        load_provider(onnxruntime, Provider("CUDAExecutionProvider", {}))


def test_the_stored_model_is_the_one_that_gscheck_builds():
    assert serialise(Call.of("Identity", Opset(16), np.zeros(1, np.float32))) == IDENTITY_MODEL


def test_onnx_runtime_is_given_the_cases_that_require_float16(cli, write):
    write([row_case(dtype="float16", requires={"features": ["shader-f16"]})])
    assert statuses(cli.results("cases.json", "-b", "ort", "-O", "gpu=true")) == {"row": "pass"}


@pytest.mark.parametrize("message", DEVICE_FAULTS)
def test_onnx_runtime_is_restarted_after_a_device_fault(message):
    assert isinstance(translate_error(Exception(message), "CUDAExecutionProvider", Opset(20)), BrokenBackendError)


@pytest.mark.parametrize(
    ("statement", "afterwards"),
    [
        (f"raise RuntimeError({DEVICE_FAULTS[0]!r})", "pass"),
        (f"raise ValueError('no launch') from RuntimeError({DEVICE_FAULTS[4]!r})", "pass"),
        ("raise RuntimeError('an ordinary error, which keeps the process')", "error"),
    ],
)
def test_a_function_is_restarted_after_a_device_fault(cli, write, statement, afterwards):
    write(STICKY.format(statement=statement), "k.py")
    write([row_case("fault", xs=[0]), row_case("next")])
    results = cli.results("cases.json", "-b", "py:k.py:f", code=1)
    assert statuses(results) == {"fault": "error", "next": afterwards}
    assert "k.py:8" in " ".join(results["fault"]["details"])


@pytest.mark.slow
def test_a_lost_device_costs_one_case_and_is_not_blamed_on_the_shader(cli, write):
    needs.backend("webgpu")
    write(LOSES_ITS_DEVICE, "k.py")
    write([
        row_case("in a dispatch", xs=[0]),
        row_case("in the compiler", xs=[0], attrs={"mode": "cubic"}),
        row_case("next", xs=[-0.5, 0, 0.25, 0.5]),
    ])  # fmt: skip
    results = cli.results("cases.json", "-b", "py:k.py:f", code=1)
    assert [(result["status"], result["message"]) for result in results.values()] == [
        ("error", "the WebGPU device was lost"),
        ("error", "the WebGPU device was lost"),
        ("pass", ""),
    ]
