"""The bundled suites catch every fault, and blame no correct kernel."""

import hashlib
import itertools
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import gscheck
from gscheck import bundled
from gscheck.ops import find_operator
from gscheck.ops.space import Checklist, describe_row
from gscheck.oracle.expected import expect
from gscheck.runner.jobs import group_jobs, make_jobs
from gscheck.runner.options import RunOptions
from gscheck.tools.audit.mutants import Weakness
from gscheck.tools.audit.scoring import audit_cases
from tests.support import confined_kernels, correct_kernels, fast_path_kernels, needs
from tests.support.cases import GRID_SAMPLE, classes_of, default_cases
from tests.support.exact import exact_grid_sample
from tests.support.in_process import run_here

#: A suite, a revision, the number of its cases up to that revision, and their digest. These must never change.
RELEASED = [
    ("core", 1, 1069, "7ea21d35ca7e1d7c"),
    ("edge", 1, 857, "bce2928808a564aa"),
    ("large", 1, 7, "0d9f9f4e921d01f1"),
    ("published", 1, 92, "82481856ad8704cf"),
    ("affinegrid", 1, 44, "af4afa510892b306"),
    ("pad", 1, 113, "0b3bc377991f00f3"),
    ("slice", 1, 35, "954b08a51c86ab4f"),
    ("concat", 1, 28, "f0abaef3b071a63c"),
    ("invalid", 1, 18, "768af6a5a254ff1b"),
    ("core", 2, 1640, "28a6243589cc96fb"),
    ("edge", 2, 1366, "301fad62050ec1b2"),
    ("large", 2, 8, "f0b438d727885ce1"),
    ("affinegrid", 2, 45, "5dbb791d5ee4878d"),
    ("resize", 2, 1991, "11b4dd776c4582e0"),
    ("workloads", 2, 7, "b2557a5b886fa7ba"),
    ("core", 3, 1740, "f856c0b1a1538f7a"),
    ("resize", 3, 2648, "5dbe22dd4e0b3e7a"),
    ("roialign", 3, 261, "a7b7982e660a6916"),
    ("deformconv", 3, 182, "e6b5caf3ef056808"),
    ("gradients", 3, 519, "9c609966ad7094c2"),
]


@pytest.mark.exhaustive
def test_they_are_what_their_script_writes():
    done = subprocess.run(
        [sys.executable, "-m", "scripts.make_suites", "--check"], cwd=needs.ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_they_total_under_4_mb():
    assert sum(path.stat().st_size for path in (needs.ROOT / "fixtures").rglob("*.*")) < 4_000_000


def digest_of(document, cases):
    """A hash of the cases' names, attributes and inputs, with the shared arrays that they refer to."""
    text = json.dumps([[case["name"], case.get("attrs"), case.get("opset"), case["inputs"]] for case in cases])
    arrays = [document["fixtureArrays"][name] for name in sorted(set(re.findall(r'#/fixtureArrays/([^"]+)', text)))]
    return hashlib.sha256((text + json.dumps(arrays)).encode()).hexdigest()[:16]


@pytest.mark.parametrize(("suite", "revision", "count", "digest"), RELEASED)
def test_released_cases_keep_their_names_and_inputs_and_new_ones_say_that_they_are_new(suite, revision, count, digest):
    document = json.loads(bundled.suite_path(suite).read_text())
    assert digest_of(document, document["cases"][:count]) == digest
    is_new = [case.origin.revision > revision for case in gscheck.load(suite=suite)]
    assert is_new == [False] * count + [True] * (len(is_new) - count)


@pytest.mark.slow
def test_they_meet_every_goal_of_coverage():
    checklist = Checklist(target for rows in GRID_SAMPLE.space.goals().values() for target in rows)
    for case in default_cases():
        checklist.tick(classes_of(case.node))
    assert checklist.total > 10_000
    assert [describe_row(target) for target in checklist.missing()] == []


def test_every_image_and_volume_path_has_a_real_workload():
    pattern = re.compile("aligned_(identity|small_flow|rotation|fixed_frame|resize|attention)$")
    covered = {GRID_SAMPLE.traits(case.node) for case in default_cases() if pattern.search(case.name)}
    assert covered == {path for path in GRID_SAMPLE.space.paths() if path.rank > 3}


def test_each_sequence_runs_in_one_worker_and_changes_one_thing_at_a_time():
    jobs = make_jobs(default_cases(), RunOptions())
    groups = [group for group in group_jobs(jobs) if any("sequence" in job.case.name for job in group)]
    assert len(groups) > 5
    for group in groups:
        calls = [[*map(np.ndarray.tobytes, job.case.node.build_inputs()), job.case.node.attrs] for job in group]
        changes = [[a != b for a, b in zip(*pair, strict=True)] for pair in itertools.pairwise(calls)]
        assert changes == [[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("name", fast_path_kernels.KERNELS)
def test_a_faulty_fast_path_fails(name):
    make = fast_path_kernels.KERNELS[name]
    kernel = make()

    def fails(case):
        call = GRID_SAMPLE.call(case.node)
        return expect(case).criteria[0].compare(kernel(*call.inputs, **call.keywords)).wrong_count > 0

    def is_on_its_path(case):
        traits = GRID_SAMPLE.traits(case.node)
        return (traits.rank, traits.dtype, traits.mode, traits.padding_mode) == (4, *make.path)

    assert any(fails(case) for case in default_cases() if case.origin.revision > 1 and is_on_its_path(case))


@pytest.mark.exhaustive
def test_they_catch_every_fault_on_every_path():
    (found,) = audit_cases(default_cases())
    assert [mutant for mutant in found.alive if not mutant.fault.needs_large] == []
    assert list(found.weak_cases) == [Weakness.CONSTANT_INPUT]  # A reported bug needs such a case.
    for case in gscheck.load(suite="large")[:1] + gscheck.load(suite="large")[4:5]:
        found.add(case)
    assert not found.alive


@pytest.mark.parametrize("name", correct_kernels.KERNELS)
@pytest.mark.slow
def test_no_correct_kernel_fails(name):
    """Each kernel gets every second case, so each case gets two kernels. benchmarks/record.py runs them all."""
    run = run_here(correct_kernels.KERNELS[name], default_cases()[list(correct_kernels.KERNELS).index(name) % 2 :: 2])
    assert [(result.id, result.message) for result in run.failing] == []
    assert run.counts()["pass"] > 1400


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
