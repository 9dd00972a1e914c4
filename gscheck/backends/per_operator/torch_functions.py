"""The PyTorch function for each ONNX operator, and how a user's function stands in for one.

A mapping takes the inputs in ONNX's order and the attributes by keyword. It only states the call, so that `gscheck
bench` does not time it.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gscheck.core.dtypes import PRECISION
from gscheck.core.node import Attrs, Call
from gscheck.core.tensor import Tensor
from gscheck.errors import BackendUnavailableError
from gscheck.ops.deformconv.reference import Geometry
from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.resize.attributes import SHIFTED, TRANSFORMATION
from gscheck.ops.resize.scaling import Inputs, Scaling, read_scalings
from gscheck.ops.signature import rank_refusal

_RANKS = range(3, 6)
_LINEAR_MODES = {3: "linear", 4: "bilinear", 5: "trilinear"}
_NEAREST_MODES = {
    ("asymmetric", "floor"): "nearest",
    ("half_pixel", "round_prefer_ceil"): "nearest-exact",
    (SHIFTED, "floor"): "nearest-exact",
}
#: PyTorch's cubic coefficient, without antialiasing and with it.
_CUBIC_COEFFICIENTS = (-0.75, -0.5)
_INTERPOLATE_OPTIONS = ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor", "antialias")
_GRID_SAMPLE_RANKS = range(4, 6)
_GRID_SAMPLE_INPUTS = ("input", "grid")
_GRID_SAMPLE_OPTIONS = ("mode", "padding_mode", "align_corners")
#: The inputs whose last axis holds the coordinates of a point, each as an operator and a position.
COORDINATE_INPUTS = {("GridSample", 1), ("GridSampleGrad", 2)}


@dataclass(frozen=True)
class TorchCall:
    function: str  # Its full name, such as "torch.nn.functional.interpolate".
    #: A `Tensor` among them, or in a tuple among them, stands for the input of its name. A call stands for its result.
    arguments: tuple[Any, ...]
    #: They are in the order of the function's parameters, with none left out before the last.
    keywords: Mapping[str, Any] = field(default_factory=dict)
    #: For a backward pass, the names of dY and of the inputs whose gradients are wanted.
    backward: tuple[str, tuple[str, ...]] | None = None

    @property
    def stated_keywords(self) -> dict[str, Any]:
        """None is PyTorch's default wherever it is allowed, so a user's function need not have that parameter."""
        return {name: value for name, value in self.keywords.items() if value is not None}

    @property
    def package(self) -> str:
        return self.function.partition(".")[0]

    def arguments_with(
        self, input_named: Callable[[str], object], result_of: Callable[["TorchCall", tuple[Any, ...]], object]
    ) -> tuple[Any, ...]:
        """The arguments, with each `Tensor` and each call replaced. `result_of` takes a call and its own arguments."""

        def replaced(argument: object) -> object:
            if isinstance(argument, tuple):
                return tuple(map(replaced, argument))
            if isinstance(argument, TorchCall):
                return result_of(argument, argument.arguments_with(input_named, result_of))
            return input_named(argument.name) if isinstance(argument, Tensor) else argument

        return tuple(map(replaced, self.arguments))


def resize(x: Tensor, *lists: Tensor | None, **keywords: Any) -> TorchCall:
    """`lists` are `roi`, `scales` and `sizes`, or at opset 10 `scales` alone."""
    if x.rank not in _RANKS:
        raise NotImplementedError(rank_refusal(_RANKS, x.rank))
    given = [tensor if tensor and tensor.size else None for tensor in lists]
    if len(given) == 1:
        roi, scales, sizes = None, given[0], None
    else:
        roi, scales, sizes = (*given, None)[:3]  # `sizes` may be left out.
    inputs = Inputs(x, roi, scales, sizes)
    batch, channels, *spatial = read_scalings(inputs, keywords)
    if not (batch.is_identity and channels.is_identity):
        raise NotImplementedError("interpolate does not resize the batch or the channels")
    if not all(scaling.output_size for scaling in spatial):
        raise NotImplementedError("interpolate gives no empty image")

    options = dict.fromkeys(_INTERPOLATE_OPTIONS)
    options |= _options(keywords, _simplest_transformation(keywords[TRANSFORMATION], spatial), x.rank)
    if inputs.scales:
        options["scale_factor"] = [float(scaling.scale) for scaling in spatial]
    else:
        options["size"] = [scaling.output_size for scaling in spatial]
    return TorchCall("torch.nn.functional.interpolate", (x,), options)


def _simplest_transformation(transformation: str, spatial: Sequence[Scaling]) -> str:
    """For most sizes, two of the transformations are just half_pixel."""
    resized = [scaling for scaling in spatial if not scaling.is_identity]
    if transformation == "pytorch_half_pixel" and all(scaling.output_size > 1 for scaling in resized):
        return "half_pixel"
    if transformation == "half_pixel_symmetric" and all(scaling == scaling.with_own_ratio() for scaling in resized):
        return "half_pixel"
    return transformation


def _options(keywords: Attrs, transformation: str, rank: int) -> dict[str, Any]:
    mode, antialias = keywords["mode"], keywords["antialias"]
    if mode == "nearest":
        rule = keywords["nearest_mode"]
        if (transformation, rule) not in _NEAREST_MODES:
            raise NotImplementedError(f"interpolate has no nearest mode for {transformation} with {rule}")
        return {"mode": _NEAREST_MODES[transformation, rule], "antialias": False}

    # With both antialias and align_corners, PyTorch has positions that none of ONNX's transformations gives.
    if transformation != "half_pixel" and (antialias or transformation != "align_corners"):
        raise NotImplementedError(f"interpolate has no {'antialiased ' if antialias else ''}{transformation}")
    if rank != 4 and (antialias or mode == "cubic"):
        raise NotImplementedError("interpolate has cubic and antialiasing only at rank 4")
    if (antialias or mode == "cubic") and keywords["exclude_outside"] != antialias:
        raise NotImplementedError("interpolate excludes the taps outside the image when it antialiases, and only then")
    if mode == "cubic" and keywords["cubic_coeff_a"] != _CUBIC_COEFFICIENTS[antialias]:
        raise NotImplementedError("interpolate's cubic coefficient is -0.5 when it antialiases, and otherwise -0.75")
    return {
        "mode": "bicubic" if mode == "cubic" else _LINEAR_MODES[rank],
        "align_corners": transformation == "align_corners",
        "antialias": bool(antialias),
    }


def _grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int) -> TorchCall:
    if x.rank not in _GRID_SAMPLE_RANKS:
        raise NotImplementedError(rank_refusal(_GRID_SAMPLE_RANKS, x.rank))
    torch_mode = OLD_MODES.get(mode, mode)  # PyTorch says "bilinear" and "bicubic", as ONNX did before opset 20.
    options = {"mode": torch_mode, "padding_mode": padding_mode, "align_corners": bool(align_corners)}
    return TorchCall("torch.nn.functional.grid_sample", (x, grid), options)


def _affine_grid(theta: Tensor, size: Tensor, *, align_corners: int) -> TorchCall:
    return TorchCall(
        "torch.nn.functional.affine_grid", (theta, size.array().tolist()), {"align_corners": bool(align_corners)}
    )


def _concat(*inputs: Tensor, axis: int) -> TorchCall:
    return TorchCall("torch.cat", (inputs, axis))


def _roi_align(x: Tensor, rois: Tensor, items: Tensor, **keywords: Any) -> TorchCall:
    if keywords["mode"] != "avg":
        raise NotImplementedError("roi_align has no mode max")
    if x.shape[0] * PRECISION[x.dtype].unit > 1:
        raise NotImplementedError(f"roi_align holds a box's batch item in {x.dtype}")
    options = {
        "output_size": (keywords["output_height"], keywords["output_width"]),
        "spatial_scale": float(np.float32(keywords["spatial_scale"])),
        "sampling_ratio": keywords["sampling_ratio"],
        "aligned": keywords[TRANSFORMATION] == "half_pixel",
    }
    return TorchCall("torchvision.ops.roi_align", (x, TorchCall("torch.column_stack", ((items, rois),))), options)


def _deform_conv(
    x: Tensor, w: Tensor, offset: Tensor, bias: Tensor | None = None, mask: Tensor | None = None, **keywords: Any
) -> TorchCall:
    """torchvision reads the groups and the offset groups from the shapes."""
    if x.rank != 4:
        raise NotImplementedError(rank_refusal(range(4, 5), x.rank))
    _, strides, dilations, before, after = Geometry.of(w.shape[2:], keywords)
    if before != after:
        raise NotImplementedError("deform_conv2d pads both ends of an axis alike")
    return TorchCall("torchvision.ops.deform_conv2d", (x, offset, w, bias, strides, before, dilations, mask))


_MAPPINGS: dict[str, Callable[..., TorchCall]] = {
    "GridSample": _grid_sample,
    "Resize": resize,
    "AffineGrid": _affine_grid,
    "Concat": _concat,
    "RoiAlign": _roi_align,
    "DeformConv": _deform_conv,
}


def torch_call(call: Call) -> TorchCall:
    """Raises NotImplementedError if PyTorch has no function for the call."""
    forward = forward_of(call.op)
    if forward not in _MAPPINGS:
        raise NotImplementedError(f"gscheck maps no PyTorch function to {call.op}")
    if forward == call.op:
        return _MAPPINGS[forward](*call.input_tensors, **call.keywords)
    wanted = tuple(call.input_names[1 + position] for position in call.output_positions)
    mapped = _MAPPINGS[forward](*call.input_tensors[1:], **call.keywords)
    return replace(mapped, backward=(call.input_names[0], wanted))


def forward_of(op: str) -> str:
    return op.removesuffix("Grad")


def call_of_users_function(call: Call, op: str, *, options_by_position: bool) -> TorchCall:
    """The function stands for `op`. It is called as PyTorch's own is, or if there is none, as ONNX has the operator."""
    if op not in (call.op, forward_of(call.op)):
        raise NotImplementedError(f"the function stands for {op}, not {call.op}; -O op= says which")
    mapped = torch_call(call) if op in _MAPPINGS else TorchCall("", call.input_tensors, call.keywords)
    if options_by_position:
        return replace(mapped, arguments=(*mapped.arguments, *mapped.keywords.values()), keywords={})
    return mapped


