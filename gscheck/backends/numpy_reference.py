"""`numpy`: the built-in reference."""

from collections.abc import Sequence

import numpy as np

import gscheck
from gscheck.backends.protocol import Backend
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.ops import operator_of
from gscheck.ops.operator import BuiltInOperator, require_valid


class NumpyBackend:
    info = Info("gscheck reference", f"{gscheck.__version__} (NumPy {np.__version__})", "CPU")

    def run(self, call: Call) -> Sequence[Array]:
        try:
            operator = operator_of(call)
        except ImportError as error:  # Other operators are looked up in the onnx package, which a worker may lack.
            raise NotImplementedError(f"there is no built-in reference for {call.op}") from error
        require_valid(operator, call)
        if not isinstance(operator, BuiltInOperator):
            raise NotImplementedError(f"there is no built-in reference for {operator.name}")
        return operator.reference(call)


def start(argument: str, options: Options) -> Backend:
    return NumpyBackend()
