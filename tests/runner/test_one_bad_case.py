"""One bad case, or one bad backend, does not cost the whole run."""

import json
import re
import resource
import shlex
import subprocess
from collections import Counter

import numpy as np
import pytest

import gscheck
from gscheck.backends.protocol import BrokenBackendError
from gscheck.core.node import Opset, VariantCall
from gscheck.core.observation import Crashed, GivenUp, Returned
from gscheck.workers.patience import GivingUpExecutor
from tests.support.cases import row_case, tensor
from tests.support.in_process import executor_for


def huge_case(name, elements, **more):
    inputs = {"x": tensor([1, 1, 2], dtype="float64"), "grid": tensor([1, elements, 1], dtype="float64")}
    return {"name": name, "inputs": inputs, "outputs": {"y": tensor([1, 1, elements], dtype="float64")}, **more}


def failures(report, backend="k"):
    return Counter(result["failure"] for result in report["results"] if result["backend"] == backend)


def test_a_case_that_is_too_large_for_the_memory_is_one_error(cli, write):
    write([row_case("before"), huge_case("huge", 2**29, skipGpu={"category": "todo"}), row_case("after")])
    backends = ["-b", "cpu=ort", "-b", "gpu=ort", "-O", "gpu.gpu=true"]
    done = subprocess.run(
        cli.command("run", "cases.json", *backends, "--json", "r.json"),
        cwd=cli.folder,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    assert (done.returncode, done.stderr) == (1, b"")
    results = json.loads((cli.folder / "r.json").read_text())["results"]
    assert [result["status"] for result in results] == ["pass", "pass", "error", "skip", "pass", "pass"]
    assert "too large for this machine's memory" in results[2]["message"]


def test_a_case_that_the_system_would_kill_gscheck_for_is_not_even_built(cli, write, monkeypatch):
    monkeypatch.setattr("gscheck.runner.memory._total_memory", lambda: 10 << 20)
    results = cli.results(write([huge_case("huge", 2**20), row_case()]), code=1)
    assert [result["failure"] for result in results.values()] == ["out of memory", None]


@pytest.mark.parametrize(
    ("action", "failure"), [("os.abort()", "crash"), pytest.param("time.sleep(600)", "timeout", marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_a_backend_that_only_dies_is_given_up(cli, write, script, action, failure):
    write([row_case(str(number)) for number in range(100)])
    report = cli.report(
        "cases.json", *script(action), "-b", "ort", "--timeout", 0.5 if failure == "timeout" else 60, code=1
    )
    assert failures(report) == {failure: 5, "given up": 95}
    assert report["notices"] == ["gave up on k, which did nothing but crash or hang, with 95 cases not run"]
    assert report["summary"]["byBackend"]["ort"]["pass"] == 100


@pytest.mark.slow
def test_a_backend_that_has_worked_and_then_only_dies_is_given_up(cli, write, script):
    write([row_case(str(number)) for number in range(50)])
    wedged = script(("Path('ran').exists()", "os.abort()"), "Path('ran').touch()")
    report = cli.report("cases.json", *wedged, "--baseline", "known.json", "--update-baseline", code=1)
    assert failures(report) == {None: 1, "crash": 5, "given up": 44}
    assert len(json.loads((cli.folder / "known.json").read_text())["entries"]) == 5


@pytest.mark.parametrize("linear_first", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_backend_that_dies_on_one_kind_of_case_is_not_given_up(cli, write, script, linear_first):
    cubic = [row_case(f"cubic_{number}", attrs={"mode": "cubic"}) for number in range(6)]
    linear = [row_case(f"linear_{number}") for number in range(30)]
    write(linear + cubic if linear_first else cubic + linear)
    report = cli.report("cases.json", *script(("mode == 'cubic'", "os.abort()")), code=1)
    assert failures(report) == {"crash": 6, None: 30}


@pytest.mark.slow
def test_fuzz_gives_up_too(cli, script):
    assert "gave up on k" in cli("fuzz", *script("os.abort()"), code=1).stdout


@pytest.mark.parametrize(("option", "count"), [(["-x"], 1), (["--max-failures", "3"], 3)])
@pytest.mark.slow
def test_a_run_stops_after_so_many_new_failures(cli, write, option, count):
    write([row_case("known", pin=[0, 0])])
    cli("run", "cases.json", "--baseline", "known.json", "--update-baseline")
    write([row_case("known", pin=[0, 0]), row_case("good"), *(row_case(str(n), pin=[0, 0]) for n in range(10))])
    summary = cli.summary("cases.json", "--baseline", "known.json", *option, code=1)
    assert summary == {"pass": 1, "fail": count + 1, "known": 1}
    assert "takes no" in cli("run", "cases.json", "--baseline", "b", "--update-baseline", *option, code=2).stderr


@pytest.mark.slow
def test_the_again_line_selects_one_case_even_if_its_name_is_part_of_others(cli, write):
    write([row_case(name, pin=[0, 0]) for name in ("wrap", "WRAP", "wrap_and_crop")])
    again = re.search(r"again: gscheck run (.*)", cli("run", "cases.json", code=1).stdout)[1]
    assert list(cli.results(*shlex.split(again), code=1)) == ["wrap"]


def test_an_id_alone_says_which_fixture_to_read(cli, write):
    write([row_case("a"), row_case("b")])
    assert list(cli.results("--case", "cases.json::b", "--case", "pad::wrap_small")) == ["wrap_small", "b"]
    assert 'did you mean "cases.json::a"' in cli("run", "cases.json", "--case", "a", code=2).stderr


def test_a_variant_that_only_dies_is_given_up_although_the_others_answer():
    class Package:
        info = gscheck.Info("package", "1")

        def run(self, call):
            if call.variant == "broken":
                raise BrokenBackendError("the device is lost")
            return [gscheck.grid_sample(*call.inputs)]

    executor = GivingUpExecutor(executor_for(Package()), other_calls=lambda backend: ())
    call = gscheck.Call.of(
        "GridSample", Opset(20), np.ones((1, 1, 1, 2), np.float32), np.zeros((1, 1, 2, 2), np.float32)
    )
    outcomes = {"sound": [], "broken": []}
    for _ in range(8):
        for variant, kinds in outcomes.items():
            kinds.append(type(executor.ask(VariantCall(**vars(call), variant=variant, tunables={})).outcome))
    assert outcomes == {"sound": [Returned] * 8, "broken": [Crashed] * 5 + [GivenUp] * 3}
