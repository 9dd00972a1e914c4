"""The options of a working precision, in every command and report."""

import json
import subprocess
import sys

import jsonschema
import pytest

from gscheck import bundled
from gscheck.backends import exec as exec_protocol
from gscheck.backends.protocol import BrokenBackendError
from tests.support import needs
from tests.support.cases import row_case, tensor

HALF = ("-b", f"k=py:{needs.EXAMPLES}/half_kernel.py:grid_sample")
WORDS = "float16 values and float32 positions"


def border_case(name, **more):
    return row_case(name, attrs={"padding_mode": "border"}, **more)


@pytest.fixture
def cases(write):
    return write([border_case("a", xs=(-0.1234, 0.3777)), border_case("b", xs=(0.2345, 0.4567))])


def test_every_report_says_which_precision_judged(cli, cases):
    reports = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    assert WORDS in cli("run", cases, *HALF, "--precision", "float16", *reports).stdout
    for name in ("r.xml", "r.html", "r.md"):
        assert WORDS in (cli.folder / name).read_text()
    report = json.loads((cli.folder / "r.json").read_text())
    jsonschema.validate(report, bundled.schema("report"))
    for entry in (*report["backends"], *report["results"]):
        assert entry["precision"] == {"values": "float16", "positions": None}
    assert WORDS in cli("merge", "r.json").stdout


@pytest.mark.slow
def test_merged_advice_counts_only_the_failures_that_it_covers(cli, write):
    path = write([border_case("a", xs=(-0.1234, 0.3777)), border_case("wrong_pin", xs=[0.5], pin=[1])])
    for shard in (1, 2):
        cli("run", path, *HALF, "--shard", f"{shard}/2", "--json", f"{shard}.json", code=1)
    assert "--precision float16 would accept 1 of the 2 failures" in cli("merge", "1.json", "2.json", code=1).stdout


@pytest.mark.slow
def test_a_case_of_which_nothing_can_be_checked_is_unverified(cli, write):
    huge, tiny = border_case("huge"), border_case("tiny", xs=(0.9, -1))
    huge["inputs"]["x"] = tensor([1, 1, 1, 4], [1e5, 2e5, 3e5, 4e5])
    tiny["inputs"]["x"] = tensor([1, 1, 1, 4], [0, 0, 0, 4e-9])
    results = cli.results(write([huge, tiny]), *HALF, "--precision", "float16", code=5)
    assert {result["status"] for result in results.values()} == {"unverified"}
    assert results["huge"]["message"] == "every element is open: values that may overflow in float16"
    assert results["tiny"]["message"] == f"even an output of zeros would pass with {WORDS}"


@pytest.mark.slow
def test_a_baseline_from_another_precision_gives_a_warning(cli, cases):
    baseline = ("run", cases, *HALF, "--baseline", "known.json")
    warning = "the baseline has k at full precision, and this run judged it with --precision float16"
    cli(*baseline, "--update-baseline")
    # The entry of the other case is still one of full precision.
    assert warning in cli(*baseline, "--precision", "float16", "-k", "::a", "--update-baseline").stdout
    assert "warning" not in cli(*baseline, "--precision", "float16", "--update-baseline").stdout
    assert "the baseline has k with --precision float16" in cli(*baseline, code=1).stdout


@pytest.mark.slow
def test_fuzz(cli):
    positions = ("-b", f"py:{needs.ROOT}/tests/support/half_kernels.py:half_positions", "-k", "rank=3")
    found = cli("fuzz", *positions, "--count", "3", "--precision", "float16", code=1)
    assert WORDS in found.stdout
    assert "--position-precision float16 would accept" in found.stdout
    again = found.stdout.rpartition("again: gscheck ")[2].split()
    assert WORDS in cli(*again, code=1).stdout


@pytest.mark.slow
def test_explain_and_audit(cli, cases):
    assert "accepted with: --precision float16" in cli("explain", cases, "a", *HALF).stdout
    explained = cli("explain", cases, "a", *HALF, "--precision", "float16").stdout
    assert f"(the rounding bound for {WORDS})" in explained
    assert ": accepted" in explained

    assert "float16_sums" in cli("audit", cases, "-v").stdout
    audited = cli("audit", cases, "-v", "--precision", "float16").stdout
    assert WORDS in audited
    assert "float16_sums" not in audited
    assert "takes no other precision" in cli("audit", cases, "-o", "more.json", "--precision", "float16", code=2).stderr


@pytest.mark.slow
def test_the_pytest_plugin(cli, cases):
    command = [sys.executable, "-m", "pytest", cases, "--gscheck", "--gscheck-backend", HALF[1]]
    options = ["--gscheck-precision", "float16", "--gscheck-position-precision", "bfloat16"]
    done = subprocess.run([*command, *options], cwd=cli.folder, capture_output=True, text=True)
    assert done.returncode == 0
    assert "gscheck: k: judged by the rounding bound for float16 values and bfloat16 positions" in done.stdout


def test_a_program_declares_its_precision_in_its_hello():
    hello = {"type": "hello", "protocol": 1, "name": "s", "version": "1", "precision": "float16"}
    info = exec_protocol.info_from(
        exec_protocol.parse(json.dumps(hello | {"positionPrecision": "bfloat16"}).encode(), "helloReply")
    )
    assert (info.precision, info.position_precision) == ("float16", "bfloat16")
    with pytest.raises(BrokenBackendError, match=r"\$\.precision"):
        exec_protocol.parse(json.dumps(hello | {"precision": "f16"}).encode(), "helloReply")


@pytest.mark.slow
def test_openvino_takes_a_device_and_a_hint(cli, cases):
    needs.backend("openvino")
    assert 'no device "ABSENT" here; it has CPU' in cli("run", cases, "-b", "openvino:absent", code=3).stderr
    assert "use f32, f16 or bf16" in cli("run", cases, "-b", "openvino", "-O", "precision=int8", code=3).stderr
    # Whether the hint is followed depends on the processor. Either way the report must say what happened.
    (backend,) = cli.report(cases, "-b", "openvino:cpu", "-O", "precision=bfloat16")["backends"]
    assert (backend["device"], backend["precision"]) in [
        ("CPU", {"values": "bfloat16", "positions": "bfloat16"}),
        ("CPU, which ignores the hint bf16 and computes in f32", None),
    ]
