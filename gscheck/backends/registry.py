"""The table of backends, and how `-b` and `-O` select from it. Nothing here imports a runtime or NumPy."""

import os.path
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gscheck.core.backend import BackendId, BackendSpec
from gscheck.errors import GscheckError
from gscheck.text import closest, suggest

if TYPE_CHECKING:
    from gscheck.backends.protocol import Backend

DEFAULT_BACKEND = "ort"
PLUGIN_GROUP = "gscheck.backends"
#: Every backend takes this option. It overrides `Info.gpu`, and is not passed on to the backend.
GPU_OPTION = "gpu"
#: It names the interpreter of a built-in backend's worker. To `exec` and to plugins it is an option like any other.
PYTHON_OPTION = "python"
#: It names the one variant of a kernel package that is to run.
VARIANT_OPTION = "variant"
#: Any other option of a kernel package sets one of its tunables.
PACKAGE_OPTIONS = ("adapter", VARIANT_OPTION)
_WEBGPU_OPTIONS = ("adapter", "max_binding")


@dataclass(frozen=True)
class BackendKind:
    """A family of backends: the word before the colon in `-b KIND:ARGUMENT`."""

    start: str  # The function that starts it, as MODULE:FUNCTION.
    start_for_model: str = field(default="", kw_only=True)  # The one for a whole model, if that is another.
    argument: str = ""  # What may follow the colon, as help texts show it. Empty if nothing may.
    argument_required: bool = False
    argument_parts: int = 1  # The number of parts, separated by colons, that a required argument has.
    options: tuple[str, ...] | Literal["any"] = ()
    options_need_argument: bool = False
    takes_tunables: bool = False  # Besides `options`, it takes any name that no built-in backend has as an option.
    chooses_python: bool = True  # `-O python=` names its worker's interpreter, and is not passed on to it.
    runs_models: bool = False  # It runs each call as an ONNX model.
    replays: bool = False  # It runs nothing, and gives the outputs that a device made earlier from an export.
    examples: tuple[str, ...] = ()  # Forms with an argument that `gscheck backends` tries.
    #: Gives equivalent arguments one spelling. The default argument's spelling is "".
    normalise: Callable[[str], str] = str
    #: The options that make it another backend to a baseline, each with the value that does not.
    plain_options: Mapping[str, str] = field(default_factory=dict)


def short_provider_name(provider: str) -> str:
    """ONNX Runtime's "CUDAExecutionProvider" is "cuda"."""
    return provider.lower().removesuffix("executionprovider")


def _normalise_provider(provider: str) -> str:
    name = short_provider_name(provider)
    return "" if name == "cpu" else name


def _normalise_torch_device(device: str) -> str:
    return "" if device in ("cpu", "cpu:0") else device


def _normalise_openvino_device(device: str) -> str:
    return "" if device.upper() == "CPU" else device.upper()


