"""The runtimes that the findings page covers, and how each is started."""

from dataclasses import dataclass, replace
from pathlib import Path

from gscheck.backends.registry import PYTHON_OPTION, parse_backend
from gscheck.core.backend import BackendSpec

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@dataclass(frozen=True)
class Runtime:
    label: str
    has_adapter: bool = False  # It runs through an example adapter, and is not a built-in backend.
    installed_apart: bool = False  # It is in the environment that only `make findings` installs.
    sample_size: int | None = None  # A slow runtime gets at most this many cases for each row of the support table.
    race_runs: int = 1  # How often it runs a case that is meant to show a race.

    @property
    def runs_resize(self) -> bool:
        return self.label not in ("webgpu", "ncnn")

    def spec(self, other_python: str) -> BackendSpec:
        if not self.has_adapter:
            return parse_backend(self.label)
        spec = parse_backend(f"{self.label}=onnx:{EXAMPLES}/adapters/on_{self.label}.py:run")
        if self.installed_apart:
            return replace(spec, options={PYTHON_OPTION: other_python})
        return spec


BUILT_IN = [Runtime(label) for label in ("ort", "ort:webgpu", "torch", "openvino", "onnx-reference", "webgpu")]
THROUGH_ADAPTERS = [
    Runtime("opencv", has_adapter=True),
    Runtime("tract", has_adapter=True, sample_size=40),  # It often aborts, and each abort costs a new worker.
    Runtime("mnn", has_adapter=True, installed_apart=True),
    Runtime("ncnn", has_adapter=True, installed_apart=True, race_runs=200),
    Runtime("tvm", has_adapter=True, installed_apart=True, sample_size=12),
    Runtime("iree", has_adapter=True, installed_apart=True, sample_size=30),
]
