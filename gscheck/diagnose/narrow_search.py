"""Look for one precision that accepts all the new wrong values of a backend, and record it in the results.

A failure is named by its position among the run's results.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from gscheck.core.backend import BackendRecord
from gscheck.core.case import Case
from gscheck.core.policy import KernelPrecision, NarrowerFit, Policy, Thoroughness
from gscheck.core.result import FailureKind, Result
from gscheck.core.run import RunLog
from gscheck.diagnose.rejudging import Rejudged, Rejudgement
from gscheck.judge.outputs import TIGHT_TOLERANCE
from gscheck.ops import find_operator
from gscheck.ops.fault import Fault

_HALF_VALUES = KernelPrecision("float16")
#: The precisions that kernels have in practice. The one that allows the least comes first.
_CANDIDATES = (
    KernelPrecision(positions="float32"),
    KernelPrecision("float32"),
    _HALF_VALUES,
    KernelPrecision(positions="float16"),
    KernelPrecision("float16", "float16"),
    KernelPrecision("bfloat16"),
    KernelPrecision("bfloat16", "bfloat16"),
)
# This many failures are judged again for having a suspect or the largest errors, and this many others at random.
_LARGEST_COUNT = 400
_OTHERS_COUNT = 100
#: Each of them must build its inputs again, so that stops at this many elements in all.
_MAX_ELEMENTS = 30_000_000
#: A precision must explain this share of them. One that only leaves them open would hide a fault, and explain nothing.
_MIN_SHARE_EXPLAINED = 0.25
#: A fault that accounts for this share of the failures says more than the precision does, and keeps its name.
_MIN_SHARE_TO_KEEP_NAME = 0.8
#: A fault of narrow positions is withdrawn if narrow values explain this many of its largest failures.
_POSITION_CHECK_COUNT = 24


def with_narrower_fits(
    log: RunLog,
    diagnosed: Sequence[Result],
    case_of: Callable[[Result], Case],
    policy: Policy,
    is_known: Callable[[Result], bool],
) -> list[Result]:
    """`diagnosed` are the log's results with their suspects. Those of the log still have their samples."""
    results = list(diagnosed)
    for backend in log.backends:
        failures = [
            position
            for position, result in enumerate(log.results)
            if result.backend == backend.label and result.failure is FailureKind.WRONG_VALUES
        ]
        search = _Search(log, results, backend, case_of, policy)
        search.withdraw_narrow_positions(failures)
        search.record_fit([position for position in failures if not is_known(log.results[position])])
    return results


