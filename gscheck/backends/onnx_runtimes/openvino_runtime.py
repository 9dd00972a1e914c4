"""`openvino[:DEVICE]`: OpenVINO, on the CPU unless another device is named."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from gscheck.backends.onnx_runtimes.sessions import Sessions
from gscheck.backends.per_operator.limits import limit_of_openvino
from gscheck.backends.protocol import Backend, NoKernelError, Stopwatch, host_stopwatch, import_optional
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Call
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.text import all_of, either

#: The CPU plugin accepts these types, and silently computes in a narrower one.
_NARROWED_TYPES = {"float64", "int64", "uint64", "uint32"}
#: Importing OpenVINO's model converter starts its telemetry. gscheck needs neither.
_BLOCKED_MODULES = ("openvino.tools.ovc", "openvino_telemetry")
_LIMITATION = re.compile(
    r"only support|n[o']t (support|implemented)|unsupported|no conversion rule"
    r"|must be not greater|element type must be",
    re.IGNORECASE,
)
#: The parts of an error that say where in OpenVINO it arose, and not what is wrong.
_BOILERPLATE = re.compile(
    r"(?s:\A.*with a message:)|(?s:Summary:.*)"
    r"|Exception from \S+|Check '.*?' failed at \S+|While validating .*|FrontEnd API failed.*"
)
_MAX_MESSAGE_LENGTH = 300
_HINT = "INFERENCE_PRECISION_HINT"
#: OpenVINO's names of the types that a device may compute in, and gscheck's.
_PRECISIONS = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


class OpenVinoBackend:
    def __init__(self, device: str = "CPU", hint: str | None = "f32") -> None:
        """With no `hint`, the device computes in the type that it prefers."""
        for module in _BLOCKED_MODULES:
            sys.modules[module] = None  # type: ignore[assignment]  # None makes an import of that name fail.
        openvino = import_optional("openvino")
        self.core = openvino.Core()
        self._device = _find_device(device, self.core)
        self._config = {_HINT: hint} if hint else {}
        self.sessions = Sessions(self._compile, loads_files=True)

        in_use = self._precision_in_use(openvino)
        # OpenVINO narrows every float tensor of a model, so that holds for the grid as it does for the image.
        narrow_type = None if in_use == "f32" else _PRECISIONS[in_use]
        description = self._device
        if hint is None and narrow_type:
            description += f", which computes in {in_use} by default; -O precision=f32 turns that off"
        elif hint not in (None, in_use):
            description += f", which ignores the hint {hint} and computes in {in_use}"
        self.info = Info(
            "OpenVINO",
            openvino.__version__.partition("-")[0],
            description,
            gpu=self._device.startswith("GPU"),
            runs_graphs=True,
            precision=narrow_type,
            position_precision=narrow_type,
        )

    def _precision_in_use(self, openvino: ModuleType) -> str:
        """A device that lacks the hinted type silently takes another. Only a compiled model says which."""
        parameter = openvino.op.Parameter(openvino.Type.f32, openvino.Shape([1]))
        model = openvino.Model([parameter + parameter], [parameter])
        try:
            in_use: str = self.core.compile_model(model, self._device, self._config).get_property(_HINT).get_type_name()
        except RuntimeError as error:
            cause = (
                f"OpenVINO cannot use {self._device} with the precision {self._config.get(_HINT, 'that it prefers')}"
            )
            raise BackendUnavailableError(f"{cause}: {_plain_message(error)}") from error
        if in_use not in _PRECISIONS:
            raise BackendUnavailableError(f"{self._device} computes in {in_use}, for which there is no rounding bound")
        return in_use

    def run(self, call: Call) -> Sequence[Array]:
        _require_supported_types(call)
        compiled = self.sessions.get(call)
        try:
            results = compiled(_feeds_for(compiled, call))
        except RuntimeError as error:
            if _LIMITATION.search(str(error)):
                raise NotImplementedError(_plain_message(error)) from error
            raise RuntimeError(_plain_message(error)) from error
        return list(results.to_tuple())

    @property
    def setup(self) -> dict[str, object]:
        return {"device": self._device, "config": self._config}

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        compiled = self.sessions.get(call)
        request = compiled.create_infer_request()
        request.infer(_feeds_for(compiled, call))  # The request keeps these inputs for later runs.
        copies = "" if self._device == "CPU" else ", with its copies to and from the device"
        run = partial(request.infer, share_outputs=True)
        yield host_stopwatch(run, f"infer, on a compiled model{copies}", lambda: request.infer().to_tuple())

    def _compile(self, model: bytes | str, call: Call) -> Any:
        try:
            return self.core.compile_model(self.core.read_model(model), self._device, self._config)
        except Exception as error:
            if (limit := limit_of_openvino(call)) or _LIMITATION.search(str(error)):
                raise NoKernelError(limit or _plain_message(error)) from error
            raise RuntimeError(_plain_message(error)) from error


def _feeds_for(compiled: Any, call: Call) -> list[Array]:
    """They go by their order. If OpenVINO drops a node that does nothing, its input takes the name of its output."""
    if len(compiled.inputs) != len(call.model_feeds):
        raise NotImplementedError("takes no feed for an input that has an initializer")
    return list(call.model_feeds.values())


def _find_device(name: str, core: Any) -> str:
    """Names such as AUTO are refused, because they do not say which device runs a case, or in what precision."""
    if name == "CPU":
        return name  # Listing the devices loads every plugin, which is slow.
    available = list(core.available_devices)
    # With several devices of one kind, OpenVINO lists GPU.0 and GPU.1, and takes GPU for the first.
    if name not in available and f"{name}.0" not in available:
        raise BackendUnavailableError(f'OpenVINO has no device "{name}" here', f"it has {all_of(available)}")
    return name


def _require_supported_types(call: Call) -> None:
    types = [name_of(array.dtype) for array in call.present_inputs]
    if "float64" in types:
        raise NotImplementedError("would compute float64 in 32 bits")
    # Only an operator's first input is data. Its others, and a model's, are sizes and indices, often in int64.
    if types and types[0] in _NARROWED_TYPES and not isinstance(call.graph, Path):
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
    typed = options.get("precision", "f32")
    hint = next((short for short, long in _PRECISIONS.items() if typed.lower() in (short, long)), None)
    if hint is None:
        raise GscheckError(f'openvino has no precision "{typed}"', f"use {either(_PRECISIONS)}")
    return OpenVinoBackend(argument.upper() or "CPU", hint)


def start_for_model(argument: str, options: Options) -> Backend:
    """A model is judged as it would ship, so the device gets no hint that the user did not give."""
    return start(argument, options) if "precision" in options else OpenVinoBackend(argument.upper() or "CPU", hint=None)
