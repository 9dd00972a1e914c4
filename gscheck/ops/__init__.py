"""All that gscheck knows of each operator. This module lists the built-in ones, and finds any by its name."""

from collections.abc import Sequence
from functools import cache

from gscheck.core.dtypes import Array
from gscheck.core.node import ONNX_DOMAIN, Call
from gscheck.errors import GscheckError
from gscheck.ops.affinegrid import AffineGrid
from gscheck.ops.concat import Concat
from gscheck.ops.deformconv.gradient import DeformConvGrad
from gscheck.ops.deformconv.operator import DeformConv
from gscheck.ops.gridsample.gradient import GridSampleGrad
from gscheck.ops.gridsample.operator import GridSample, grid_sample
from gscheck.ops.operator import BuiltInOperator, Operator
from gscheck.ops.pad import Pad
from gscheck.ops.resize.gradient import ResizeGrad
from gscheck.ops.resize.operator import Resize
from gscheck.ops.roialign.gradient import RoiAlignGrad
from gscheck.ops.roialign.operator import RoiAlign
from gscheck.ops.schema.operator import NoOracleError, SchemaOperator, schemas
from gscheck.ops.slice import Slice
from gscheck.text import closest

__all__ = [
    "BUILT_IN_OPERATORS",
    "DEFAULT_OPERATOR",
    "built_in_reference",
    "find_operator",
    "grid_sample",
    "is_built_in",
    "operator_of",
]

#: List a new operator here.
BUILT_IN_OPERATORS: tuple[BuiltInOperator, ...] = (
    GridSample(),
    GridSample("com.microsoft"),
    Resize(),
    RoiAlign(),
    DeformConv(),
    GridSampleGrad(),
    ResizeGrad(),
    RoiAlignGrad(),
    DeformConvGrad(),
    AffineGrid(),
    Pad(),
    Slice(),
    Concat(),
)
#: The operator of arrays that are judged without a fixture, unless the user names another.
DEFAULT_OPERATOR = GridSample.name
#: A bare name stands for the first operator that has it.
_BUILT_IN_BY_NAME = {
    name.lower(): operator for operator in BUILT_IN_OPERATORS[::-1] for name in (operator.name, operator.qualified_name)
}


@cache
def find_operator(name: str) -> Operator:
    """Look up "DOMAIN.NAME", or a bare name of gscheck's or of ONNX's own. Letter case does not matter."""
    domain, _, bare_name = name.rpartition(".")
    domain = domain.lower() or ONNX_DOMAIN
    built_in = _BUILT_IN_BY_NAME.get(name.lower())
    if built_in:
        return built_in
    for known_name in schemas(domain):
        if known_name.lower() == bare_name.lower():
            return SchemaOperator(domain, known_name)
    raise GscheckError(f'unknown operator "{name}"', _spelling_hint(domain, bare_name))


def _spelling_hint(domain: str, bare_name: str) -> str:
    if not schemas(domain):
        domain = ONNX_DOMAIN
    meant = closest(bare_name, schemas(domain), cutoff=0.75)
    return f'did you mean "{domain}.{meant}"?' if meant else ""


def is_built_in(name: str) -> bool:
    """Whether a bare name is one of gscheck's own operators, which can be told without loading any schema."""
    return name.lower() in _BUILT_IN_BY_NAME


def operator_of(call: Call) -> Operator:
    return find_operator(f"{call.opset.domain}.{call.op}")


def built_in_reference(call: Call) -> Sequence[Array]:
    operator = operator_of(call)
    if not isinstance(operator, BuiltInOperator):
        raise NoOracleError(f"there is no built-in reference for {operator.name}")
    return operator.reference(call)