#: List a new backend here.
BUILT_IN_KINDS = {
    "numpy": BackendKind("gscheck.backends.numpy_reference:start"),
    "ort": BackendKind(
        "gscheck.backends.onnx_runtimes.ort:start",
        "PROVIDER",
        start_for_model="gscheck.backends.onnx_runtimes.ort:start_for_model",
        options="any",
        options_need_argument=True,
        runs_models=True,
        examples=("ort:cuda", "ort:webgpu"),
        normalise=_normalise_provider,
    ),
    "webgpu": BackendKind("gscheck.backends.per_operator.wgsl_backend:start_built_in", options=_WEBGPU_OPTIONS),
    "wgsl": BackendKind(
        "gscheck.backends.per_operator.wgsl_backend:start_for_file",
        "FILE",
        argument_required=True,
        options=_WEBGPU_OPTIONS,
    ),
    "pkg": BackendKind(
        "gscheck.backends.package.backend:start",
        "FOLDER",
        argument_required=True,
        options=PACKAGE_OPTIONS,
        takes_tunables=True,
        plain_options={VARIANT_OPTION: ""},
    ),
    "torch": BackendKind(
        "gscheck.backends.pytorch.backend:start",
        "DEVICE",
        start_for_model="gscheck.backends.pytorch.backend:start_for_model",
        options=("function", "op", "layout"),
        examples=("torch:cuda",),
        normalise=_normalise_torch_device,
        plain_options={"function": "", "layout": "contiguous"},
    ),
    "openvino": BackendKind(
        "gscheck.backends.onnx_runtimes.openvino_runtime:start",
        "DEVICE",
        start_for_model="gscheck.backends.onnx_runtimes.openvino_runtime:start_for_model",
        options=("precision",),
        runs_models=True,
        normalise=_normalise_openvino_device,
    ),
    "onnx-reference": BackendKind("gscheck.backends.onnx_runtimes.onnx_reference:start", runs_models=True),
    "py": BackendKind(
        "gscheck.backends.python_function:start", "FILE.py:FUNCTION", argument_required=True, argument_parts=2
    ),
    "onnx": BackendKind(
        "gscheck.backends.onnx_runtimes.adapter:start", "FILE.py:NAME", argument_required=True, runs_models=True
    ),
    "exec": BackendKind(
        "gscheck.backends.exec:start", "COMMAND", argument_required=True, options="any", chooses_python=False
    ),
    "files": BackendKind("gscheck.backends.files:start", "FOLDER", argument_required=True, replays=True),
}


@cache
def all_kinds() -> dict[str, BackendKind]:
    """The built-in backends and the installed plugins. A plugin cannot take a built-in name."""
    from importlib.metadata import entry_points  # This import is slow, and most runs use no plugin.

    kinds = dict(BUILT_IN_KINDS)
    for entry in entry_points(group=PLUGIN_GROUP):
        plugin = BackendKind(f"{entry.module}:{entry.attr}", "ARGUMENT", options="any", chooses_python=False)
        kinds.setdefault(entry.name, plugin)
    return kinds


def _find_kind(name: str) -> BackendKind:
    kind = BUILT_IN_KINDS.get(name) or all_kinds().get(name)
    if kind is None:
        is_folder = Path(name).is_dir() and not closest(name, all_kinds())
        hint = f"for a kernel package, write pkg:{name}" if is_folder else suggest(name, all_kinds())
        raise GscheckError(f'unknown backend "{name}"', hint)
    return kind


def identify(text: str) -> BackendId:
    """The id of a backend that is written as for `-b`, without a label. The backend need not be installed."""
    name, _, argument = text.partition(":")
    if name in BUILT_IN_KINDS:
        argument = BUILT_IN_KINDS[name].normalise(argument)
    return BackendId(name, argument)


def identifying_options(spec: BackendSpec) -> list[str]:
    """The options, as KEY=VALUE, that make this another backend than the one that `-b` alone selects."""
    kind = BUILT_IN_KINDS.get(spec.id.kind)
    plain = kind.plain_options if kind else {}
    return [f"{key}={spec.options[key]}" for key, value in plain.items() if spec.options.get(key, value) != value]


def _typed_argument(spec: BackendSpec) -> str:
    return spec.text.partition(":")[2]


def interpreter_of(spec: BackendSpec) -> str | None:
    """The interpreter that the user chose for the backend's worker. None stands for gscheck's own."""
    if PYTHON_OPTION not in spec.options or not _find_kind(spec.id.kind).chooses_python:
        return None
    return os.path.expanduser(spec.options[PYTHON_OPTION])  # noqa: PTH111 - A Path would drop the "./" of "./python".


def needs_built_models(spec: BackendSpec) -> bool:
    """Whether gscheck must build each model itself, because the worker's interpreter may lack the onnx package."""
    return interpreter_of(spec) is not None and _find_kind(spec.id.kind).runs_models


def can_stand_for_a_graph(spec: BackendSpec) -> bool:
    """Whether it is the user's own kernel, which may do in one step what a whole graph does."""
    return spec.id.kind in ("py", "exec") or (spec.id.kind == "torch" and "function" in spec.options)


