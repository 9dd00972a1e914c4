"""`openvino`: OpenVINO on the CPU."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from gscheck.backends.onnx_runtimes.sessions import Sessions
from gscheck.backends.protocol import Backend, NoKernelError, import_optional
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array, name_of
from gscheck.model.node import Call

#: The CPU plugin accepts these types, and silently computes in a narrower one.
_NARROWED_TYPES = {"float64", "int64", "uint64", "uint32"}
#: Importing OpenVINO's model converter starts its telemetry. gscheck needs neither.
_BLOCKED_MODULES = ("openvino.tools.ovc", "openvino_telemetry")
_LIMITATION = re.compile(
    r"only support|n[o']t (support|implemented)|unsupported|no conversion rule|must be not greater", re.IGNORECASE
)
#: The parts of an error that say where in OpenVINO it arose, and not what is wrong.
_BOILERPLATE = re.compile(
    r"(?s:\A.*with a message:)|(?s:Summary:.*)"
    r"|Exception from \S+|Check '.*?' failed at \S+|While validating .*|FrontEnd API failed.*"
)
_MAX_MESSAGE_LENGTH = 300


class OpenVinoBackend:
    def __init__(self) -> None:
        for module in _BLOCKED_MODULES:
            sys.modules[module] = None  # type: ignore[assignment]  # None makes an import of that name fail.
        openvino = import_optional("openvino")
        self.core = openvino.Core()
        self.sessions = Sessions(self._compile)
        self.info = Info("OpenVINO", openvino.__version__.partition("-")[0], "CPU", runs_graphs=True)

    def run(self, call: Call) -> Sequence[Array]:
        _require_supported_types(call)
        compiled = self.sessions.get(call)
        input_names = {name for port in compiled.inputs for name in port.names}
        feeds = {name: array for name, array in call.model_feeds.items() if name in input_names}
        try:
            results = compiled(feeds)
        except RuntimeError as error:
            if _LIMITATION.search(str(error)):
                raise NotImplementedError(_plain_message(error)) from error
            raise RuntimeError(_plain_message(error)) from error
        return list(results.to_tuple())

    def _compile(self, model: bytes, call: Call) -> Any:
        try:
            return self.core.compile_model(self.core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        except Exception as error:
            if _LIMITATION.search(str(error)):
                raise NoKernelError(_plain_message(error)) from error
            raise RuntimeError(_plain_message(error)) from error


def _require_supported_types(call: Call) -> None:
    types = [name_of(array.dtype) for array in call.present_inputs]
    if "float64" in types:
        raise NotImplementedError("would compute float64 in 32 bits")
    # Only the first input's integers are data. The later ones are sizes and indices, which ONNX often makes int64.
    if types and types[0] in _NARROWED_TYPES:
        raise NotImplementedError(f"would compute {types[0]} in 32 bits")
    if "bfloat16" in types:
        raise NotImplementedError("its Python interface takes no bfloat16 arrays")


def _plain_message(error: Exception) -> str:
    """The distinct lines of an error that say what is wrong, joined into one."""
    kept = []
    for line in _BOILERPLATE.sub("", str(error)).splitlines():
        line = line.strip()
        if re.search(r"\w", line) and not line.startswith("Errors during") and line not in kept:
            kept.append(line)
    return " ".join(kept)[:_MAX_MESSAGE_LENGTH] or str(error)


def start(argument: str, options: Options) -> Backend:
    return OpenVinoBackend()