def callable_of(torch: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass of autograd.Function is run through its `apply`."""
    if isinstance(function, torch.autograd.function.FunctionMeta):
        function = function.apply
    return function


def takes_options_by_keyword(function: Callable[..., Any], name: str, op: str) -> bool:
    """If it cannot stand for `grid_sample`, that is one error at the start, and not one in every case."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A function of a C++ extension has no signature, and often no names for its parameters.
        return False
    # An autograd.Function's `apply` shows (*args, **kwargs), and yet may refuse keywords.
    has_args = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in signature.parameters.values())
    if op != "GridSample":
        return not has_args or op not in _MAPPINGS
    by_position = _accepts(signature, *_GRID_SAMPLE_INPUTS, *_GRID_SAMPLE_OPTIONS)
    by_keyword = _accepts(signature, *_GRID_SAMPLE_INPUTS, **dict.fromkeys(_GRID_SAMPLE_OPTIONS))
    if not by_position and not by_keyword:
        wanted = ", ".join([*_GRID_SAMPLE_INPUTS, *_GRID_SAMPLE_OPTIONS])
        cause = f"{name}({', '.join(signature.parameters)}) cannot be called as {name}({wanted})"
        raise BackendUnavailableError(cause, "for another operator than GridSample, add -O op=NAME")
    return by_keyword and not (has_args and by_position)


def _accepts(signature: inspect.Signature, *arguments: object, **keywords: object) -> bool:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
