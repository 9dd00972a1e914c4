"""`gscheck identify`, against the real libraries and against functions whose answer is plain from their code."""

import importlib.util
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.tools.identify.layout import Layout
from gscheck.tools.identify.model import build_model
from gscheck.tools.identify.printout import describe
from gscheck.tools.identify.search import identify_pair
from scripts.library_calls import CALLS, LIBRARIES
from scripts.make_library_table import PAGE, identified, row
from tests.support import needs
from tests.support.library_resizes import difference_on_a_new_image, is_right

SHAPE = (46, 62, 3)
HALVE = "def resize(x):\n    return (x[::2, ::2] + x[1::2, ::2] + x[::2, 1::2] + x[1::2, 1::2]) / 4\n"


def library_call(name):
    package = LIBRARIES[CALLS[name].library][0].partition(".")[0]
    if package == "torchvision" and not importlib.util.find_spec(package):
        pytest.skip("PyPI's torchvision does not load beside a CPU build of PyTorch")
    needs.module(package)
    return CALLS[name]


def on_ort(size, scales=None, **attributes):
    """A Resize of float32 with its channels first. It is built without gscheck."""
    constant = np.array([1, 1, *scales], np.float32) if scales else np.array([1, 2, *size])
    node = onnx.helper.make_node("Resize", ["x", "", "c"] if scales else ["x", "", "", "c"], ["y"], **attributes)
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    graph = onnx.helper.make_graph([node], "resize", [x], [y], [onnx.numpy_helper.from_array(constant, "c")])
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 19)])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda x: session.run(None, {"x": x})[0]


def linear(x):
    """From (height, width, channels) to 20 by 27 pixels, in float64."""
    for axis, size in enumerate((20, 27)):
        positions = (np.arange(size) + 0.5) * x.shape[axis] / size - 0.5
        x = np.apply_along_axis(lambda line, at: np.interp(at, np.arange(len(line)), line), axis, x, positions)
    return x


def text_of(answer):
    return "\n".join(describe(answer))


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_a_librarys_call_is_identified(name):
    """The benchmark runs every combination, at full size."""
    settings = [((21, 26), "uint8", False), ((71, 93), "float32", True)]
    if list(CALLS).index(name) % 2:
        settings = [((21, 26), "float32", False), ((71, 93), "uint8", True)]
    for size, dtype, channels_first in settings:
        dtype = "float32" if name == "torch-area" else dtype  # PyTorch has no kernel for uint8.
        function = library_call(name).function(*size, channels_first)
        shape = (3, *SHAPE[:2]) if channels_first else SHAPE
        answer = identified(function, shape, dtype)
        assert is_right(answer, name, grows=size[0] > SHAPE[0]), text_of(answer)
        if answer.is_a_resize and answer.resize.mode != "nearest" and not answer.rounding.order:
            limit = 1 if dtype == "uint8" else 2e-5
            assert difference_on_a_new_image(build_model(answer), function, shape, dtype) <= limit


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opencv-area", "pillow-bicubic", "pillow-nearest"])
def test_the_manuals_table_is_what_its_script_writes(name):
    assert row(library_call(name)) in PAGE.read_text()


@settings(max_examples=12)
@given(
    st.sampled_from(["half_pixel", "asymmetric", "align_corners"]),
    st.sampled_from([{"mode": "linear"}, *({"mode": "cubic", "cubic_coeff_a": a} for a in (-0.5, -0.6, -1.0))]),
    st.sampled_from([(13, 17), (41, 50), (13, 50)]),
)
@pytest.mark.slow
def test_a_resize_gives_back_its_own_attributes(transformation, attributes, size):
    attributes = {**attributes, "coordinate_transformation_mode": transformation}
    answer = identified(on_ort(size, **attributes), (1, 2, 30, 37), "float32")
    assert answer.is_a_resize
    assert attributes.items() <= answer.resize.attributes.items()
    assert (answer.resize.antialias, answer.resize.exclude_outside, answer.resize.scales) == (0, 0, None)


@pytest.mark.parametrize("scale", [0.7, 1 / 3, 0.4567])
def test_a_factor_is_found_though_the_sizes_have_another_ratio(scale):
    function = on_ort(None, (scale, scale), mode="linear")
    answer = identified(function, (1, 2, 47, 64), "float32")
    assert answer.is_a_resize
    assert answer.resize.scales == pytest.approx((scale, scale), rel=1e-6)
    assert difference_on_a_new_image(build_model(answer), function, (1, 2, 47, 64), "float32") < 2e-5


def test_antialiasing_shows_at_another_size_but_not_in_a_saved_pair():
    function = on_ort((41, 50), mode="linear", antialias=1)
    assert identified(function, (1, 2, 30, 37), "float32").resize.antialias == 1
    x = np.random.default_rng(0).random((1, 2, 30, 37), np.float32)
    answer = identify_pair(x, function(x))
    assert {match.resize.antialias for match in answer.matches} == {0, 1}
    assert "Several Resizes fit" in text_of(answer)


