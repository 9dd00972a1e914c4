"""Decide which of a package's variants run a call, and plan one of them.

A planner is a plain value that knows the device only by its description. The worker sends it to gscheck's own process,
which asks for each variant in a call of its own, so that even a crash is put down to the right variant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gscheck.backends.package.arguments import Arguments, match_arguments
from gscheck.backends.package.budget import LimitError
from gscheck.backends.package.expressions import Expression, PackageError
from gscheck.backends.package.manifest import Manifest, StorageBinding, TensorSpec, Variant, passes_in
from gscheck.backends.package.program import Program, evaluate_shape, plan_program, with_derived
from gscheck.backends.package.sandbox import Names, Scope
from gscheck.backends.webgpu.limits import granted_limits
from gscheck.backends.webgpu.subgroups import SUBGROUP_ID, SUBGROUPS
from gscheck.core.case import Case, Requirements
from gscheck.core.node import Call, VariantCall
from gscheck.core.tensor import Tensor
from gscheck.text import all_of, plural

#: The value of `-O variant=` that runs only the variant that the package itself would choose.
AUTO = "auto"
_MAX_REASONS = 4
_MAX_RANK = 64  # NumPy's limit.


@dataclass(frozen=True)
class DeviceDescription:
    features: frozenset[str]
    limits: Mapping[str, int]  # The best that the adapter has, under the WebGPU standard's names.
    adapter_info: Mapping[str, Any]


@dataclass(frozen=True)
class Planner:
    manifest: Manifest
    device: DeviceDescription
    asked_variant: str | None = None  # An id, or AUTO. None asks for every eligible variant.
    asked_tunables: Mapping[str, Any] = field(default_factory=dict)  # They override a case's.

    @property
    def variant_ids(self) -> tuple[str, ...]:
        """Those that this run may reach."""
        return tuple(variant.id for variant in self._candidates())

    def calls_for(self, call: Call, case: Case, export_names: object) -> dict[str, Call]:
        """One call for each variant that is to run."""
        if case.expect_error:
            return {"": call}
        call = VariantCall(**vars(call), tunables=case.tunables, limits=case.requires.limits)
        return {variant: replace(call, variant=variant) for variant in self.choose_variants(call) or [""]}

    def choose_variants(self, call: Call) -> list[str]:
        """The ids of the variants to run, the package's favourite first. If there are none, `plan` says why."""
        try:
            _, scopes = self._match(call)
            ids = [variant.id for variant in self._eligible(scopes)]
        except (NotImplementedError, PackageError, LimitError):
            return []
        return ids[:1] if self.asked_variant == AUTO else ids

    def plan(self, call: Call) -> Program:
        """Plan the call's variant, or else the favourite. Raises GscheckError, or NotImplementedError to decline."""
        arguments, scopes = self._match(call)
        variant_id = call.variant if isinstance(call, VariantCall) else ""
        variant = next((each for each in self._eligible(scopes) if variant_id in ("", each.id)), None)
        if variant is None:
            raise NotImplementedError(self._why_not_eligible(variant_id, scopes))
        _require_understood(variant.unknown)
        self._check_outputs(arguments, scopes[variant.id])
        return plan_program(variant, arguments, scopes[variant.id])

    def _candidates(self) -> list[Variant]:
        return [variant for variant in self.manifest.variants if self.asked_variant in (None, AUTO, variant.id)]

    def _match(self, call: Call) -> tuple[Arguments, Mapping[str, Scope]]:
        """The scopes are by variant. One that requires higher limits sees a device that has them."""
        manifest = self.manifest
        _require_understood(manifest.unknown)
        arguments = match_arguments(manifest, call)
        scope = self._scope(call, arguments, manifest.requires)
        self._check_inputs(arguments, scope)
        if need := self._unmet_requirement(manifest.requires) or _unmet_condition(manifest.when, scope):
            raise NotImplementedError(f"needs {need}")
        return arguments, {
            each.id: self._scope(call, arguments, manifest.requires, each.requires) if each.requires.limits else scope
            for each in self._candidates()
        }

    def _scope(self, call: Call, arguments: Arguments, *requirements: Requirements) -> Scope:
        manifest, device = self.manifest, self.device
        tunables_of_case, limits_of_case = (call.tunables, call.limits) if isinstance(call, VariantCall) else ({}, {})
        limits = granted_limits(device.limits, limits_of_case, *(each.limits for each in requirements))
        scope = {
            **arguments.scope,
            "tunables": {**manifest.tunables, **tunables_of_case, **self.asked_tunables},
            "device": {
                "features": Names(device.features),
                "wgslLanguageFeatures": Names(frozenset({SUBGROUP_ID} if SUBGROUPS in device.features else ())),
                "limits": limits,
                "adapterInfo": dict(device.adapter_info),
            },
            "DISPATCH_FOLD_WIDTH": limits["maxComputeWorkgroupsPerDimension"],
        }
        return with_derived(scope, manifest.derive)

    def _eligible(self, scopes: Mapping[str, Scope]) -> list[Variant]:
        """In the package's own order: by priority, with the demoted ones and then the superseded ones last."""
        eligible = [variant for variant in self._candidates() if not self._unmet_need(variant, scopes[variant.id])]
        demoted = {each.id for each in eligible if any(_holds(when, scopes[each.id]) for when in each.demote_when)}
        preferred = {variant.id for variant in eligible} - demoted

        def rank(variant: Variant) -> tuple[bool, bool, float]:
            return not preferred.isdisjoint(variant.superseded_by), variant.id in demoted, -variant.priority

        return sorted(eligible, key=rank)

    def _unmet_need(self, variant: Variant, scope: Scope) -> str:
        """The first thing that makes a variant ineligible, or "" if nothing that gscheck understands does."""
        counts = [sum(isinstance(each, StorageBinding) for each in step.bindings) for step in passes_in(variant.steps)]
        if max(counts, default=0) > scope["device"]["limits"]["maxStorageBuffersPerShaderStage"]:
            return plural(max(counts), "storage buffer")
        return self._unmet_requirement(variant.requires) or _unmet_condition(variant.when, scope)

    def _unmet_requirement(self, requires: Requirements) -> str:
        for feature in requires.features:
            if feature not in self.device.features:
                return f"the feature {feature}"
        for name, minimum in requires.limits.items():
            if self.device.limits.get(name, 0) < minimum:
                return f"{name} of {minimum:.0f}"
        return ""

    def _why_not_eligible(self, variant_id: str, scopes: Mapping[str, Scope]) -> str:
        variants = [variant for variant in self._candidates() if variant_id in ("", variant.id)]
        reasons = [f"{variant.id} needs {self._unmet_need(variant, scopes[variant.id])}" for variant in variants]
        if variant_id and reasons:
            return reasons[0]
        if len(reasons) > _MAX_REASONS:
            reasons[_MAX_REASONS - 1 :] = ["-O variant=ID gives the reason of any other"]
        return f"no variant is eligible: {'; '.join(reasons)}"

    def _check_inputs(self, arguments: Arguments, scope: Scope) -> None:
        for spec in self.manifest.inputs:
            stored = arguments.inputs.get(spec.name)
            if stored and (wrong := _mismatch(spec, stored.tensor, scope)):
                raise NotImplementedError(wrong.as_decline(spec.name))

    def _check_outputs(self, arguments: Arguments, scope: Scope) -> None:
        """In a model, the manifest's shape is the one that the output gets."""
        for spec in self.manifest.outputs:
            stored = arguments.outputs.get(spec.name)
            if stored and (wrong := _mismatch(spec, stored.tensor, scope)):
                if isinstance(wrong.expression.source, int):  # A fixed rank is a limit, and not a formula.
                    raise NotImplementedError(wrong.as_decline(spec.name))
                raise wrong.expression.mistake(wrong.stated, f"the output's {wrong.key}, {wrong.actual}")


