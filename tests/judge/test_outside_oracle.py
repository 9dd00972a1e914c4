"""The onnx package is the oracle of operators that have no built-in reference, and it must earn a failure."""

import numpy as np
import pytest

import gscheck
from gscheck.oracle.asking import Oracle
from gscheck.runner.check import check_case
from tests.support import other_kernels as kernels
from tests.support.cases import tensor
from tests.support.in_process import executor_for
from tests.support.other_kernels import POOL_CASE, gru_case


@pytest.fixture(scope="module")
def oracle():
    with Oracle() as shared:
        yield shared


@pytest.fixture
def verdict(oracle, write):
    def result_of(op, case, kernel):
        (loaded,) = gscheck.load(write([case], op=op))
        (checked,) = check_case(loaded, [executor_for(kernel)], oracle=oracle.answer)
        return checked.result

    return result_of


def case_of(inputs, output, **more):
    return {"name": "a", "inputs": inputs, "outputs": {"y": output}, **more}


def off_by(amount, kernel):
    return lambda *inputs, **attrs: kernel(*inputs, **attrs) + np.float32(amount)


def giving(*values, shape=(-1,)):
    return lambda *inputs, **attrs: np.float32(values).reshape(shape)


# What the oracle ignores


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("clip", gru_case(clip=0.5)),
        ("activations", gru_case(activations=["Sigmoid", "Relu"])),
        ("sequence_lens", gru_case(lengths=[3, 1])),
        ("clip", gru_case(clip=0.5, dtype="float64")),
    ],
)
def test_an_oracle_that_ignores_a_setting_neither_fails_nor_passes_a_kernel(verdict, name, case):
    right, ignoring = verdict("GRU", case, kernels.gru), verdict("GRU", case, kernels.plain_gru)
    assert (right.status, ignoring.status) == ("unverified", "unverified")
    assert right.message == f"onnx-reference gives the same answer for any {name}, and ort does not"
    assert "the oracle gives" in right.details[0]
    assert "may ignore the same thing" in ignoring.details[0]


@pytest.mark.parametrize(
    "case",
    [
        gru_case(),
        gru_case(clip=1000),
        gru_case(activations=["Sigmoid", "Tanh"]),
        gru_case(lengths=[3, 3], bias=True),
        gru_case(direction="forward", clip=1000, dtype="float64"),
    ],
)
def test_a_setting_that_has_no_effect_excuses_nothing(verdict, case):
    assert verdict("GRU", case, kernels.gru).status == "pass"
    assert verdict("GRU", case, off_by(0.01, kernels.gru)).status == "fail"


@pytest.mark.parametrize("opset", [20, 29], ids=["on ONNX Runtime too", "too new for ONNX Runtime"])
@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "right"),
    [
        ("Softmax", {"x": tensor([2, 2], [1, 1, 1, 1])}, {"axis": 0}, [[0.5, 0.5], [0.5, 0.5]]),
        ("Add", {"a": tensor([2], [1, 2]), "b": tensor([2], [0, 0])}, {}, [1, 2]),
        ("ReduceSum", {"x": tensor([1], [3])}, {"keepdims": 0}, 3),
        ("Celu", {"x": tensor([2], [1, 2])}, {"alpha": 2}, [1, 2]),
        ("Clip", {"x": tensor([2], [1, 2]), "max": tensor([], [1000])}, {}, [1, 2]),
        ("Gemm", {"A": tensor([1, 1], [2]), "B": tensor([1, 1], [3]), "C": tensor([1], [0])}, {"beta": 2}, [[6]]),
    ],
)
def test_a_plainly_wrong_kernel_fails(verdict, opset, op, inputs, attrs, right):
    right = np.float32(right)
    case = case_of(inputs, tensor(right.shape), attrs=attrs, opset=opset)
    assert verdict(op, case, giving(right, shape=right.shape)).status == "pass"
    assert verdict(op, case, giving(right + 0.25, shape=right.shape)).status == "fail"


def test_a_wrong_shape_fails_whatever_the_doubt(verdict):
    assert verdict("GRU", gru_case(clip=0.5), giving(1, 2)).status == "fail"


# Second opinions


def test_a_runtime_can_side_only_with_the_answer_that_it_gives(verdict):
    right = verdict("AveragePool", POOL_CASE, kernels.pairs_pool)
    assert (right.status, right.message) == ("unverified", "ort sides with the backend against onnx-reference")
    for wrong in ([1.5, 7], [7, 3]):
        assert verdict("AveragePool", POOL_CASE, giving(wrong, shape=(1, 1, 2))).status == "fail"


def test_a_runtime_that_rounds_the_same_way_does_not_lift_a_stated_tolerance(verdict):
    case = case_of({"x": tensor([3], [2**24, 1, 1])}, tensor([3], tolerance=0), args={"axis": 0})
    assert verdict("CumSum", case, lambda x, axis, **_: np.cumsum(x)).status == "fail"


# Pins


