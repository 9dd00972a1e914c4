"""A kernel package runs a case once on each eligible variant. This joins their verdicts."""

from collections.abc import Mapping
from dataclasses import replace

from gscheck.backends.registry import VARIANT_OPTION
from gscheck.core.backend import BackendSpec
from gscheck.core.node import Call, VariantCall
from gscheck.core.observation import NotRun, Request
from gscheck.core.result import Result, Status

#: What one backend is asked about one case, by variant. A backend that has no variants gets one request, under "".
RequestsByVariant = Mapping[str, Request | NotRun]

#: A case has the first of these that any of its variants has. A variant that was declined has not been checked, so
#: the case cannot be said to pass.
_STATUS_ORDER = (Status.FAIL, Status.ERROR, Status.UNSUPPORTED, Status.UNVERIFIED, Status.SKIP, Status.PASS)


def with_variant_of(call: Call | None, spec: BackendSpec) -> BackendSpec:
    """The backend, with the option that makes it run only this call's variant."""
    if isinstance(call, VariantCall) and call.variant:
        return replace(spec, options={**spec.options, VARIANT_OPTION: call.variant})
    return spec


def deciding_variant(results: Mapping[str, Result]) -> str:
    """The variant whose status the case takes. Of several, it is the one that the package prefers."""
    return min(results, key=lambda variant: _STATUS_ORDER.index(results[variant].status))


def join_variants(results: Mapping[str, Result]) -> Result:
    """One result for the case, which names the variants that ran it and those that failed."""
    deciding = deciding_variant(results)
    result = results[deciding]
    also_failed = [variant for variant, other in results.items() if other.broken and variant != deciding]
    other_failures = [f"variant {variant} fails too: {results[variant].message}" for variant in also_failed]
    message = f"variant {deciding}: {result.message}" if result.status is Status.UNSUPPORTED else result.message
    return result.changed(
        message=message,
        details=(*result.details, *other_failures),
        seconds=sum(each.seconds for each in results.values()),
        timings=tuple(timing for each in results.values() for timing in each.timings),
        variants=tuple(variant for variant, each in results.items() if each.status is not Status.UNSUPPORTED),
        failed_variants=(deciding, *also_failed) if result.broken else (),
    )
