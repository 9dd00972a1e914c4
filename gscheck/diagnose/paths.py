"""Say on which paths a bug lies, and test that by moving some of its failures to other paths.

A few failures share most of their path by chance. A failure that is moved keeps its values and its shapes, and so keeps
whatever rare thing it takes to show the bug.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gscheck.core.dtypes import numpy_dtype, round_to
from gscheck.core.node import Node
from gscheck.core.result import Result
from gscheck.core.tensor import Tensor
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import MAX_ALTERNATIVES, SMALL_SIZE, Cases, Check, passes_beside, path_of
from gscheck.diagnose.replay import MOST, Replay
from gscheck.ops.operator import BuiltInOperator, Operator

#: So many failures are moved to each other value of a trait.
_MOVED = 4


def shared_traits(results: Sequence[Result], places: Sequence[int], failing: Collection[int]) -> dict[str, set[str]]:
    """The traits in which the failures differ from many passes, each with the values on which the bug has shown."""
    failures = [results[place] for place in failing]
    judged = [*failures, *(results[place] for place in passes_beside(results, places, failing))]
    moved = {pair for failure in failures for pair in failure.evidence.elsewhere}
    shared = {}
    for name in failures[0].facts.traits:
        seen = {failure.facts.traits.get(name, "") for failure in failures}
        values = seen | {value for trait, value in moved if trait == name}
        having = [result for result in judged if result.facts.traits.get(name) in values]
        is_telling = len(failures) > len(seen) and len(values) <= MAX_ALTERNATIVES and "" not in values
        if is_telling and len(having) <= MOST * len(judged):
            shared[name], judged = values, having
    return shared


def also_failing(cases: Cases, failing: Sequence[int], check: Check) -> Iterator[tuple[str, str]]:
    """Each trait and value that no failure has, but with which one of them still fails in the same way."""
    results = cases.results
    small = [place for place in failing if results[place].facts.size <= SMALL_SIZE]
    seeds = sorted(small, key=lambda place: -results[place].counts.wrong / max(results[place].counts.elements, 1))
    one_of_each_path = {path_of(results[place]): place for place in cases.places}.values()

    def still_fails(place: int, others: Sequence[int]) -> bool:
        """It is moved to the most similar of the paths of `others`."""
        own = results[place].facts.traits
        nearest = min(others, key=lambda other: len(results[other].facts.traits.items() ^ own.items()))
        seed = cases.replay(place)
        node = _moved(seed, cases.replay(nearest).path)
        case = node and seed.operator.in_place_of(seed.case, node)
        result = case and check(case)
        return bool(result and result.broken and result.cause == results[place].cause)

    seen = {pair for place in failing for pair in results[place].facts.traits.items()}
    for pair in sorted({pair for place in one_of_each_path for pair in results[place].facts.traits.items()} - seen):
        others = [place for place in one_of_each_path if pair in results[place].facts.traits.items()]
        if any(still_fails(place, others) for place in seeds[:_MOVED]):
            yield pair


def _moved(seed: Replay, path: Traits) -> Node | None:
    """The same values with the types and attributes of another path, if that is a valid case."""
    node, operator = seed.node, seed.operator
    if not isinstance(operator, BuiltInOperator):
        return None  # Only a reference can judge a new case here.
    attrs = {name: value for name, value in node.attrs.items() if name not in seed.path.attributes()}
    inputs = [each and _cast(each, position, seed.path, path, operator) for position, each in enumerate(node.inputs)]
    outputs = [replace(each.without_pin(), dtype=path.dtype, tolerance=None) for each in node.outputs]
    moved = replace(node, attrs=attrs | path.attributes(), inputs=tuple(inputs), outputs=tuple(outputs))
    return moved if not operator.violations(moved) and operator.traits(moved) == path else None


def _cast(tensor: Tensor, position: int, old: Traits, new: Traits, operator: Operator) -> Tensor:
    """An input takes its type from the path, unless it cannot have that type, as a list of sizes cannot."""
    signature = operator.versions.newest
    dtype = dict(new.other_dtypes).get(tensor.name, new.dtype)
    if tensor.dtype not in old.dtypes or dtype not in signature.types[signature.input_at(position).type_variable]:
        return tensor
    return replace(tensor, dtype=dtype, build=lambda: round_to(tensor.array().astype("float64"), numpy_dtype(dtype)))
