"""Resize as a call of `torch.nn.functional.interpolate`, wherever that is the same operation. The rest is declined."""

from collections.abc import Sequence
from typing import Any

from gscheck.backends.per_operator.torch_call import TorchCall
from gscheck.model.node import Attrs
from gscheck.model.tensor import Tensor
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

    options = _options(keywords, _simplest_transformation(keywords[TRANSFORMATION], spatial), x.rank)
    if inputs.scales:
        options["scale_factor"] = [float(scaling.scale) for scaling in spatial]
    else:
        options["size"] = [scaling.output_size for scaling in spatial]
    return TorchCall("nn.functional.interpolate", (x,), options)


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
        return {"mode": _NEAREST_MODES[transformation, rule]}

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