def test_a_resize_that_holds_at_one_size_alone_says_so():
    def mean_or_nearest(x):
        return on_ort((15, 20), mode="linear" if x.shape[2] == 30 else "nearest")(x)

    answer = identified(mean_or_nearest, (1, 2, 30, 40), "float32")
    assert (answer.is_a_resize, set(answer.other_shapes.values())) == (True, {False})


@pytest.mark.parametrize(("finish", "direction"), [(np.rint, "to the nearest"), (np.floor, "down")])
def test_the_rounding_is_found(finish, direction):
    def function(x):
        return finish(linear(x) + 1e-9).astype(np.uint8)

    answer = identified(function, SHAPE, "uint8")
    assert (answer.is_a_resize, answer.rounding.direction, answer.rounding.order) == (True, direction, ())
    assert difference_on_a_new_image(build_model(answer), function, SHAPE, "uint8") <= 1


def test_a_resize_whose_overshoot_wraps_around_is_not_reproduced():
    cubic = on_ort((41, 50), mode="cubic")
    answer = identified(lambda x: cubic(x.astype(np.float32)).astype(int).astype(np.uint8), (1, 2, 30, 37), "uint8")
    assert (answer.is_a_resize, answer.resize.mode) == (False, "cubic")


@pytest.mark.parametrize("is_saved", [False, True])
def test_normalising_and_moving_the_channels_go_into_the_model(is_saved):
    def function(x):
        return ((linear(x)[..., ::-1] / 255 - [0.5, 0.4, 0.3]) / 0.25).astype(np.float32).transpose(2, 0, 1)[None]

    x = np.random.default_rng(0).integers(256, size=SHAPE, dtype=np.uint8)
    answer = identify_pair(x, function(x)) if is_saved else identified(function, SHAPE, "uint8")
    assert (answer.is_a_resize, answer.matches[0].resize.mode) == (False, "linear")
    assert list(answer.channels.sources) == [2, 1, 0]
    assert answer.channels.gains == pytest.approx(4 / 255, rel=1e-4)
    assert answer.channels.offsets == pytest.approx([-2, -1.6, -1.2], rel=1e-4)
    assert difference_on_a_new_image(build_model(answer), function, SHAPE, "uint8") < 1e-3


@pytest.mark.parametrize(
    ("input_shape", "output_shape", "sizes"),
    [
        ((48, 64, 3), (1, 3, 20, 30), (20, 30, 3)),
        ((2, 3, 48, 64), (2, 20, 30, 3), (2, 3, 20, 30)),
        ((48, 64, 1), (1, 20, 30), (20, 30, 1)),
        ((48, 64, 3), (64, 48, 3), (64, 48, 3)),
        ((1, 2, 16, 12, 20), (1, 2, 9, 20, 7), (1, 2, 9, 20, 7)),
        ((1, 3, 1, 64), (1, 3, 5, 30), (1, 3, 5, 30)),
    ],
)
def test_each_output_axis_is_traced_to_its_input_axis(input_shape, output_shape, sizes):
    assert Layout.between(input_shape, output_shape).sizes == sizes


def test_the_weights_of_a_blur_are_measured():
    def blur(x):
        padded = np.pad(x, ((1, 1), (0, 0), (0, 0)), "edge")
        return 0.2 * padded[:-2] + 0.5 * padded[1:-1] + 0.3 * padded[2:]

    text = text_of(answer := identified(lambda batch: np.stack([blur(x) for x in batch]), (2, *SHAPE), "float32"))
    assert not answer.matches
    assert re.search(r"a blur\n.* pixel 23 reads pixels 22 to 24 with 0.20+, 0.50+, 0.30+\n.*left as it is", text)


@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "coordinate_transformation_mode": "align_corners"},
        {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
    ],
    ids=lambda attributes: attributes["mode"],
)
@pytest.mark.parametrize("size", [(35, 41), (71, 97)], ids=["shrinking", "growing"])
def test_a_crop_after_a_resize_is_put_in_the_model(size, attributes):
    def function(x):
        return on_ort(size, **attributes)(x)[..., 4:30, 9:38]

    shape = (1, 2, 46, 62)
    answer = identified(function, shape, "float32")
    assert answer.resize.crops == ((size[0], 4), (size[1], 9))
    assert answer.resize.mode == attributes["mode"]
    assert not answer.is_a_resize
    assert difference_on_a_new_image(build_model(answer), function, shape, "float32") < 1e-5


def test_a_crop_after_a_resize_has_its_positions_measured():
    answer = identified(lambda x: linear(x)[4:18, 2:22], SHAPE, "float32")
    assert not answer.is_a_resize
    for axis, step, first in zip(answer.axes, (46 / 20, 62 / 27), (4, 2), strict=True):
        assert axis.filter.mode == "linear"
        assert axis.position == pytest.approx((first + 0.5 + np.arange(len(axis.position))) * step - 0.5, abs=1e-3)


