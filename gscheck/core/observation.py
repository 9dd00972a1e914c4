"""What a backend is asked about one case, and what it then did. Nothing here says whether its answer is right."""

from dataclasses import dataclass

from gscheck.core.backend import BackendRecord
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Opset
from gscheck.core.result import Status

#: The runtimes that may give a second opinion on an outside oracle, in the order in which they are asked. Each key is
#: a backend's name, and its value is the Python package that holds the runtime.
RUNTIME_PACKAGES = {"ort": "onnxruntime", "openvino": "openvino"}
#: The one misbehaviour that lies wholly in the output's values, so that a fault can say which elements are left out.
UNWRITTEN = "elements never written"


@dataclass(frozen=True)
class NotRun:
    """The case is not sent to the backend, and gets this status."""

    status: Status
    reason: str
    opset: Opset | None
    category: str = ""  # Only a skip has one.
    oracle: str = ""  # Set if the case is not run because the backend is its oracle.


@dataclass(frozen=True)
class NodeRequest:
    """Run the case's operator by itself."""

    call: Call
    #: The same case at older opsets. They are tried in order if the backend has no kernel at the opset of `call`.
    older_calls: tuple[Call, ...] = ()

    @property
    def opset(self) -> Opset:
        return self.call.opset


@dataclass(frozen=True)
class GraphRequest:
    """Run the user's graph, from `--model`, on the case's inputs."""

    call: Call
    opset: Opset  # The graph's own.


@dataclass(frozen=True)
class RefusalRequest:
    """Send inputs that are invalid on purpose, to see whether the backend refuses them."""

    #: The invalid case at each opset that the backend may take, the preferred one first.
    attempts: tuple[NodeRequest | GraphRequest, ...]
    #: A valid case of the same kind. A refusal proves nothing unless the backend runs this.
    control: NodeRequest | None

    @property
    def call(self) -> Call:
        """The call that is made first."""
        return self.attempts[0].call


Request = NodeRequest | GraphRequest | RefusalRequest


@dataclass(frozen=True)
class Returned:
    outputs: tuple[Array, ...]
    #: For a whole model on another device, the names of the nodes that the runtime ran on the CPU all the same.
    on_cpu: frozenset[str] = frozenset()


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
