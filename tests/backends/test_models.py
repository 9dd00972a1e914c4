"""Building ONNX models, with and without the onnx package."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.core.node import Call, Opset
from gscheck.onnx_io.node_model import serialise
from gscheck.ops import find_operator
from tests.support.cases import tensor

BUILD_A_MODEL = """
import numpy as np
from gscheck.onnx_io.node_model import build_model
from gscheck.core.node import Call, Opset

zeros = np.zeros((2, 2, 2, 2), np.float32)
model = build_model(Call.of("GridSample", Opset(20), zeros, zeros, mode="nearest"))
"""
CHECK_THE_MODEL = """
assert isinstance(model, onnx.ModelProto)
onnx.checker.check_model(model, full_check=True)
"""


def run_in_a_fresh_process(*statements):
    done = subprocess.run([sys.executable, "-c", "\n".join(statements)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("version", [16, 19, 20, 22, onnx.defs.onnx_opset_version()])
def test_models_are_valid_and_carry_the_lowest_ir_version(version):
    zeros = np.zeros((2, 2, 2, 2), np.float32)
    call = Call.of("GridSample", Opset(version), zeros, zeros, mode="nearest", align_corners=1)
    model = onnx.load_from_string(serialise(call))
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import)


def test_a_model_is_built_without_importing_onnx():
    printed = run_in_a_fresh_process(BUILD_A_MODEL, "import sys", "print(model.graph.name, 'onnx' in sys.modules)")
    assert printed == "GridSample False\n"


def test_a_model_with_scalar_attributes_is_built_without_importing_the_operators():
    assert run_in_a_fresh_process(BUILD_A_MODEL, "import sys", "print('gscheck.ops' in sys.modules)") == "False\n"


def test_a_float_attribute_that_a_fixture_writes_as_a_whole_number_stays_a_float(write):
    case = {"name": "a", "attrs": {"alpha": 2}, "inputs": {"x": tensor([2])}, "outputs": {"y": tensor([2])}}
    (loaded,) = gscheck.load(write([case], op="LeakyRelu"))
    model = onnx.load_from_string(serialise(find_operator(loaded.op).call(loaded.node)))
    (alpha,) = model.graph.node[0].attribute
    assert (alpha.type, alpha.f) == (onnx.AttributeProto.FLOAT, 2.0)


@pytest.mark.slow
def test_onnx_can_be_imported_after_a_model_is_built():
    run_in_a_fresh_process(BUILD_A_MODEL, "import onnx", CHECK_THE_MODEL)


@pytest.mark.slow
def test_onnx_can_be_imported_before_a_model_is_built():
    run_in_a_fresh_process("import onnx", BUILD_A_MODEL, CHECK_THE_MODEL)