def test_a_crop_before_a_resize_has_its_positions_measured_in_whole_numbers_too():
    needs.module("cv2")
    import cv2

    answer = identified(lambda x: cv2.resize(x[:, 20:140], (70, 64)), (120, 160, 3), "uint8")
    assert not answer.matches
    assert [axis.filter.mode for axis in answer.axes] == ["linear", "linear"]
    assert answer.axes[1].position == pytest.approx(20 + (np.arange(70) + 0.5) * 120 / 70 - 0.5, abs=0.01)
    assert "it samples only between pixels 20 and 139" in text_of(answer)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: x[10:40, 50:20:-1], "cropped and flipped: output pixels are copies of pixels 50 to 21"),
        (lambda x: np.pad(linear(x), ((3, 4), (0, 0), (0, 0))), "of one value at 0 to 2 and 23 to 26"),
        (lambda x: np.ones((8, 8, 3)), "the same for every image"),
        (lambda x: x.mean(axis=2), "other axes"),
        (lambda x: linear(x)[[7] * 20], "No Resize reproduces it"),
        (lambda x: np.maximum(x[::2, ::2], x[1::2, 1::2]), "no weighted sum"),
        (lambda x: linear(x) + np.random.default_rng().random() + 0.1, "different outputs for the same image"),
    ],
)
def test_what_is_no_resize_gets_a_plain_answer(function, said):
    answer = identified(function, SHAPE, "float32")
    assert not answer.matches
    assert said in text_of(answer)


def test_one_wrong_pixel_in_a_saved_output_is_no_match():
    x = np.random.default_rng(0).random(SHAPE)
    y = linear(x)
    assert identify_pair(x, y).is_a_resize
    y[7, 11, 1] += 0.01
    assert not identify_pair(x, y).matches


def test_a_mask_of_0_and_1_does_not_fit_every_resize():
    x = np.random.default_rng(0).integers(2, size=(46, 62), dtype=np.uint8)
    assert identify_pair(x, x[::2, ::2]).is_a_resize
    assert not identify_pair(x, x[5:28, 9:40]).matches


def test_the_command_writes_a_model_that_is_as_near_as_it_says(cli, write, tmp_path):
    write(HALVE, "halve.py")
    said = cli("identify", "halve.py:resize", "--shape", "46,62,3", "-o", "halve.onnx").stdout
    assert 'mode = "linear"' in said
    onnx.checker.check_model(tmp_path / "halve.onnx", full_check=True)
    names = {}
    exec(HALVE, names)
    printed = float(re.search(r"Largest difference on .*: (\S+),", said)[1])
    assert difference_on_a_new_image(tmp_path / "halve.onnx", names["resize"], SHAPE, "float32") <= printed


def test_a_float32_image_with_its_channels_first_needs_one_node(cli, tmp_path):
    x = np.random.default_rng(0).random((1, 2, 30, 37), np.float32)
    np.save(tmp_path / "x.npy", np.asfortranarray(x.astype(">f4")))
    np.save(tmp_path / "y.npy", on_ort((13, 17), mode="cubic")(x))
    cli("identify", "x.npy", "--actual", "y.npy", "-o", "model.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node] == ["Resize"]
    np.save(tmp_path / "y.npy", x[:, :, 3:, ::-1])
    cli("identify", "x.npy", "--actual", "y.npy", code=1)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise ValueError('no')", "ValueError: no"),
        ("__import__('time').sleep(60)", "no answer within 0.5 s"),
        ("__import__('os').abort()", "SIGABRT"),
        ("return None", "not an array"),
        ("return x, x", "returns 2 arrays"),
        ("return x * float('nan')", "NaN"),
    ],
)
def test_a_function_that_gives_no_image_is_an_error(cli, write, body, said):
    write(f"def resize(x):\n    {body}\n", "broken.py")
    assert said in cli("identify", "broken.py:resize", "--shape", "8,8", "--timeout", "0.5", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("halve.py:resize", "--shape"),
        ("halve.py:resize --shape 8x8", "whole numbers"),
        ("halve.py:resize --shape 8,0", "no image"),
        ("halve.py:resize --shape 99999,99999", "at most"),
        ("halve.py:resize --shape 8,8 -o halve.py", "would overwrite"),
        ("x.npy --actual nan.npy", "NaN"),
        ("x.npy --actual x.npy -o x.npy", "would overwrite"),
        ("x.npy --actual x.npy -o other.onnx", "other.onnx"),
    ],
)
def test_bad_input_is_refused(cli, write, tmp_path, arguments, said):
    write(HALVE, "halve.py")
    write((needs.EXAMPLES / "warps.onnx").read_bytes(), "other.onnx")
    np.save(tmp_path / "x.npy", np.eye(8))
    np.save(tmp_path / "nan.npy", np.full((4, 4), np.nan))
    assert said in cli("identify", *arguments.split(), code=2).stderr