def at_full_precision(spec: BackendSpec) -> BackendSpec:
    """For the backend of `--against`. What it gives for a model is expected of others, so it must not narrow that."""
    options = {"openvino": {"precision": "f32"}, "ort:cuda": {"use_tf32": "0"}}
    return replace(spec, for_model=True, options=options.get(str(spec.id)) or options.get(spec.id.kind, {}))


def start_backend(spec: BackendSpec) -> "Backend":
    """Start a backend in this process."""
    kind = _find_kind(spec.id.kind)
    start = pkgutil.resolve_name((spec.for_model and kind.start_for_model) or kind.start)
    options = {key: value for key, value in spec.options.items() if key != GPU_OPTION}
    if kind.chooses_python:
        options.pop(PYTHON_OPTION, None)
    backend: Backend = start(_typed_argument(spec), options)
    return backend


def parse_backend(typed: str) -> BackendSpec:
    """Read one `-b [LABEL=]BACKEND`."""
    label = text = typed
    if labelled := re.fullmatch(r"([^=:]+)=(.*)", typed, re.DOTALL):
        label, text = labelled.groups()
    spec = BackendSpec(label, text, identify(text))

    name, argument = spec.id.kind, _typed_argument(spec)
    kind = _find_kind(name)
    if argument and not kind.argument:
        raise GscheckError(f'the backend "{name}" takes nothing after a colon')
    if kind.argument_required:
        parts = argument.rsplit(":", kind.argument_parts - 1)
        if len(parts) < kind.argument_parts or not all(part.strip() for part in parts):
            raise GscheckError(f'the backend "{name}" is incomplete', f"write {name}:{kind.argument}")
    return spec


def parse_backends(backends: Sequence[str], options: Sequence[str] = ()) -> list[BackendSpec]:
    """Read every `-b`, and give each `-O` to the backends that it is for."""
    specs: dict[str, BackendSpec] = {}
    for typed in backends or [DEFAULT_BACKEND]:
        spec = parse_backend(typed)
        if spec.label in specs:
            raise GscheckError(f'two backends have the label "{spec.label}"', "name one with -b LABEL=BACKEND")
        specs[spec.label] = spec
    for option in options:
        _apply_option(option, specs)
    return list(specs.values())


def _apply_option(option: str, specs: dict[str, BackendSpec]) -> None:
    # A label may itself contain dots, so the longest one that fits is meant.
    label = max((label for label in specs if option.startswith(f"{label}.")), key=len, default=None)
    assignment = option.removeprefix(f"{label}.") if label else option
    key, equals, value = assignment.partition("=")
    if not key or not equals:
        raise GscheckError(f'-O "{option}" is not an option', "write [LABEL.]KEY=VALUE")
    if key == GPU_OPTION:
        value = value.lower()
        if value not in ("true", "false"):
            raise GscheckError(f'-O "{option}": gpu is true or false')

    candidates = [specs[label]] if label else list(specs.values())
    receivers = [spec for spec in candidates if _takes_option(spec, key)]
    if not receivers and label:
        raise GscheckError(f'{label} takes no option "{key}"')
    if not receivers:
        raise GscheckError(f'no backend in this run takes the option "{key}"')
    for spec in receivers:
        specs[spec.label] = replace(spec, options={**spec.options, key: value})


def _takes_option(spec: BackendSpec, key: str) -> bool:
    if key in (GPU_OPTION, PYTHON_OPTION):
        return True
    kind = _find_kind(spec.id.kind)
    if kind.options_need_argument and not _typed_argument(spec):
        return False
    if kind.options == "any" or key in kind.options:
        return True
    listed_options = (other.options for other in BUILT_IN_KINDS.values() if other.options != "any")
    return kind.takes_tunables and not any(key in options for options in listed_options)


def replays(spec: BackendSpec) -> bool:
    """Whether the backend can answer only the cases that were exported, and no new ones."""
    return spec.id.kind in BUILT_IN_KINDS and BUILT_IN_KINDS[spec.id.kind].replays