class _Refusal(NamedTuple):
    key: str
    expression: Expression
    stated: int | list[int]
    actual: int | list[int]

    def as_decline(self, name: str) -> str:
        return f"takes {self.key} {self.stated} for {name}, got {self.actual}"


def _mismatch(spec: TensorSpec, tensor: Tensor, scope: Scope) -> _Refusal | None:
    """How a tensor differs from the rank or the shape that the manifest states for it, if it does."""
    if spec.rank and (rank := spec.rank.whole_number(scope, 0, _MAX_RANK)) != tensor.rank:
        return _Refusal("rank", spec.rank, rank, tensor.rank)
    if spec.shape and (shape := evaluate_shape(spec.shape, scope)) != list(tensor.shape):
        return _Refusal("shape", spec.shape, shape, list(tensor.shape))
    return None


def _require_understood(unknown: Sequence[str]) -> None:
    if unknown:
        raise NotImplementedError(f"gscheck does not know {all_of(dict.fromkeys(unknown))}")


def _holds(condition: Expression, scope: Scope) -> bool:
    try:
        return condition.is_understood and condition.evaluate(scope) is True
    except PackageError:
        return False


def _unmet_condition(conditions: Sequence[Expression], scope: Scope) -> str:
    """As in the publisher's loader, a condition that cannot be evaluated for a case does not hold for it."""
    for condition in conditions:
        try:
            if condition.is_understood and condition.evaluate(scope) is not True:
                return str(condition)
        except PackageError as error:
            return f"a condition that fails: {error.reason}"
    return ""
