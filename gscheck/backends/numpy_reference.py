"""`numpy`: the built-in reference."""

from collections.abc import Sequence

import numpy as np

import gscheck
from gscheck.backends.protocol import Backend
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.ops import operator_of
from gscheck.ops.operator import BuiltInOperator, require_valid


class NumpyBackend:
    info = Info("gscheck reference", f"{gscheck.__version__} (NumPy {np.__version__})", "CPU")

    def run(self, call: Call) -> Sequence[Array]:
        operator = operator_of(call)
        require_valid(operator, call)
        if not isinstance(operator, BuiltInOperator):
            raise NotImplementedError(f"there is no built-in reference for {operator.name}")
        return operator.reference(call)


def start(argument: str, options: Options) -> Backend:
    return NumpyBackend()
