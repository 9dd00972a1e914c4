"""`onnx-reference`: the onnx package's own evaluator."""

import warnings
from collections.abc import Sequence
from typing import Any

from gscheck.backends.onnx_runtimes.sessions import Sessions
from gscheck.backends.per_operator.limits import max_output_elements
from gscheck.backends.protocol import Backend, NoKernelError, first_line, import_optional
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call


class OnnxReferenceBackend:
    def __init__(self) -> None:
        self.onnx = import_optional("onnx")
        self.reference = import_optional("onnx.reference")
        self.sessions = Sessions(self._load)
        self.info = Info("onnx's reference", self.onnx.__version__, "CPU", runs_graphs=True)
        warnings.simplefilter("ignore")  # The evaluator makes NumPy warn about its casts and overflows.

    def _load(self, model: bytes, call: Call) -> Any:
        try:
            return self.reference.ReferenceEvaluator(self.onnx.load_from_string(model))
        except NotImplementedError as error:
            reason = first_line(error).partition(", known")[0]  # The rest lists everything that it does know.
            raise NoKernelError(reason) from error

    def run(self, call: Call) -> Sequence[Array]:
        elements = sum(output.size for output in call.outputs)
        limit = max_output_elements(call)
        if elements > limit:
            raise NotImplementedError(f"too slow for such a case with more than {limit:,} output elements")
        outputs: list[Array] = self.sessions.get(call).run(None, call.model_feeds)
        return outputs


def start(argument: str, options: Options) -> Backend:
    return OnnxReferenceBackend()
