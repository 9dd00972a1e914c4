"""Put a comparison into words."""

import numpy as np

from gscheck.judge.compare import Comparison, Criterion
from gscheck.model.dtypes import Array
from gscheck.model.json_values import show
from gscheck.model.tensor import Tensor
from gscheck.text import either, plural, two_digits


def element_name(tensor: Tensor, element: int) -> str:
    """Such as "y[0,0,1,2]"."""
    index = np.unravel_index(element, tensor.shape) if tensor.rank else ()
    return f"{tensor.name}[{','.join(map(str, index))}]"


def describe_right_answers(criterion: Criterion, element: int) -> str:
    """What a correct kernel may give for one element, such as "5 to 6 or NaN"."""
    accepted = criterion.accepted_range(np.array([element]), open_answers=not criterion.pinned)
    intervals = list(zip(accepted.low[:, 0], accepted.high[:, 0], strict=True))
    phrases = []
    for low, high in intervals:
        inside_another = any(a <= low and high <= b and (a, b) != (low, high) for a, b in intervals)
        if not inside_another:
            phrases.append(show(low) if show(low) == show(high) else f"{show(low)} to {show(high)}")
    return either(dict.fromkeys(phrases))


def describe_difference(
    actual: Array, criterion: Criterion, comparison: Comparison, *, got: str = "got", expected: str = "expected"
) -> str:
    """Count the wrong elements and quote the worst. `got` and `expected` are the words before its two values."""
    worst = comparison.worst
    verb = "differs" if comparison.wrong_count == 1 else "differ"
    return (
        f"{comparison.wrong_count:,} of {plural(actual.size, 'element')} {verb}; "
        f"worst {element_name(criterion.output, worst)}: "
        f"{got} {show(actual.flat[worst])}, {expected} {show(criterion.expected[worst])} "
        f"({_describe_allowed(criterion, worst)})"
    )


def _describe_allowed(criterion: Criterion, element: int) -> str:
    if np.isnan(criterion.expected[element]) and not criterion.output.allow_nan:
        return "allowNaN is false"
    if criterion.open_mask().flat[element]:
        answers = describe_right_answers(criterion, element)
        return "must be exact" if answers == show(criterion.expected[element]) else f"allowed {answers}"
    limit = criterion.allowed_error(element)
    if not limit and criterion.expectation.narrow_precision:  # A copy may have been narrowed, so it need not be exact.
        answers = describe_right_answers(criterion, element)
        if answers != show(criterion.expected[element]):
            return f"allowed {answers}"
    return f"allowed ±{two_digits(limit)}" if limit else "must be exact"
