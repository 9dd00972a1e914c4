"""How a run is to go."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gscheck.errors import GscheckError
from gscheck.model.node import Opset

if TYPE_CHECKING:
    from gscheck.runner.graph import Graph


def parse_opsets(text: str | None) -> tuple[Opset, ...]:
    """As in "16,20,com.microsoft"."""
    opsets = []
    for word in [word.strip() for word in text.split(",")] if text is not None else []:
        if not re.fullmatch(r"[1-9][0-9]{0,2}|com\.microsoft", word):
            raise GscheckError(f'"{word}" is not an opset', "write numbers or com.microsoft, as in --opset 16,20,22")
        opsets.append(Opset(int(word)) if word.isdigit() else Opset(1, word))
    return tuple(dict.fromkeys(opsets))


@dataclass(frozen=True)
class RunOptions:
    auto_tolerance: bool = False
    run_skipped: frozenset[str] = frozenset()
    timeout: float = 60.0
    strict: bool = False
    op: str | None = None
    opsets: tuple[Opset, ...] = ()
    dynamic_axes: bool = False
    graph: "Graph | None" = None
    shard: tuple[int, int] = (1, 1)
    jobs: int | None = None
