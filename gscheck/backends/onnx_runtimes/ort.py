"""`ort` and `ort:PROVIDER`: ONNX Runtime, on the CPU or on one named execution provider and no other."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gscheck.backends.onnx_runtimes.ort_errors import translate_error
from gscheck.backends.onnx_runtimes.ort_providers import (
    CPU_PROVIDER,
    LOG_FATAL_ONLY,
    find_provider,
    import_runtime,
    load_provider,
)
from gscheck.backends.onnx_runtimes.sessions import Sessions
from gscheck.backends.per_operator.limits import missing_bfloat16_kernels
from gscheck.backends.protocol import Backend, PartlyOnCpu, Stopwatch, host_stopwatch
from gscheck.backends.registry import short_provider_name
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import NAMES_BY_CODE, ONNX_CODES, Array, name_of, numpy_dtype
from gscheck.core.node import Call
from gscheck.onnx_io.node_model import serialise

#: For a smaller output, starting a thread pool takes longer than the case. Larger ones exercise the threaded code.
_MIN_THREADED_ELEMENTS = 1 << 15

#: These providers compute a float32 model with the 11 bits of float16, as TF32 has too, unless their option is 0.
_NARROWING_OPTIONS = {"cuda": "use_tf32", "qnn": "enable_htp_fp16_precision"}


class OrtBackend:
    def __init__(self, provider: str, options: Options) -> None:
        self.ort = import_runtime()
        self.ort.disable_telemetry_events()
        self.ort.set_default_logger_severity(LOG_FATAL_ONLY)
        self.provider = find_provider(self.ort, provider or "cpu", options)
        self.sessions = Sessions(self._open_session, loads_files=True)
        if self.provider.is_cpu:
            self.missing_kernels = missing_bfloat16_kernels(self.ort, self.provider.name)
        else:
            load_provider(self.ort, self.provider)
        self.info = Info(
            "ONNX Runtime",
            self.ort.__version__,
            self.provider.device_name,
            features=self.provider.features,
            gpu=self.provider.is_gpu,
            software=self.provider.is_software_gpu,
            runs_graphs=True,
            webgpu=self.provider.name == "WebGpuExecutionProvider",
        )

    def run(self, call: Call) -> Sequence[Array]:
        try:
            return self._run_in(self.sessions.get(call), call)
        except NotImplementedError:
            raise
        except Exception as error:
            raise translate_error(error, self.provider.name, call.opset) from error

    def _run_in(self, session: Any, call: Call) -> Sequence[Array]:
        if _uses_bfloat16(call):
            return self._run_with_ort_values(session, call)
        outputs: list[Array] = session.run(None, call.model_feeds)
        return outputs

    @property
    def setup(self) -> dict[str, object]:
        return self.provider.setup(self.ort)

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        """The session has the runtime's default threads and memory arena, as one in an application would."""
        session = self.provider.open_session(self.ort, serialise(call), self._default_settings())
        run = partial(session.run, None, call.model_feeds)
        if _uses_bfloat16(call):
            run = partial(session.run_with_ort_values, None, self._as_ort_values(call))
        copies = "" if self.provider.is_cpu else ", with its copies to and from the device"
        method = f"session.run, in a session that is already open{copies}"
        yield host_stopwatch(run, method, partial(self._run_in, session, call))

    def _open_session(self, model: bytes | str, call: Call) -> Any:
        settings = self._settings_for_judging(call)
        if not self._knows_placement:
            return self.provider.open_session(self.ort, model, settings)
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        session = self.provider.open_session(self.ort, model, settings)
        # A node that the runtime folds into a constant is no fallback to the runtime, and so raises no error.
        if all(part.ep_name == CPU_PROVIDER for part in session.get_provider_graph_assignment_info()):
            raise NotImplementedError(f"{self.provider.name} is given no node, so the model would run on the CPU")
        return session

    @property
    def _knows_placement(self) -> bool:
        """Whether there is a device besides the CPU, and the runtime can say which nodes it puts there."""
        return not self.provider.is_cpu and hasattr(self.ort.InferenceSession, "get_provider_graph_assignment_info")

    def _default_settings(self, *, may_use_cpu: bool = False) -> Any:
        settings = self.ort.SessionOptions()
        settings.log_severity_level = LOG_FATAL_ONLY
        if not self.provider.is_cpu and not may_use_cpu:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return settings

    def _settings_for_judging(self, call: Call) -> Any:
        settings = self._default_settings()
        # The reference is computed at the same time. Idle threads that spin would take its processor time, and a
        # memory arena that never shrinks would take its memory.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        settings.enable_cpu_mem_arena = False
        if call.graph is None and sum(output.size for output in call.outputs) < _MIN_THREADED_ELEMENTS:
            settings.intra_op_num_threads = 1
        return settings

    def _as_ort_values(self, call: Call) -> dict[str, Any]:
        """ONNX Runtime's NumPy interface has no bfloat16, so the tensors go in and come out as raw bits."""
        if not hasattr(self.ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
            raise NotImplementedError("bfloat16 is not supported by this release's Python interface")
        feeds = {}
        for name, array in call.model_feeds.items():
            bits = array.view(f"u{array.itemsize}")
            feeds[name] = self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_CODES[name_of(array.dtype)])
        return feeds

    def _run_with_ort_values(self, session: Any, call: Call) -> list[Array]:
        outputs = []
        for value in session.run_with_ort_values(None, self._as_ort_values(call)):
            raw = bytearray(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()))
            dtype = numpy_dtype(NAMES_BY_CODE[value.element_type()])
            outputs.append(np.frombuffer(raw, dtype).reshape(value.shape()))
        return outputs


def _uses_bfloat16(call: Call) -> bool:
    input_types = [name_of(array.dtype) for array in call.present_inputs]
    output_types = [output.dtype for output in call.outputs]
    return "bfloat16" in input_types + output_types


def start(argument: str, options: Options) -> Backend:
    return OrtBackend(argument, options)


class OrtModelBackend(OrtBackend):
    def __init__(self, provider: str, options: Options) -> None:
        super().__init__(provider, options)
        option = _NARROWING_OPTIONS.get(short_provider_name(self.provider.name))
        if option and options.get(option, "1").lower() not in ("0", "false"):
            self.info = replace(self.info, precision="float16", position_precision="float16")

    def _settings_for_judging(self, call: Call) -> Any:
        """The runtime puts shape arithmetic on the CPU on purpose. That is allowed if it can say what went there."""
        return self._default_settings(may_use_cpu=self._knows_placement)

    def _run_in(self, session: Any, call: Call) -> Sequence[Array]:
        outputs = super()._run_in(session, call)
        if not self._knows_placement:
            return outputs
        parts = session.get_provider_graph_assignment_info()
        on_cpu = frozenset(node.name for part in parts if part.ep_name == CPU_PROVIDER for node in part.get_nodes())
        return PartlyOnCpu(outputs, on_cpu)


def start_for_model(argument: str, options: Options) -> Backend:
    return OrtModelBackend(argument, options)
