"""Say where the errors of a failed output lie, if that is more than chance."""

from dataclasses import dataclass

from gscheck.judge.compare import Comparison, Criterion
from gscheck.model.node import Call
from gscheck.ops.optional_parts import Explainer, Region

#: A region is named only if errors placed at random would all fall in it less often than this.
_MAX_CHANCE = 0.05
#: A region that covers this much of the output says nothing.
_MAX_SHARE = 0.99
#: "From a flat index on" says less than a region with a name, so it wins only if it is smaller by this factor.
_TAIL_PENALTY = 1.1


@dataclass(frozen=True)
class ErrorPattern:
    description: str
    region: str  # The description without a flat index, which differs from case to case.


def find_error_pattern(
    call: Call, criterion: Criterion, comparison: Comparison, explainer: Explainer | None
) -> ErrorPattern | None:
    """The smallest region of the output that holds every error."""
    regions = explainer.regions(call, comparison.wrong.reshape(criterion.output.shape)) if explainer else ()
    best = min(filter(_is_significant, regions), key=lambda region: region.share, default=None)

    tail = _tail(comparison)
    if tail and _is_significant(tail) and (best is None or tail.share * _TAIL_PENALTY < best.share):
        return ErrorPattern(tail.description, "only from some flat index on")
    return ErrorPattern(best.description, best.description) if best else None


def _tail(comparison: Comparison) -> Region | None:
    """The output from its first error on. Any errors have a first one, so this counts only if half of it is wrong."""
    size = comparison.wrong.size
    start = int(comparison.wrong.argmax())
    if 2 * comparison.wrong_count < size - start:
        return None
    return Region(f"only from flat index {start:,} on", 1 - start / size, comparison.wrong_count - 1)


def _is_significant(region: Region) -> bool:
    return region.share**region.independent_errors < _MAX_CHANCE and region.share < _MAX_SHARE
