"""A worker is sent calls before it has answered the earlier ones. That must change no verdict."""

import pytest

from tests.support.cases import row_case, tensor

KERNEL = """
import os, time
import gscheck
def f(x, grid, **attrs):
    number = round(float(grid.flat[0]) * 128)
    if number in (20, 21, 70):
        os._exit(number)
    if number == 40:
        time.sleep(600)
    return gscheck.grid_sample(x, grid, **attrs)
"""


@pytest.mark.slow
def test_a_crash_or_a_hang_among_queued_calls_costs_only_its_own_case(cli, write):
    write(KERNEL, "k.py")
    write([row_case(str(number), xs=[number / 128]) for number in range(100)])
    results = cli.results("cases.json", "-b", "py:k.py:f", "--timeout", 1, code=1)
    assert {name: result["message"] for name, result in results.items() if result["status"] != "pass"} == {
        "20": "the worker exited with status 20",
        "21": "the worker exited with status 21",
        "40": "no answer within 1 s",
        "70": "the worker exited with status 70",
    }


@pytest.mark.slow
def test_calls_and_replies_that_fill_the_socket_do_not_block_each_other(cli, write):
    random = {"kind": "random"}
    case = {
        "attrs": {"mode": "nearest"},
        "inputs": {"x": tensor([1, 16, 128, 128], random), "grid": tensor([1, 128, 256, 2], random)},
        "outputs": {"y": tensor([1, 16, 128, 256])},
    }
    write([{"name": str(number), **case} for number in range(30)])
    results = cli.results("cases.json", "-b", "ort", "--timeout", 20)
    assert [result["status"] for result in results.values()] == ["pass"] * 30
