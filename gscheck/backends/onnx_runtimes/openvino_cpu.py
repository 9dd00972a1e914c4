"""`openvino`: OpenVINO on the CPU."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from gscheck.backends.onnx_runtimes.models import Sessions
from gscheck.backends.protocol import Backend, NoKernelError, need
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array, name_of
from gscheck.model.node import Call

#: The CPU plugin takes these and computes in a narrower type without saying so.
_NARROWED = {"float64", "int64", "uint64", "uint32"}
_LIMITATION = re.compile(
    r"only support|n[o']t (support|implemented)|unsupported|no conversion rule|must be not greater", re.IGNORECASE
)
_PLACE = re.compile(
    r"(?s:\A.*with a message:)|(?s:Summary:.*)"
    r"|Exception from \S+|Check '.*?' failed at \S+|While validating .*|FrontEnd API failed.*"
)


class OpenVinoBackend:
    def __init__(self) -> None:
        # The model converter starts OpenVINO's telemetry as it is imported, and nothing here needs either.
        sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"], None))  # type: ignore[arg-type]
        openvino = need("openvino")
        self.core = openvino.Core()
        self.sessions = Sessions(self._compile)
        self.info = Info("OpenVINO", openvino.__version__.partition("-")[0], "CPU", runs_graphs=True)

    def _compile(self, model: bytes, call: Call) -> Any:
        try:
            return self.core.compile_model(self.core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        except Exception as error:
            raise (NoKernelError if _LIMITATION.search(str(error)) else RuntimeError)(_cause(error)) from error

    def run(self, call: Call) -> Sequence[Array]:
        types = [name_of(array.dtype) for array in call.arrays]
        if narrowed := _NARROWED & {*types[:1], *(name for name in types if name == "float64")}:
            raise NotImplementedError(f"would compute {min(narrowed)} in 32 bits")
        if "bfloat16" in types:
            raise NotImplementedError("its Python interface takes no bfloat16 arrays")
        compiled = self.sessions.get(call)
        wanted = {name for port in compiled.inputs for name in port.names}
        try:
            results = compiled({name: array for name, array in call.feeds.items() if name in wanted})
        except RuntimeError as error:
            raise (NotImplementedError if _LIMITATION.search(str(error)) else RuntimeError)(_cause(error)) from error
        return list(results.to_tuple())


def _cause(error: Exception) -> str:
    lines = [line.strip() for line in _PLACE.sub("", str(error)).splitlines()]
    said = [line for line in lines if re.search(r"\w", line) and not line.startswith("Errors during")]
    return " ".join(dict.fromkeys(said))[:300] or str(error)


def start(argument: str, options: Options) -> Backend:
    return OpenVinoBackend()
