"""All that gscheck knows of each operator. Other packages reach it through `find_operator`."""

from functools import cache

from gscheck.errors import GscheckError
from gscheck.node import ONNX_DOMAIN, Call
from gscheck.ops.gridsample.operator import GridSample
from gscheck.ops.operator import Operator
from gscheck.text import suggest

OWN_OPERATORS: dict[str, Operator] = {
    operator.qualified_name: operator for operator in (GridSample(), GridSample("com.microsoft"))
}
FUZZED_OPERATOR = OWN_OPERATORS["ai.onnx.GridSample"]


@cache
def find_operator(name: str) -> Operator:
    """Look up "DOMAIN.NAME", or a bare name in ONNX's own domain. Letter case does not matter."""
    qualified = name if "." in name else f"{ONNX_DOMAIN}.{name}"
    for known, operator in OWN_OPERATORS.items():
        if known.lower() == qualified.lower():
            return operator
    raise GscheckError(f'unknown operator "{name}"', suggest(qualified, OWN_OPERATORS))


def operator_of(call: Call) -> Operator:
    return find_operator(f"{call.opset.domain}.{call.op}")
