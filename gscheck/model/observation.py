"""What happened when a backend was given a request. Nothing here says whether its answer is right."""

from dataclasses import dataclass

from gscheck.model.backend import BackendRecord
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Opset
from gscheck.model.request import NotRun

#: The runtimes that may give a second opinion on an outside oracle, in the order in which they are asked. Each key is
#: a backend's name, and its value is the Python package that holds the runtime.
RUNTIME_PACKAGES = {"ort": "onnxruntime", "openvino": "openvino"}


@dataclass(frozen=True)
class Returned:
    outputs: tuple[Array, ...]
    #: For a whole model on another device, the names of the nodes that the runtime ran on the CPU all the same.
    on_cpu: frozenset[str] = frozenset()


#: The one misbehaviour that lies wholly in the output's values, so that a fault can say which elements are left out.
UNWRITTEN = "elements never written"


@dataclass(frozen=True)
class Misbehaved:
    """The kernel ran, and did something wrong that its values need not show, such as writing past the end."""

    problem: str  # The misbehaviour, without the numbers that differ from case to case.
    message: str
    outputs: tuple[Array, ...] = ()


@dataclass(frozen=True)
class Declined:
    """The backend does not support the case, and said so."""

    message: str
    no_kernel: bool = False  # It has no kernel at this opset, and may have one at an older opset.
    is_too_slow: bool = False  # gscheck has declined in its place, since the case would take too long.


@dataclass(frozen=True)
class Raised:
    """The backend raised an exception, and can go on to the next case."""

    message: str
    details: tuple[str, ...] = ()
    #: If the user's own code raised it, its class and place, such as "KeyError at kernel.py:12".
    source: str | None = None


@dataclass(frozen=True)
class Crashed:
    """The backend died or broke its protocol, and is started again for the next case."""

    message: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class TimedOut:
    message: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutOfMemory:
    """gscheck itself had too little memory for the case."""

    message: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class GivenUp:
    """The call was not made, because the backend does nothing but crash or hang."""

    message: str
    details: tuple[str, ...] = ()


#: The outcomes that make a case an `error`.
Breakdown = Raised | Crashed | TimedOut | OutOfMemory | GivenUp
Outcome = Returned | Misbehaved | Declined | Breakdown


@dataclass(frozen=True)
class Observation:
    backend: BackendRecord
    outcome: Outcome | NotRun
    opset: Opset | None  # The opset at which the backend answered.
    seconds: float = 0.0
    call: Call | None = None  # The call that it answered, if gscheck made one.
    control: Outcome | None = None  # After a refusal of invalid inputs, its answer to the valid control case.
    loaded_runtimes: tuple[str, ...] = ()  # The keys of RUNTIME_PACKAGES whose package its worker had imported.

    @property
    def outputs(self) -> tuple[Array, ...] | None:
        """None if the kernel did not run to its end."""
        return self.outcome.outputs if isinstance(self.outcome, Returned | Misbehaved) else None
