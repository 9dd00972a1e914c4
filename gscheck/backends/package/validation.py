"""Render a package's templates without a device, to find one that loops or grows past a limit."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gscheck import bundled
from gscheck.backends.package.budget import LimitError
from gscheck.backends.package.loading import Package
from gscheck.backends.package.planner import DeviceDescription, Planner
from gscheck.backends.webgpu.limits import DEFAULT_LIMITS
from gscheck.backends.webgpu.subgroups import SUBGROUPS
from gscheck.core.case import Case
from gscheck.core.dtypes import numpy_dtype
from gscheck.core.node import Node, VariantCall
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError, Problem
from gscheck.files import display_path
from gscheck.fixture.loading import LoadedFixtures
from gscheck.ops import find_operator

#: An adapter that has both optional features, and can raise any limit.
_ADAPTER = DeviceDescription(
    features=frozenset({"shader-f16", SUBGROUPS}),
    limits=dict.fromkeys(DEFAULT_LIMITS, 1 << 32),
    adapter_info={
        "vendor": "",
        "architecture": "",
        "isFallbackAdapter": False,
        "subgroupMinSize": 32,
        "subgroupMaxSize": 32,
    },
)
#: Only a small input, such as a list of axes, can reach a template as values.
_MAX_BUILT_ELEMENTS = 1024
_MAX_BUNDLED_CASES = 100


def limit_problems(package: Package, cases: Sequence[Case]) -> Iterator[Problem]:
    """The first case for which each variant passes a limit. With no case for the operator, bundled ones are used."""
    op = package.manifest.op
    planner = Planner(package.manifest, _ADAPTER)
    refused: set[str] = set()
    for case, node in _runnable(cases, op) or _bundled_sample(op):
        call = _call(case, node)
        for variant in planner.choose_variants(call) or [""]:
            if variant in refused:
                continue
            # Any other error is the verdict on a case, which is for `run` to give.
            with contextlib.suppress(GscheckError, NotImplementedError):
                try:
                    for each in planner.plan(replace(call, variant=variant)).passes:
                        package.templates.render(each.shader, each.scope)
                except LimitError as error:
                    refused.add(variant)
                    place_and_cause = str(error).partition("\n")[0]
                    yield Problem(display_path(package.path), f"{place_and_cause}, for the case {case.id}")


def _bundled_sample(op: str) -> list[tuple[Case, Node]]:
    suite = op.lower() if op.lower() in bundled.suite_names() else "published"
    cases = _runnable(LoadedFixtures((), [suite]).cases(), op)
    return cases[:: 1 + len(cases) // _MAX_BUNDLED_CASES]


def _runnable(cases: Sequence[Case], op: str) -> list[tuple[Case, Node]]:
    return [
        (case, case.node)
        for case in cases
        if case.node and not case.expect_error and not case.skip_gpu and find_operator(case.op).name == op
    ]


def _call(case: Case, node: Node) -> VariantCall:
    inputs = tuple(_as_zeros(each) if each and each.size > _MAX_BUILT_ELEMENTS else each for each in node.inputs)
    call = find_operator(case.op).call(replace(node, inputs=inputs))
    return VariantCall(**vars(call), tunables=case.tunables, limits=case.requires.limits)


def _as_zeros(tensor: Tensor) -> Tensor:
    """It takes no memory, whatever its shape."""
    return Tensor.of(tensor.name, np.broadcast_to(np.zeros((), numpy_dtype(tensor.dtype)), tensor.shape))
