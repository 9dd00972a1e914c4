"""pytest's own ways to select tests, on bundled suites and on files."""

import re

import pytest

from tests.support import needs
from tests.support.cases import row_case

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.slow

KERNEL = """
from pathlib import Path
import numpy as np

def concat(*inputs, axis):
    joined = np.concatenate(inputs, axis)
    is_broken = Path("broken").exists() and len(inputs) == 3 and joined.size
    return np.zeros_like(joined) if is_broken else joined
"""


@pytest.fixture
def run(pytester):
    """Run the concat suite on a kernel that is wrong for as long as the file "broken" exists."""
    pytester.makepyfile(kernel=KERNEL)
    (pytester.path / "broken").touch()

    def run_pytest(*arguments):
        suite = ["--gscheck-suite=concat", "--gscheck-backend=k=py:kernel.py:concat"]
        return pytester.inline_run(*suite, "--tb=no", *arguments)

    return run_pytest


def ids_run(recorder):
    return [report.nodeid for report in recorder.getreports("pytest_runtest_logreport") if report.when == "call"]


def ids_failed(recorder):
    return [report.nodeid for report in recorder.getfailures()]


@pytest.mark.parametrize("workers", ["0", "2"])
def test_last_failed_runs_only_the_failures(run, workers):
    whole = run("-n", workers)
    assert 0 < len(ids_failed(whole)) < len(ids_run(whole))
    assert sorted(ids_run(run("--lf", "-n", workers))) == sorted(ids_failed(whole))


def test_failed_first_puts_them_first(run):
    whole = run()
    failed = ids_failed(whole)
    assert ids_run(run("--ff")) == failed + [each for each in ids_run(whole) if each not in failed]


def test_stepwise_goes_on_from_the_failure(run, pytester):
    first = run("--sw")
    (failed,) = ids_failed(first)
    (pytester.path / "broken").unlink()
    second = run("--sw")
    assert (ids_run(second)[0], second.ret) == (failed, 0)
    assert set(ids_run(first)) & set(ids_run(second)) == {failed}


def test_last_failed_finds_the_failures_of_suites_files_and_ordinary_tests(run, pytester, write):
    write([row_case("odd[name]::here")], pytester.path / "cases.json")
    pytester.makepyfile(test_own="def test_good(): pass\ndef test_bad(): assert False")
    failed = ids_failed(run("--gscheck"))
    assert {each.partition("::")[0] for each in failed} == {"cases.json", "test_own.py", "concat"}
    assert "cases.json::odd[name]::here[k]" in failed
    assert sorted(ids_run(run("--gscheck", "--lf"))) == sorted(failed)


def test_a_backend_with_no_failures_to_repeat_does_not_fail_the_run(run, pytester):
    failed = ids_failed(run("--gscheck-backend=numpy"))
    (pytester.path / "broken").unlink()
    again = run("--gscheck-backend=numpy", "--lf")
    assert (ids_run(again), again.ret) == (failed, 0)


def test_a_failure_that_is_now_declined_is_not_taken_for_a_pass(run, pytester):
    run()
    pytester.makepyfile(kernel="def concat(*inputs, axis): raise NotImplementedError")
    assert run("--lf").ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_deselect_and_keywords_select_from_a_suite_and_are_counted(run, capsys):
    first, *others = ids_run(run())
    assert ids_run(run("--deselect", first)) == others
    assert f"collected {len(others) + 1} items / 1 deselected / {len(others)} selected" in capsys.readouterr().out
    assert ids_run(run("-k", "int64")) == [each for each in [first, *others] if "int64" in each] != []


def test_each_failure_gets_the_name_that_run_gives_it(pytester, cli):
    backend, cases = "k=py:tests.support.black_box:one_past_the_end", "rank4_f32_linear_zeros_unaligned"
    results = cli.results("--suite", "core", "-k", cases, "-b", backend, code=1).values()
    by_run = {f"{each['id']}[k]": each["diagnosis"][:1] for each in results if each["status"] == "fail"}
    pytester.syspathinsert(needs.ROOT)
    failures = pytester.inline_run("--gscheck-suite=core", f"--gscheck-backend={backend}", "-k", cases).getfailures()
    assert {each.nodeid: re.findall(r"looks like: (\w+)", str(each.longrepr)) for each in failures} == by_run
    assert ["one_past_the_end"] in by_run.values()
