"""Which backend the user asked for, and what that backend says about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Options = Mapping[str, str]


@dataclass(frozen=True)
class BackendId:
    """What a backend is, however it was typed: `ort`, `ort:` and `ort:cpu` all have the same id."""

    kind: str
    argument: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.argument}" if self.argument else self.kind


@dataclass(frozen=True)
class BackendSpec:
    """One `-b`, with the `-O` options that apply to it."""

    label: str  # Its name in reports and in the user's baselines.
    text: str  # As it was typed, without "LABEL=".
    id: BackendId
    options: Options = field(default_factory=dict)
    #: It is started to run a whole model, and not single cases.
    for_model: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Info:
    """What a backend says about itself. Ranges include both ends."""

    name: str
    version: str
    device: str = ""
    gpu: bool = False
    software: bool = False  # The GPU is emulated on the processor.
    features: frozenset[str] = frozenset()
    limits: Mapping[str, float] = field(default_factory=dict)
    opsets: tuple[int, int] | None = None
    ranks: tuple[int, int] | None = None  # The ranks that the first input may have.
    runs_graphs: bool = False  # It takes whole ONNX models.
    checks_inputs: bool = True  # It is expected to refuse invalid inputs.
    other_devices: tuple[str, ...] = ()  # Devices that an option could have chosen instead.
    webgpu: bool = False  # Its kernels are WGSL shaders, which may assume that no value is NaN or infinite.
    # The narrow types in which its kernels compute. They act as `--precision` and `--position-precision` do, and
    # those options override them.
    precision: str | None = None
    position_precision: str | None = None


class MissingKernel(NamedTuple):
    """The backend cannot run this operator on any input of this type."""

    op: str
    dtype: str


@dataclass(frozen=True)
class BackendRecord:
    """A backend that has started."""

    spec: BackendSpec
    info: Info
    missing_kernels: frozenset[MissingKernel] = frozenset()  # Those that it knows of without trying.
    variants: tuple[str, ...] = ()  # Only a kernel package has them.
    #: A built-in backend's hook, which runs in gscheck's own process before each call. See backends/protocol.py.
    calls_for: Callable[..., Any] | None = field(default=None, compare=False, repr=False)
    # A reproducer needs these two, and only the backend's own process knows them.
    interpreter: str = field(default="", compare=False)  # Such as "Python 3.12.1, NumPy 2.1.0".
    #: What a built-in backend found out as it started, such as how a function is called. Its template reads the keys.
    setup: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.spec.label