class _Search:
    """For one backend. It changes `results` in place."""

    def __init__(
        self,
        log: RunLog,
        results: list[Result],
        backend: BackendRecord,
        case_of: Callable[[Result], Case],
        policy: Policy,
    ) -> None:
        self._judged = log.results
        self._results = results
        self._case_of = case_of
        self._policy = policy
        self._info = backend.info
        self._precision = policy.precision_for(backend.info)
        self._rejudged = cache(self._rejudge)

    def _rejudge(self, position: int) -> Rejudged:
        result = self._judged[position]
        case = self._case_of(result)
        return Rejudged(case, result, self._policy.for_backend(self._info, case))

    def _suspected_faults(self, position: int, *, clearly: bool = False) -> list[Fault]:
        result = self._results[position]
        suspects = [each for each in result.suspects if not (clearly and (each.weak or each.vague))]
        return [_faults_by_name(result.op)[suspect.name] for suspect in suspects]

    def withdraw_narrow_positions(self, failures: Sequence[int]) -> None:
        """On a small image, float16 positions give errors like those of float16 values, and fit them by chance.

        So such a fault needs either a clear fit, or a failure that float16 values alone cannot explain.
        """
        suspected = {position: self._suspected_faults(position) for position in failures}
        for fault in {fault for faults in suspected.values() for fault in faults}:
            if fault.narrows_to is None or fault.is_allowed_at(_HALF_VALUES):
                continue
            fitted = [position for position, faults in suspected.items() if fault in faults]
            if any(fault in self._suspected_faults(position, clearly=True) for position in fitted):
                continue
            largest = self._by_error(fitted)[:_POSITION_CHECK_COUNT]
            if all(self._rejudged(position).at(_HALF_VALUES) is not Rejudgement.REJECTED for position in largest):
                for position in fitted:
                    result = self._results[position]
                    others = [each for each in result.suspects if each.name != fault.name and not each.together]
                    self._results[position] = result.changed(suspects=tuple(others))

    def record_fit(self, failures: Sequence[int]) -> None:
        # Any precision replaces a stated tolerance, so a failure that only the tolerance caused needs no second look.
        sampled = [position for position in failures if self._judged[position].cause != TIGHT_TOLERANCE]
        if not sampled or any(self._judged[position].sample is None for position in sampled):
            return
        chosen = self._choose(sampled)
        precision = self._first_that_fits(list(chosen))
        if precision is None:
            return
        cause = self._common_cause(sampled, precision)
        for position in failures:
            result = self._results[position]
            if result.cause == TIGHT_TOLERANCE:
                checked = Thoroughness.WHOLE
            else:
                checked = self._rejudged(position).checked if position in chosen else Thoroughness.PRESUMED
            result = result.changed(narrower=NarrowerFit(precision, checked))
            self._results[position] = result.changed(cause=cause, suspects=(), overlaps=()) if cause else result

    def _by_error(self, failures: Sequence[int]) -> list[int]:
        """The largest errors come first."""
        results = self._judged
        return sorted(failures, key=lambda position: -1 if results[position].nonfinite else -results[position].relative)

    def _choose(self, failures: Sequence[int]) -> list[int]:
        """The failures to judge again. The smallest come first, so that most precisions are ruled out cheaply."""
        by_error = self._by_error(failures)
        by_error.sort(key=lambda position: not self._has_real_fault(position, _CANDIDATES[-1]))
        others = np.random.default_rng(0).permutation(by_error[_LARGEST_COUNT:])[:_OTHERS_COUNT].tolist()
        chosen = sorted([*by_error[:_LARGEST_COUNT], *others], key=lambda position: self._judged[position].size)
        elements = np.cumsum([self._judged[position].size for position in chosen])
        return chosen[: max(int(np.count_nonzero(elements <= _MAX_ELEMENTS)), 1)]

    def _candidates(self) -> Iterator[KernelPrecision]:
        present = self._precision
        for candidate in _CANDIDATES:
            combined = KernelPrecision(candidate.values or present.values, candidate.positions or present.positions)
            if combined != present and combined.allows(present):
                yield combined

    def _first_that_fits(self, failures: list[int]) -> KernelPrecision | None:
        needed = _MIN_SHARE_EXPLAINED * len(failures)
        for precision in self._candidates():
            # A failure that a real fault reproduces does not speak for a precision, even if it lies inside the bound.
            witnesses = [position for position in failures if not self._has_real_fault(position, precision)]
            if len(witnesses) < needed:
                continue
            rejected = next(
                (each for each in failures if self._rejudged(each).at(precision) is Rejudgement.REJECTED), None
            )
            if rejected is not None:
                # It may well rule out the next precision too, so it is tried first.
                failures.remove(rejected)
                failures.insert(0, rejected)
            elif sum(self._rejudged(each).at(precision) is Rejudgement.EXPLAINED for each in witnesses) >= needed:
                return precision
        return None

    def _has_real_fault(self, position: int, precision: KernelPrecision) -> bool:
        faults = self._suspected_faults(position, clearly=True)
        return bool(faults) and not any(fault.is_allowed_at(precision) for fault in faults)

    def _common_cause(self, failures: Sequence[int], precision: KernelPrecision) -> str:
        """A kernel that rounds at every step fits one narrow fault here and another there, but it has only one cause.

        This is empty if one fault accounts for most of the failures. It is also empty if no narrow fault comes near
        any of them, since a slight error of any cause would lie inside the bound.
        """
        results = [self._results[position] for position in failures]
        fitted = Counter(fault for position in failures for fault in self._suspected_faults(position))
        overlapped = Counter(_faults_by_name(result.op)[name] for result in results for name in result.overlaps)
        if not any(fault.narrows_to for fault in fitted + overlapped):
            return ""
        if any(count + overlapped[fault] >= _MIN_SHARE_TO_KEEP_NAME * len(failures) for fault, count in fitted.items()):
            return ""
        return f"arithmetic with {precision}"


@cache
def _faults_by_name(op: str) -> dict[str, Fault]:
    catalogue = find_operator(op).catalogue
    return {fault.name: fault for fault in catalogue.faults} if catalogue else {}
