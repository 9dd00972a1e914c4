"""What `-b` and `-O` say, and the table of backends. Nothing here imports a runtime."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from gscheck.backends.protocol import Backend, Options
from gscheck.errors import GscheckError
from gscheck.text import shell_word, suggest

DEFAULT_BACKEND = "ort"
PLUGIN_GROUP = "gscheck.backends"
_GPU_OPTIONS = ("adapter", "max_binding")


@dataclass(frozen=True)
class Kind:
    """A family of backends. `argument` is the word for what may follow the colon."""

    start: str  # MODULE:FUNCTION
    argument: str = ""
    required: bool = False
    options: tuple[str, ...] | Literal["any"] = ()
    examples: tuple[str, ...] = ()  # forms with an argument that `gscheck backends` tries


KINDS = {
    "numpy": Kind("gscheck.backends.numpy_reference:start"),
    "ort": Kind(
        "gscheck.backends.onnx_runtimes.ort:start", "PROVIDER", options="any", examples=("ort:cuda", "ort:webgpu")
    ),
    "webgpu": Kind("gscheck.backends.webgpu.builtin_shader:start", options=_GPU_OPTIONS),
    "wgsl": Kind("gscheck.backends.webgpu.user_shader:start", "FILE", required=True, options=_GPU_OPTIONS),
    "torch": Kind("gscheck.backends.pytorch:start", "DEVICE", examples=("torch:cuda",)),
    "openvino": Kind("gscheck.backends.onnx_runtimes.openvino_cpu:start"),
    "onnx-reference": Kind("gscheck.backends.onnx_runtimes.onnx_reference:start"),
    "py": Kind("gscheck.backends.python_function:start", "FILE.py:FUNCTION", required=True),
    "exec": Kind("gscheck.backends.exec.program:start", "COMMAND", required=True, options="any"),
}


@cache
def all_kinds() -> dict[str, Kind]:
    """The built-in backends and the installed plugins. A plugin cannot take a built-in name."""
    from importlib.metadata import entry_points  # slow, and needed only for a name that is not built in

    plugins = {
        e.name: Kind(f"{e.module}:{e.attr}", "ARGUMENT", options="any") for e in entry_points(group=PLUGIN_GROUP)
    }
    return KINDS | {name: kind for name, kind in plugins.items() if name not in KINDS}


@dataclass(frozen=True)
class BackendSpec:
    label: str
    text: str
    options: Options = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.text.partition(":")[0]

    @property
    def argument(self) -> str:
        return self.text.partition(":")[2]

    @property
    def kind(self) -> Kind:
        if kind := KINDS.get(self.name) or all_kinds().get(self.name):
            return kind
        raise GscheckError(f'unknown backend "{self.name}"', suggest(self.name, all_kinds()))

    def takes(self, key: str) -> bool:
        options = () if self.text == DEFAULT_BACKEND else self.kind.options  # only a provider has options
        return key == "gpu" or options == "any" or key in options

    def start(self) -> Backend:
        """Start it in this process."""
        options = {key: value for key, value in self.options.items() if key != "gpu"}
        backend: Backend = pkgutil.resolve_name(self.kind.start)(self.argument, options)
        return backend

    def arguments(self) -> str:
        """The command-line words that select it again."""
        words = ["-b", self.text if self.label == self.text else f"{self.label}={self.text}"]
        for key, value in self.options.items():
            words += ["-O", f"{key}={value}"]
        return " ".join(map(shell_word, words))


def parse_backends(texts: Sequence[str], options: Sequence[str]) -> list[BackendSpec]:
    specs: dict[str, BackendSpec] = {}
    for text in texts or [DEFAULT_BACKEND]:
        spec = _parse_backend(text)
        if spec.label in specs:
            raise GscheckError(f'two backends have the label "{spec.label}"', "name one with -b LABEL=BACKEND")
        specs[spec.label] = spec
    for option in options:
        label = max((label for label in specs if option.startswith(f"{label}.")), key=len, default=None)
        key, equals, value = (option.removeprefix(f"{label}.") if label else option).partition("=")
        if not key or not equals:
            raise GscheckError(f'-O "{option}" is not an option', "write [LABEL.]KEY=VALUE")
        if key == "gpu" and (value := value.lower()) not in ("true", "false"):
            raise GscheckError(f'-O "{option}": gpu is true or false')
        takers = [spec for spec in specs.values() if label in (None, spec.label) and spec.takes(key)]
        if not takers:
            raise GscheckError(f'{label or "no backend in this run"} takes {"no" if label else "the"} option "{key}"')
        specs |= {spec.label: replace(spec, options={**spec.options, key: value}) for spec in takers}
    return list(specs.values())


def _parse_backend(typed: str) -> BackendSpec:
    labelled = re.fullmatch(r"([^=:]+)=(.*)", typed, re.DOTALL)
    spec = BackendSpec(labelled[1], labelled[2]) if labelled else BackendSpec(typed, typed)
    kind = spec.kind
    if spec.argument and not kind.argument:
        raise GscheckError(f'the backend "{spec.name}" takes nothing after a colon')
    given = spec.argument.rsplit(":", kind.argument.count(":"))
    if kind.required and (len(given) <= kind.argument.count(":") or not all(part.strip() for part in given)):
        raise GscheckError(f'the backend "{spec.name}" is incomplete', f"write {spec.name}:{kind.argument}")
    return spec
