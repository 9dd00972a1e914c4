"""The bundled suites catch every fault, and blame no correct kernel."""

import subprocess
import sys

import numpy as np
import pytest

import gscheck
from gscheck.commands.audit.scoring import audit_cases
from gscheck.ops import find_operator
from tests.support import confined_kernels, correct_kernels, needs
from tests.support.cases import default_cases
from tests.support.exact import exact_grid_sample
from tests.support.in_process import run_here


@pytest.mark.slow
def test_they_are_what_their_script_writes():
    done = subprocess.run(
        [sys.executable, "-m", "scripts.make_suites", "--check"], cwd=needs.ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_they_total_under_3_mb():
    assert sum(path.stat().st_size for path in (needs.ROOT / "fixtures").rglob("*.*")) < 3_000_000


@pytest.mark.slow
def test_they_catch_every_fault_on_every_path():
    (found,) = audit_cases(default_cases())
    assert [mutant for mutant in found.alive if not mutant.fault.needs_large] == []
    assert list(found.weak_cases) == [
        "a constant input, which hides a wrong index"
    ]  # A reported bug needs such a case.
    for case in gscheck.load(suite="large")[:1] + gscheck.load(suite="large")[4:5]:
        found.add(case)
    assert not found.alive


@pytest.mark.parametrize("name", correct_kernels.KERNELS)
@pytest.mark.slow
def test_no_correct_kernel_fails(name):
    run = run_here(correct_kernels.KERNELS[name], default_cases())
    assert [(result.id, result.message) for result in run.failing] == []
    assert run.counts()["pass"] > 1800


@pytest.mark.slow
def test_webgpu_does_not_fail(cli):
    assert cli.report("-b", needs.backend("webgpu"))["summary"]["pass"] > 1000


@pytest.mark.parametrize("name", confined_kernels.KERNELS)
def test_a_fault_confined_to_one_path_fails(name):
    assert any(run_here(confined_kernels.KERNELS[name], [case]).failing for case in cases_on_the_path_of(name))


def cases_on_the_path_of(name):
    """Running the other paths too would only take time: there the kernel is a correct one."""
    for case in default_cases():
        x, attrs = case.node.inputs[0], find_operator(case.op).keywords(case.node)
        if (x.rank, x.dtype, *attrs.values()) == confined_kernels.KERNELS[name].path:
            yield case


def test_pins_agree_with_exact_fractions():
    pinned = [case for case in default_cases() if case.node.outputs[0].pinned and "rank3" in case.name]
    for case in [case for case in pinned if "landmarks" in case.name or "subnormal" in case.name]:
        call, (output,) = find_operator(case.op).call(case.node), case.node.outputs
        exact = exact_grid_sample(*call.inputs, **call.keywords).astype(np.float64)
        limits = {"atol": output.tolerance.absolute, "rtol": output.tolerance.relative} if output.tolerance else {}
        np.testing.assert_allclose(exact, output.array().astype(np.float64), **limits, err_msg=case.name)
