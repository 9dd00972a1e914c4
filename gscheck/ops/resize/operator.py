"""Resize's versions and rules."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs, Call, Node, Opset
from gscheck.core.tensor import Shape, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.axes import pad_with_none
from gscheck.ops.fault import Catalogue
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.resize.attributes import (
    CROP,
    DEFAULTS,
    MODES,
    NEAREST_MODES,
    POLICIES,
    SHIFTED,
    TRANSFORMATION,
    TRANSFORMATIONS,
    path_of,
)
from gscheck.ops.resize.expectation import ResizeBound
from gscheck.ops.resize.explainer import ResizeExplainer
from gscheck.ops.resize.reference import resizer_for
from gscheck.ops.resize.scaling import (
    FIRST_DEFINED_OPSET,
    axes_violation,
    fitted_to,
    named_inputs,
    output_shape,
    read_scalings,
    scalings_of,
)
from gscheck.ops.resize.space import ResizeSpace
from gscheck.ops.signature import Attribute, Formal, Signature, Versions, Violation

#: ONNX sets no upper limit on the rank. gscheck does, because cubic takes 4^axes taps for each element.
_RANKS = range(1, 11)
#: Before this opset `roi` and `scales` cannot be left out, and an empty tensor stands for one that is not used.
_FIRST_OPSET_WITH_OPTIONAL_INPUTS = Opset(13)
#: Opset 10 has no attribute for these. Its tests behave so, and gscheck judges it only by pins.
_OPSET_10_KEYWORDS = {TRANSFORMATION: "asymmetric", "nearest_mode": "floor"}

_OPSET_10 = Signature(
    inputs=(Formal("X", "T"), Formal("scales", "tensor(float)", vector=True)),
    outputs=(Formal("Y", "T"),),
    types={"T": dtypes.ALL - {"bfloat16"}, "tensor(float)": frozenset({"float32"})},
    attributes={"mode": Attribute("string", DEFAULTS["mode"], choices=("nearest", "linear"))},
    ranks=_RANKS,
)


def _signature(version: int) -> Signature:
    transformations = [name for name in TRANSFORMATIONS if name != "half_pixel_symmetric" or version >= 19]
    if version < 13:
        transformations.append(SHIFTED)
    attributes = {
        "mode": Attribute("string", choices=MODES),
        TRANSFORMATION: Attribute("string", choices=tuple(transformations)),
        "nearest_mode": Attribute("string", choices=NEAREST_MODES),
        "cubic_coeff_a": Attribute("float"),
        "exclude_outside": Attribute("int", choices=(0, 1)),
        "extrapolation_value": Attribute("float"),
    }
    if version >= 18:
        attributes["antialias"] = Attribute("int", choices=(0, 1))
        attributes["axes"] = Attribute("ints")
        attributes["keep_aspect_ratio_policy"] = Attribute("string", choices=POLICIES)

    is_optional = Opset(version) >= _FIRST_OPSET_WITH_OPTIONAL_INPUTS
    return Signature(
        inputs=(
            Formal("X", "T1"),
            Formal("roi", "T2", optional=is_optional, empty_if_absent=not is_optional, vector=True),
            Formal("scales", "tensor(float)", optional=is_optional, empty_if_absent=not is_optional, vector=True),
            Formal("sizes", "tensor(int64)", optional=True, vector=True),
        ),
        outputs=(Formal("Y", "T1"),),
        types={
            "T1": dtypes.ALL if version >= 13 else dtypes.ALL - {"bfloat16"},
            "T2": dtypes.IEEE_FLOATS,
            "tensor(float)": frozenset({"float32"}),
            "tensor(int64)": frozenset({"int64"}),
        },
        attributes={name: replace(attribute, default=DEFAULTS.get(name)) for name, attribute in attributes.items()},
        ranks=_RANKS,
    )


def _unused_input(name: str) -> Tensor:
    return replace(Tensor.of(name, np.zeros(0, np.float32)), initializer=True)


class Resize(BuiltInOperator):
    name = "Resize"
    versions = Versions(
        name,
        {Opset(10): _OPSET_10, **{Opset(version): _signature(version) for version in (11, 13, 18, 19)}},
        redefined_at=FIRST_DEFINED_OPSET,
        last_resort=FIRST_DEFINED_OPSET,
    )
    bound = ResizeBound()
    catalogue = Catalogue("gscheck.ops.resize.faults", suites=("resize",))
    space = ResizeSpace()
    explainer = ResizeExplainer()

    def check(self, node: Node) -> Iterator[Violation]:
        inputs = named_inputs(node.inputs, node.opset)
        keywords = self.keywords(node)
        if inputs.x.rank not in _RANKS:
            return  # The signature reports this.
        if violation := axes_violation(keywords, inputs.x.rank):
            yield violation
            return
        if inputs.scales and inputs.sizes:
            yield Violation(("inputs", inputs.sizes.name), f"is given as well as {inputs.scales.name}", "give only one")
            return
        if not inputs.scales and not inputs.sizes:
            yield Violation(("inputs",), 'Resize needs "scales" or "sizes", and it must not be empty')
            return
        if keywords[TRANSFORMATION] == CROP and not inputs.roi:
            yield Violation(("inputs",), f'{CROP} needs the input "roi"')
        if not abs(keywords["cubic_coeff_a"]) < dtypes.PRECISION["float32"].largest:
            yield Violation(("attrs", "cubic_coeff_a"), "must be finite")

        scalings = read_scalings(inputs, keywords)
        (y,) = node.outputs
        yield from output_violations(y, inputs.x, output_shape(fitted_to(scalings, y.shape) or scalings))

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (resizer_for(call).run().reshape(output_shape(scalings_of(call))),)

    def implied_inputs(self, output_shapes: Sequence[Shape], attrs: Attrs, given: Collection[str]) -> Mapping[str, Any]:
        if "scales" in given or not output_shapes:
            return {}
        shape = output_shapes[0]
        try:
            return {"sizes": [shape[axis] for axis in attrs.get("axes") or range(len(shape))]}
        except (IndexError, TypeError):
            return {}  # `axes` is wrong, and the check of the attributes reports that.

    def keywords(self, node: Node) -> dict[str, Any]:
        keywords = super().keywords(node)
        return keywords | _OPSET_10_KEYWORDS if node.opset < FIRST_DEFINED_OPSET else keywords

    def call(self, node: Node) -> Call:
        if FIRST_DEFINED_OPSET <= node.opset < _FIRST_OPSET_WITH_OPTIONAL_INPUTS:
            x, roi, scales = pad_with_none(node.inputs, 3)
            filled = (x, roi or _unused_input("roi"), scales or _unused_input("scales"))
            node = replace(node, inputs=(*filled, *node.inputs[3:]))
        return super().call(node)

    def traits(self, node: Node) -> Traits:
        x = node.tensors[0]
        return path_of(x.rank, x.dtype, self.keywords(node))
