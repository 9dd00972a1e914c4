"""Explain a `--model` graph that is right at some input sizes and wrong at others, as a traced export often is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gscheck.model.result import Result, Status
from gscheck.ops.frozen_slices import FrozenEnd, frozen_ends
from gscheck.runner.graph import Graph

_MAX_SHAPES = 4
_MAX_NODES = 8


def explain_size_dependence(graph: Graph, results: Sequence[Result]) -> list[Result]:
    """Add to each failure the sizes at which the graph passes, and the nodes that are likely to blame."""
    if not any(result.broken for result in results):
        return list(results)
    passing_shapes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for result in results:
        if result.status is Status.PASS:
            passing_shapes[_peer_group(result)].append(result.shapes)
    ends = frozen_ends(graph.serialised)

    explained = []
    for result in results:
        if result.broken:
            clues = _clues(result, list(dict.fromkeys(passing_shapes[_peer_group(result)])), ends)
            result = replace(result, details=(*result.details, *clues))
        explained.append(result)
    return explained


def _peer_group(result: Result) -> tuple[str, ...]:
    """The size can be blamed only among cases that are alike in every other way."""
    return result.backend, *result.traits.values()


def _clues(failure: Result, passing_shapes: Sequence[str], ends: Sequence[FrozenEnd]) -> list[str]:
    if failure.shapes in passing_shapes:
        return []
    if not passing_shapes:
        # With no passing size to compare, name only the nodes that look wrong in themselves.
        return [end.description for end in ends if end.starts_from_the_back]
    shown = "; ".join(passing_shapes[:_MAX_SHAPES])
    if len(passing_shapes) > _MAX_SHAPES:
        shown += "; ..."
    contrast = f"the graph depends on the size: it fails at {failure.shapes} and passes at {shown}"
    return [contrast, *(end.description for end in ends[:_MAX_NODES])]
