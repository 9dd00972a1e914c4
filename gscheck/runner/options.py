"""The options of a run."""

import re
from dataclasses import dataclass

from gscheck.core.backend import BackendSpec
from gscheck.core.node import Opset
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.errors import GscheckError
from gscheck.runner.graph import Graph
from gscheck.workers.worker import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class RunOptions:
    """Each field holds the `gscheck run` option of the same name, unless a comment says otherwise."""

    policy: Policy = DEFAULT_POLICY  # --tolerance, --precision and --position-precision
    run_skipped: frozenset[str] = frozenset()  # In lower case.
    timeout: float = DEFAULT_TIMEOUT
    op: str | None = None
    opsets: tuple[Opset, ...] = ()
    dynamic_axes: bool = False
    graph: Graph | None = None  # --model
    shard: tuple[int, int] = (1, 1)
    lanes: int | None = None  # -j
    repeat: int = 1
    against: BackendSpec | None = None
    selection: tuple[str, ...] | None = None  # The paths, --suite, -k, --case and --only-failed, as typed.


DEFAULT_OPTIONS = RunOptions()


def parse_opsets(text: str | None) -> tuple[Opset, ...]:
    """Read a list such as "16,20,com.microsoft"."""
    if text is None:
        return ()
    opsets = []
    for word in map(str.strip, text.split(",")):
        if word == "com.microsoft":
            opsets.append(Opset(1, word))
        elif re.fullmatch(r"[1-9][0-9]{0,2}", word):
            opsets.append(Opset(int(word)))
        else:
            raise GscheckError(f'"{word}" is not an opset', "write numbers or com.microsoft, as in --opset 16,20,22")
    return tuple(dict.fromkeys(opsets))
