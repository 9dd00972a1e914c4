import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import gscheck
from gscheck.runner.jobs import make_jobs, shard
from gscheck.runner.options import RunOptions
from tests.support import needs
from tests.support.cases import row_case

BACKENDS = ["-b", "mine=" + needs.faulty_kernel("ties_up"), "-b", "numpy"]
SELECTION = ["--suite", "core", "-k", "rank4_f32_nearest", "-k", "landmarks", *BACKENDS]


def comparable(report):
    """Each shard chooses its own failures to repeat, to search and to draw. What follows from that is left out."""
    chosen = {"seconds", "repeatability", "suspects", "overlaps", "refutes"}
    results = [{key: value for key, value in result.items() if key not in chosen} for result in report["results"]]
    for result in results:
        result["diagnosis"] = result["diagnosis"][:1]
    return results, report["findings"], report["summary"]["byBackend"], report["scope"]


@pytest.mark.slow
def test_shards_and_jobs_give_the_same_results_as_one_run(cli):
    whole = cli.report(*SELECTION, "-j", 1, code=1)
    assert comparable(cli.report(*SELECTION, "-j", 2, code=1)) == comparable(whole)
    for part in (1, 2, 3):
        cli("run", *SELECTION, "--shard", f"{part}/3", "--json", f"{part}.json", code=None)
    cli("merge", "3.json", "1.json", "2.json", "--json", "all.json", "--html", "all.html", code=1)
    assert comparable(json.loads((cli.folder / "all.json").read_text())) == comparable(whole)
    assert "<img" in (cli.folder / "all.html").read_text()
    assert "shard 2/3 and 3/3 on mine is missing" in cli("merge", "1.json", code=2).stderr
    assert "both shard 1/3" in cli("merge", "1.json", "1.json", code=2).stderr


@pytest.mark.slow
def test_a_shard_may_be_empty_but_a_run_may_not(cli, write):
    write([row_case()])
    cli("run", "cases.json", "--shard", "2/2", "--json", "empty.json")
    cli("run", "cases.json", "--shard", "2/2", "-k", "absent", "--json", "other.json", code=5)
    assert "not of the same cases" in cli("merge", "empty.json", "other.json", code=2).stderr
    cli("run", "cases.json", "--shard", "1/2", "--tolerance", "auto", "--json", "auto.json")
    assert "judged the same way" in cli("merge", "empty.json", "auto.json", code=2).stderr
    cli("run", "cases.json", "--shard", "1/2", "-b", "ort=numpy", "--json", "numpy.json", code=5)
    assert "stands for both" in cli("merge", "empty.json", "numpy.json", code=2).stderr
    assert "not a valid report" in cli("merge", "cases.json", code=2).stderr
    cli("run", "cases.json", "--shard", "3/2", code=2)


def test_shards_are_balanced_by_cost():
    jobs = make_jobs(gscheck.load(suite="published"), RunOptions())
    parts = [shard(jobs, index, 3) for index in (1, 2, 3)]
    assert sorted(job.order for part in parts for job in part) == list(range(92))
    assert [sum("16m" in job.case.name for job in part) for part in parts] == [1, 1, 1]


def pytest_in(cli, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--junitxml", "p.xml", *arguments]
    done = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True)
    cases = ElementTree.parse(cli.folder / "p.xml").iter("testcase")
    return done, {case.get("name"): found.get("value") for case in cases for found in case.iter("property")}


@pytest.mark.slow
def test_pytest_with_two_workers_gives_the_same_results(cli, write):
    write([row_case("good"), row_case("bad", pin=[0, 0]), row_case("integers", dtype="int32")])
    expected = cli.results("cases.json", "--suite", "slice", code=1)
    done, statuses = pytest_in(cli, "-n", "2", "--gscheck", "--gscheck-suite", "slice")
    assert statuses == {f"{name}[ort]": result["status"] for name, result in expected.items()}
    assert (done.returncode, "got 50, expected 0" in done.stdout) == (1, True)


@pytest.mark.slow
def test_pytest_takes_a_baseline(cli, write):
    write([row_case("good"), row_case("bad", pin=[0, 0]), row_case("integers", dtype="int32")])
    cli("run", "cases.json", "--baseline", "known.json", "--update-baseline")
    done, _ = pytest_in(cli, "--gscheck", "--gscheck-baseline=known.json", "--gscheck-strict")
    assert "1 passed, 1 skipped, 1 xfailed" in done.stdout


@pytest.mark.slow
def test_pytests_exit_codes(cli, write):
    write([row_case("good"), row_case("integers", dtype="int32")])
    done, _ = pytest_in(cli, "--gscheck", "--gscheck-backend", "py:absent.py:f")
    assert "2 failed" in done.stdout
    assert "cannot read absent.py" in done.stdout
    assert pytest_in(cli, "--gscheck", "-k", "integers")[0].returncode == 5  # Nothing is judged.
    assert pytest_in(cli, "--gscheck-strict")[0].returncode == 4
    assert pytest_in(cli)[0].returncode == 5  # Without an option, the plugin collects nothing.


def test_shell_completion(cli):
    words = {"_GSCHECK_COMPLETE": "bash_complete", "COMP_WORDS": "gscheck run --suite p", "COMP_CWORD": "3"}
    assert cli(env=words).stdout.split() == ["plain,pad", "plain,published"]


def test_help_loads_nothing_heavy(cli):
    loaded = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not {"numpy", "rich", "onnx", "jsonschema"} & set(loaded.split())
