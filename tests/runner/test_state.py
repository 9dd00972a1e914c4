"""Kernels whose failures depend on earlier calls or on chance, in real workers."""

import shlex

import pytest

from tests.support import needs
from tests.support.cases import row_case


def kernel(name):
    return ["-b", f"py:{needs.ROOT}/tests/support/optimised_kernels.py:{name}"]


def first_finding(report):
    (finding,) = report["findings"]
    return finding, next(result for result in report["results"] if result["id"] == finding["smallest"])


def run_again(cli, failure):
    words = shlex.split(failure["again"])[2:]
    assert cli.results(*words, code=1)[failure["case"]]["status"] == "fail"
    return words


OTHER_SHAPE = row_case("other_shape", xs=[0, 0.25, 0.5])
PAIR = [row_case("first", xs=[-0.5, 0]), row_case("second", xs=[0.25, 0.5])]


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("keeps_the_last_grid", [OTHER_SHAPE, *PAIR, row_case("last", xs=[0])]),
        pytest.param("keeps_the_grid_at_an_address", PAIR, marks=pytest.mark.slow),
        pytest.param("keeps_every_grid", [PAIR[0], OTHER_SHAPE, PAIR[1]], marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_failure_that_needs_an_earlier_call_says_so_and_can_be_run_again(cli, write, name, cases):
    write(cases)
    finding, failure = first_finding(cli.report("cases.json", *kernel(name), code=1))
    assert (finding["cause"], failure["case"]) == ("depends on the call before", "second")
    assert "cases.json::first" in run_again(cli, failure)
    cli("run", "cases.json", "--case", "cases.json::second", *kernel(name))


@pytest.mark.slow
def test_a_rare_failure_is_not_repeatable_and_can_be_run_again(cli, write):
    write([row_case(f"case_{number}") for number in range(25)])
    finding, failure = first_finding(cli.report("cases.json", *kernel("loses_a_write_now_and_then"), code=1))
    assert (finding["cause"], failure["diagnosis"]) == ("not repeatable", [])
    assert "--repeat" in run_again(cli, failure)


@pytest.mark.slow
def test_repeat_finds_what_one_run_misses(cli, write):
    write([row_case()])
    racy = kernel("loses_a_write_now_and_then")
    cli("run", "cases.json", *racy, "--repeat", 22)
    (result,) = cli.results("cases.json", *racy, "--repeat", 50, code=1).values()
    assert result["repeatability"] == "not repeatable"
    assert "--repeat 50" in result["again"]


@pytest.mark.parametrize("options", [[], ["-x"], ["--repeat", "3"]])
def test_a_bug_in_the_arithmetic_is_repeatable(cli, write, options):
    write([*PAIR, OTHER_SHAPE])
    results = cli.results("cases.json", "-b", needs.faulty_kernel("half_pixel_shift"), *options, code=1)
    assert {result["repeatability"] for result in results.values()} == {"repeatable"}
