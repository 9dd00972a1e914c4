"""The GridSample cases that are modelled on public bug reports.

They are read from the source of the `edge` suite. The bundled copies would be a weaker check, because the reference
has supplied their missing pins and recalculated their tolerances.
"""

import pytest

from tests.support import needs

REPORTED = needs.ROOT / "scripts" / "suites" / "reported" / "gridsample.json"


@pytest.mark.slow
def test_the_reference_passes_every_pin(cli):
    summary = cli.report(REPORTED, "-b", "numpy")["summary"]
    assert (summary["pass"], summary["unverified"]) == (34, 7)


@pytest.mark.slow
def test_the_built_in_shader_passes_every_case_in_a_type_that_wgsl_has(cli):
    results = cli.results(REPORTED, "-b", needs.backend("webgpu"))
    assert len(results) == 41
    not_passed = {name: result["status"] for name, result in results.items() if result["status"] != "pass"}
    assert not_passed == {
        "f64_position_kept": "unsupported",
        "int32_linear_whole_result": "unsupported",
        "int32_linear_cast_rule": "unsupported",
        "int32_nearest_above_2p24": "unsupported",
    }