def test_a_pin_is_suspect_only_if_the_oracle_and_the_backend_agree(verdict):
    case = case_of({"x": tensor([2], [1, 2])}, tensor([2], [5, -2], tolerance=0))
    assert verdict("Neg", case, giving(-1, -2)).cause == "a suspect pin"
    assert verdict("Neg", case, giving(-1.0000001, -2)).cause == "a suspect pin"
    for neither in ([7, -2], [-1, -3]):
        result = verdict("Neg", case, giving(*neither))
        assert (result.status, result.cause) == ("fail", "wrong values, cause unknown")


def test_an_oracle_that_ignores_a_setting_casts_no_suspicion_on_a_pin(verdict, write):
    (loaded,) = gscheck.load(write([gru_case()], op="GRU"))
    case = gru_case(clip=0.5, pin=kernels.gru(*loaded.node.build_inputs(), clip=0.5).ravel().tolist())
    assert verdict("GRU", case, kernels.gru).status == "pass"
    result = verdict("GRU", case, kernels.plain_gru)
    assert (result.status, result.cause) == ("fail", "wrong values, cause unknown")


def dropout_case(ratio, pin):
    inputs = {"data": tensor([2], [1, 1]), "ratio": tensor([], [ratio]), "training_mode": tensor([], [1], "bool")}
    return case_of(inputs, tensor([2], pin))


def test_the_pin_of_a_random_operator_is_one_draw(verdict):
    case = dropout_case(0.5, [2, 0])
    statuses = [verdict("Dropout", case, giving(*values)).status for values in ([2, 0], [0, 2], [0, 2, 2])]
    assert statuses == ["pass", "unverified", "fail"]
    assert verdict("Dropout", dropout_case(0, [1, 1]), giving(0, 1)).status == "fail"


# Rounding


def dft_case(length, **rules):
    signal = tensor([2, length, 1], {"kind": "linspace", "start": 500, "end": 1000})
    return case_of({"input": signal}, tensor([2, length, 2], **rules))


@pytest.mark.parametrize("length", [97, 256])
def test_a_float32_transform_passes_where_large_terms_cancel(verdict, length):
    def with_float16_input(x, **_):
        return kernels.dft(x.astype(np.float16).astype(np.float32))

    assert verdict("DFT", dft_case(length), kernels.dft).status == "pass"
    assert verdict("DFT", dft_case(length, tolerance=1e-5, relTolerance=1e-5), kernels.dft).status == "fail"
    assert verdict("DFT", dft_case(length), off_by(1, kernels.dft)).status == "fail"
    assert verdict("DFT", dft_case(length), with_float16_input).status == "fail"


def test_the_room_for_rounding_is_each_elements_own(verdict):
    x = tensor([2, 3], [1e4, 1.0004, -1e4, 1, 2, 3])
    case = case_of({"x": x}, tensor([2]), attrs={"axes": [1], "keepdims": 0})
    assert verdict("ReduceSum", case, lambda x, axes, **_: x[:, 0] + x[:, 1] + x[:, 2]).status == "pass"
    assert verdict("ReduceSum", case, giving(1.0004, 6.001)).status == "fail"


def test_a_result_that_is_lost_in_rounding_is_no_pass(verdict):
    case = case_of({"x": tensor([3], [1e8, 1, -1e8])}, tensor([1]))
    assert verdict("ReduceSum", case, giving(0)).status == "unverified"
    assert verdict("ReduceSum", case, giving(1)).status == "pass"
    assert verdict("ReduceSum", case, giving(1e5)).status == "fail"


@pytest.mark.parametrize(
    ("op", "inputs", "wrong"),
    [
        ("Add", {"a": tensor([2], [1e6, 1e6]), "b": tensor([1], [-999999])}, [1.5, 1]),
        ("Sin", {"x": tensor([2], [0, 1000])}, [0, np.sin(1000) + 1e-3]),
        ("Floor", {"x": tensor([2], [3, 4])}, [2, 4]),
        ("Hardmax", {"x": tensor([3], [5, 5, 5])}, [0, 1, 0]),
    ],
)
def test_single_operations_and_jumps_get_no_room(verdict, op, inputs, wrong):
    assert verdict(op, case_of(inputs, tensor([len(wrong)])), giving(*wrong)).status == "fail"


# RoiAlign


@pytest.mark.parametrize("transformation", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_the_largest_sample_is_a_right_answer_for_max_and_no_other(verdict, transformation, sampling_ratio):
    inputs = {
        "X": tensor([2, 2, 5, 6], {"kind": "random"}),
        "rois": tensor([3, 4], [0.6, 1.2, 9.4, 8.2, -5, 3, 17, 15, 2, 2, 2.6, 2.8]),
        "batch_indices": tensor([3], [1, 0, 1], "int64"),
    }
    attrs = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": sampling_ratio}
    attrs["coordinate_transformation_mode"] = transformation
    by_max, by_mean = (case_of(inputs, tensor([3, 2, 2, 3]), attrs=attrs | {"mode": mode}) for mode in ("max", "avg"))
    result = verdict("RoiAlign", by_max, kernels.roi_align_max)
    assert (result.status, result.open > 0) == ("pass", True)
    assert verdict("RoiAlign", by_max, off_by(0.001, kernels.roi_align_max)).status == "fail"
    assert verdict("RoiAlign", by_mean, kernels.roi_align_max).status == "fail"
