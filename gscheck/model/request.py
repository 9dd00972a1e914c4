"""What planning decides: what to ask of one backend for one case, or why not to ask at all."""

from dataclasses import dataclass

from gscheck.model.node import Call, Opset
from gscheck.model.result import Status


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
