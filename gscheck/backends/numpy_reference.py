"""`numpy`: the built-in reference."""

from collections.abc import Sequence

import numpy as np

import gscheck
from gscheck.backends.protocol import Backend, Info, Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.ops import operator_of


class NumpyBackend:
    info = Info("gscheck reference", f"{gscheck.__version__} (NumPy {np.__version__})", "CPU")

    def run(self, call: Call) -> Sequence[Array]:
        operator = operator_of(call)
        operator.require_valid(call)
        return operator.reference(call)


def start(argument: str, options: Options) -> Backend:
    return NumpyBackend()
