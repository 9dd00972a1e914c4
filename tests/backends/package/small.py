"""Small manifests and calls. Each function gives a valid one for Neg, in which a test replaces what it is about."""

import numpy as np

from gscheck.backends.package.planner import DeviceDescription
from gscheck.core.node import Node, Opset, VariantCall
from gscheck.core.tensor import Output, Tensor
from gscheck.ops import find_operator

MAIN = "main.wgsl.jinja"
LIMITS = {"maxComputeWorkgroupsPerDimension": 65535, "maxStorageBuffersPerShaderStage": 8}
DEVICE = DeviceDescription(frozenset({"shader-f16"}), LIMITS, {"vendor": "mesa"})


def one_pass(**keys):
    return {"shader": MAIN, "bindings": ["x", "y"], "dispatch": {"x": "numel(shapes.y)"}} | keys


def variant(name="plain", **keys):
    return {"id": name, "passes": [one_pass()]} | keys


def manifest(*variants, **keys):
    return {
        "name": "Neg",
        "inputs": {"x": {"dtype": "T"}},
        "outputs": {"y": {"dtype": "T"}},
        "typeConstraints": {"T": ["float32", "float16"]},
        "variants": list(variants or [variant()]),
    } | keys


def with_pass(**keys):
    return manifest(variant(passes=[one_pass(**keys)]))


def uniform(*fields):
    """Each field is a type and a value. Their names are f0, f1 and so on."""
    struct = [{"name": f"f{at}", "type": kind, "value": value} for at, (kind, value) in enumerate(fields)]
    return {"name": "params", "struct": struct}


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def call(op="Neg", inputs=None, outputs=None, *, opset=20, variant="", tunables=None, **attrs):
    """`inputs` are in ONNX's order. By default, the one output is like the first input."""
    inputs = [ones(2, 3)] if inputs is None else inputs
    node = Node(
        Opset(opset),
        attrs,
        tuple(None if array is None else Tensor.of(f"in{at}", array) for at, array in enumerate(inputs)),
        tuple(Output(f"out{at}", array.dtype.name, array.shape) for at, array in enumerate(outputs or inputs[:1])),
    )
    return VariantCall(**vars(find_operator(op).call(node)), variant=variant, tunables=tunables or {})


def scope_of(program):
    """What the first pass's template sees."""
    return program.passes[0].scope
