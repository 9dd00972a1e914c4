"""The commands on RoiAlign and DeformConv: their suites, diagnosis, `explain`, `fuzz`, `judge` and models."""

import functools
import os

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.tools.audit.scoring import audit_cases
from tests.support import deformconv_kernels, models, needs, roialign_kernels
from tests.support.in_process import run_here

KERNELS = {"roialign": roialign_kernels, "deformconv": deformconv_kernels}
each_suite = pytest.mark.parametrize("name", KERNELS)
#: The fault of the catalogue that each kernel is to be given. For the others, none fits or too few cases show it.
FAULTS = {
    "roialign": {
        "half_pixel_ignored": "runs_output_half_pixel",
        "shift_before_scale": "shift_before_scale",
        "small_box_always_widened": "small_box_enlarged",
        "small_box_never_widened": "small_box_not_enlarged",
        "empty_grid_divides_by_zero": "empty_bin_is_nan",
        "one_grid_for_both_axes": "sample_count_of_another_axis",
        "sampling_ratio_ignored": "sampling_ratio_ignored",
        "adaptive_means_one_sample": "adaptive_sampling_missing",
    },
    "deformconv": {
        "near_border_dropped": "whole_sample_masked",
        "offset_group_restarts_in_each_group": "offset_group_miscounted",
        "dilations_reversed": "attribute_of_another_axis",
        "pads_reversed": "attribute_of_another_axis",
        "pads_read_in_pairs": "pads_misread",
        "mask_ignored": "mask_ignored",
    },
}


@functools.cache
def suite(name):
    return gscheck.load(suite=name)


@pytest.mark.slow
@each_suite
def test_correct_kernels_pass_the_suite(name):
    for kernel in KERNELS[name].CORRECT.values():
        assert run_here(kernel, suite(name)).counts() == {"pass": len(suite(name))}


@pytest.mark.slow
@each_suite
def test_the_suite_meets_its_goals_and_catches_every_fault_on_every_path(name):
    (audit,) = audit_cases(suite(name))
    assert [progress.missing for progress in audit.classes.progress()] == [[], [], []]
    assert (audit.alive, audit.confined_score().total > 300) == (set(), True)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "bug"), [(name, bug) for name in KERNELS for bug in KERNELS[name].FAULTY])
def test_one_bug_is_one_finding_with_a_true_name_or_none(name, bug):
    """float32 images are enough for that, and saves most of the time."""
    usual = [case for case in suite(name) if case.name.startswith("rank4_f32") and "_mix" in case.name]
    (finding,) = run_here(KERNELS[name].FAULTY[bug], usual).findings
    suspect = finding.fault or finding.resembles
    assert (suspect and suspect.name) == FAULTS[name].get(bug)


@pytest.mark.slow
@each_suite
def test_onnx_runtime_multiplies_a_stand_in_by_zero_and_has_no_other_bug(cli, name):
    report = cli.report("--suite", name, "-b", "ort", "-k", "rank4_f32", code=1)
    assert [finding["fault"] for finding in report["findings"]] == ["stand_in_times_zero"]
    assert report["summary"]["pass"] > 40


@pytest.mark.slow
def test_openvinos_bugs_are_named_and_its_limits_are_no_errors(cli):
    suites = ["--suite", "roialign", "--suite", "deformconv"]
    report = cli.report(*suites, "-b", needs.backend("openvino"), code=1)
    faults = [finding["fault"] for finding in report["findings"]]
    assert sorted(faults) == [
        "adaptive_sampling_missing",
        "empty_bin_is_nan",
        "max_starts_at_zero",
        "stand_in_times_zero",
    ]


@pytest.mark.slow
def test_torch_runs_them_through_torchvision_or_declines(cli):
    """PyPI's torchvision does not load beside a CPU build of PyTorch, so it may be given in another environment."""
    python = os.environ.get("GSCHECK_TORCHVISION_PYTHON")
    backend = ["-b", "torch", "-O", f"python={python}"] if python else ["-b", needs.backend("torch")]
    selection = ["--suite", "roialign", "--suite", "deformconv", "--case", "roialign::roialign_default_sampling_ratio"]
    selection += ["--case", "deformconv::one_row_half_step"]
    results = cli.results(*selection, *backend, code=None).values()
    outcomes = [(each["status"], "torchvision" in each["message"]) for each in results]
    assert outcomes in ([("pass", False)] * 2, [("unsupported", not python)] * 2)


def test_explain_lists_the_samples_and_their_terms(cli):
    said = cli("explain", "--suite", "deformconv", "one_row_half_step", "--index", "0,0,0,2").stdout
    assert "(2.5, 0)" in said
    assert "20" in said.partition("sum")[2].split()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug", "fault"),
    [("roialign", "shift_before_scale", "shift_before_scale"), ("deformconv", "mask_ignored", "mask_ignored")],
)
def test_fuzz_finds_a_bug_and_shrinks_it(cli, write, monkeypatch, name, bug, fault):
    monkeypatch.setenv("PYTHONPATH", str(needs.ROOT))
    write(f"from tests.support.{name}_kernels import FAULTY\nkernel = FAULTY[{bug!r}]", "kernel.py")
    cli("fuzz", "--op", name, "-b", "py:kernel.py:kernel", "--count", 40, "-o", "found.json", code=1)
    (case,) = gscheck.load(cli.folder / "found.json")
    assert fault in case.name
    assert case.node.outputs[0].size <= 64
    assert cli.summary("found.json", "-b", "py:kernel.py:kernel", code=1) == {"fail": 1}


def test_assert_conforms_names_a_fault():
    x = np.random.default_rng(0).random((2, 3, 9, 11), np.float32)
    boxes, items = np.float32([[1, 2, 8, 7], [0.5, 1, 6, 4]]), np.int64([1, 0])
    kernel, attrs = roialign_kernels.CORRECT["nested_lerps"], {"output_height": 3, "output_width": 2}
    gscheck.assert_conforms(kernel(x, boxes, items, **attrs), x, boxes, items, op="RoiAlign", **attrs)
    with pytest.raises(AssertionError, match="batch_indices_ignored"):
        gscheck.assert_conforms(kernel(x, boxes, 0 * items, **attrs), x, boxes, items, op="RoiAlign", **attrs)


HEAD = """
(float[2, 4, 9, 11] image, float[2, 18, 9, 11] offset, float[3, 4] boxes) => (float[3, 6, 2, 2] out) {
    [deform] features = DeformConv <pads = [1, 1, 1, 1]> (image, weights, offset)
    [pool] out = RoiAlign <output_height = 2, output_width = 2> (features, boxes, items)
}
"""


def test_a_models_nodes_are_judged_by_the_references(cli):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((6, 4, 3, 3), np.float32)
    onnx.save(models.model(HEAD, weights=weights, items=np.int64([1, 0, 1])), cli.folder / "head.onnx")
    feeds = {
        name: rng.standard_normal(shape, np.float32)
        for name, shape in [("image", (2, 4, 9, 11)), ("offset", (2, 18, 9, 11))]
    }
    np.savez(cli.folder / "head.npz", boxes=np.float32([[1, 2, 8, 7], [0, 0, 11, 9], [3, 3, 9.5, 5.5]]), **feeds)
    results = cli.results("head.onnx", "--feeds", "head.npz", "-b", "ort")
    assert [(results[node]["status"], results[node]["oracle"]) for node in ("deform", "pool")] == [
        ("pass", "numpy")
    ] * 2
