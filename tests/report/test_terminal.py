"""What `run` prints."""

import re

from tests.support import needs
from tests.support.cases import row_case

TIES_UP = needs.faulty_kernel("ties_up")
NEAREST = {"mode": "nearest"}


def tie_cases(count):
    """Cases that a kernel fails if it rounds ties up."""
    return [row_case(f"tie_{number}", xs=[-0.5, 0.5], attrs=NEAREST) for number in range(count)]


def test_a_run_that_is_ok_counts_its_known_failures_by_cause(cli, write):
    write([*tie_cases(30), row_case("good"), row_case("open", xs=["NaN"])])
    cli("run", "cases.json", "-b", f"mine={TIES_UP}", "--baseline", "known.json", "--update-baseline")
    said = cli("run", "cases.json", "-b", f"mine={TIES_UP}", "--baseline", "known.json").stdout
    assert len(said.splitlines()) <= 12
    assert "FAIL" not in said
    assert re.search(r"^mine: 30 known failures.*\n +30  ties_\w+$", said, re.MULTILINE)
    assert said.splitlines()[-1].startswith("OK: 1 pass, 30 known failures, 1 not judged in ")

    verbose = cli("run", "cases.json", "-b", f"mine={TIES_UP}", "--baseline", "known.json", "-v").stdout
    assert verbose.count("FAIL (known)") == 30


def test_a_failing_run_leads_with_its_findings_and_shows_one_failure_of_each(cli, write):
    write([*tie_cases(30), row_case("wrong_pin", pin=[0, 0]), row_case("open", xs=["NaN"])])
    said = cli("run", "cases.json", "-b", f"mine={TIES_UP}", code=1).stdout
    assert re.match(r"Finding 1: ties_\w+ \(30 cases on mine\)\n", said)
    assert "Finding 2: a suspect pin (1 case on mine)" in said
    assert re.findall(r"^FAIL  (\S+)", said, re.MULTILINE) == ["cases.json::tie_0", "cases.json::wrong_pin"]
    assert "... and 21 more failing cases" in said
    assert said.splitlines()[-1].startswith("FAILED: 31 fail; 0 pass, 1 not judged in ")


def test_unsupported_cases_are_counted_and_not_listed(cli, write):
    unsupported = [row_case(f"integers_{number}", dtype="int32") for number in range(20)]
    write([*unsupported, row_case("wrong_1", pin=[0, 0]), row_case("wrong_2", pin=[0, 0])])
    said = cli("run", "cases.json", code=1).stdout
    assert "ort: 20 unsupported: " in said
    assert "integers_" not in said
    strict = cli("run", "cases.json", "--strict", code=1).stdout
    assert "ort: 20 unsupported, which --strict does not allow, such as cases.json::integers_0" in strict


def test_a_long_backend_is_written_out_only_where_it_is_needed(cli, write):
    write(tie_cases(3))
    lines = cli("run", "cases.json", "-b", TIES_UP, code=1).stdout.splitlines()
    with_spec = [line.split(":")[0].strip() for line in lines if TIES_UP in line]
    assert with_spec == ["again", "py"]
    assert "(3 cases on py)" in lines[0]


def test_reasons_that_differ_only_in_a_temporary_path_are_one_reason(cli, write):
    write(
        "import tempfile\n"
        "def kernel(x, grid, **attrs):\n"
        "    raise NotImplementedError(f'cannot load {tempfile.mkdtemp()}/model.onnx: no kernel')\n",
        "kernel.py",
    )
    write([row_case("first"), row_case("second")])
    said = cli("run", "cases.json", "-b", "mine=py:kernel.py:kernel", code=5).stdout
    assert "mine: 2 unsupported: cannot load <temporary file>: no kernel\n" in said


def test_the_help_has_groups(cli):
    headings = re.findall(r"^(\w[\w ]*):$", cli("run", "--help").stdout, re.MULTILINE)
    assert headings[:2] == ["Cases", "Backends"]
    assert "Reports" in headings
