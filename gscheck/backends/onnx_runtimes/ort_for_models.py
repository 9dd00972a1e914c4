"""`ort` and `ort:PROVIDER` for a whole model, which gets the session that an application would open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gscheck.backends.onnx_runtimes.ort import OrtBackend
from gscheck.backends.onnx_runtimes.ort_providers import CPU_PROVIDER
from gscheck.backends.protocol import Backend, PartlyOnCpu
from gscheck.backends.registry import short_provider_name
from gscheck.model.backend import Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call

#: These providers compute a float32 model with the 11 bits of float16, as TF32 has too, unless their option is 0.
_NARROWING_OPTIONS = {"cuda": "use_tf32", "qnn": "enable_htp_fp16_precision"}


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


def start(argument: str, options: Options) -> Backend:
    return OrtModelBackend(argument, options)
