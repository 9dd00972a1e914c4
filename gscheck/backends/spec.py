"""What `-b` and `-O` say, and the table of backends. Nothing here imports a runtime."""

import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gscheck.backends.protocol import Backend, Options
from gscheck.errors import GscheckError
from gscheck.text import shell_word, suggest

DEFAULT_BACKEND = "ort"


@dataclass(frozen=True)
class Kind:
    """A family of backends. `argument` is the word for what may follow the colon."""

    module: str
    argument: str = ""
    required: bool = False
    options: tuple[str, ...] | Literal["any"] = ()


KINDS = {
    "numpy": Kind("numpy_reference"),
    "ort": Kind("ort"),
}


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

    def takes(self, key: str) -> bool:
        options = KINDS[self.name].options
        return key == "gpu" or options == "any" or key in options

    def start(self) -> Backend:
        """Start it in this process."""
        options = {key: value for key, value in self.options.items() if key != "gpu"}
        module = importlib.import_module(f"gscheck.backends.{KINDS[self.name].module}")
        backend: Backend = module.start(self.argument, options)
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
    kind = KINDS.get(spec.name)
    if kind is None:
        raise GscheckError(f'unknown backend "{spec.name}"', suggest(spec.name, KINDS))
    if spec.argument and not kind.argument:
        raise GscheckError(f'the backend "{spec.name}" takes nothing after a colon')
    if kind.required and not spec.argument.strip():
        raise GscheckError(f'the backend "{spec.name}" is incomplete', f"write {spec.name}:{kind.argument}")
    return spec
