"""The exec example in docs/examples/chromium, with the real browser."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import gscheck
from gscheck.backends.registry import parse_backend
from gscheck.workers.worker import Worker
from tests.support import needs
from tests.support.cases import GRID_SAMPLE, row_case, tensor

pytestmark = pytest.mark.slow

OWN_SHADER = needs.ROOT / "gscheck" / "backends" / "per_operator" / "gridsample.wgsl"
FIRST_KERNEL = (needs.EXAMPLES / "kernel.wgsl").read_text()
BOUNDS_CHECK = "    if i >= params.count {\n        return;\n    }\n"


def in_chromium(shader):
    """The arguments that run a shader on SwiftShader, whether or not the machine has a GPU."""
    command = ["node", str(needs.chromium_example()), str(shader), "--use-webgpu-adapter=swiftshader"]
    return ["-b", f"browser=exec:{shlex.join(command)}"]


def edited_kernel(old, new):
    assert FIRST_KERNEL.count(old) == 1
    return FIRST_KERNEL.replace(old, new)


def random_case(name, x_shape, grid_shape, **attrs):
    random = {"kind": "random"}
    return {
        "name": name,
        "attrs": attrs,
        "inputs": {"x": tensor(x_shape, random), "grid": tensor(grid_shape, random)},
        "outputs": {"y": tensor([*x_shape[:2], *grid_shape[1:-1]])},
    }


def test_the_built_in_shader_passes_in_each_rank_mode_and_padding(cli, write):
    cases = [
        random_case("rank3", [2, 3, 7], [2, 5, 1], mode="cubic", padding_mode="reflection"),
        random_case("rank4", [2, 3, 4, 7], [2, 5, 6, 2], mode="nearest", padding_mode="border", align_corners=1),
        random_case("rank5", [2, 3, 4, 5, 7], [2, 2, 3, 4, 3]),
        random_case("rank6", [2, 3, 2, 3, 4, 5], [2, 1, 2, 3, 4, 4], align_corners=1),
        random_case("empty_output", [1, 1, 2, 2], [1, 0, 3, 2], mode="nearest"),
        # This takes 65,600 workgroups, which is more than one dimension holds.
        random_case("two_rows_of_workgroups", [1, 64, 3], [1, 65_600, 1], mode="nearest"),
    ]
    report = cli.report(write(cases), *in_chromium(OWN_SHADER))
    assert [result["status"] for result in report["results"]] == ["pass"] * len(cases)
    (backend,) = report["backends"]
    assert backend["name"] == "gridsample.wgsl"
    assert re.fullmatch(r"\(\w*Chrome/[\d.]+\)", backend["version"])
    assert "SwiftShader" in backend["device"]
    assert (backend["gpu"], backend["software"]) == (True, True)


def test_what_the_shader_or_the_adapter_cannot_do_is_declined(cli, write):
    shader = write("// gscheck: mode=linear\n" + OWN_SHADER.read_text(), "linear.wgsl")
    cases = [
        row_case("linear"),
        row_case("cubic", attrs={"mode": "cubic"}),
        row_case("half", dtype="float16"),
        row_case("double", dtype="float64"),
    ]
    results = cli.results(write(cases), *in_chromium(shader))
    assert {name: (result["status"], result["message"]) for name, result in results.items()} == {
        "linear": ("pass", ""),
        "cubic": ("unsupported", "takes mode linear, got cubic"),
        "half": ("unsupported", "float16 needs shader-f16, which this adapter lacks"),
        "double": ("unsupported", "takes dtype float32 or float16, got float64"),
    }


def test_wrong_missing_and_stray_writes_are_reported(cli, write):
    # The number of points selects the mistake, so that one browser serves all the cases.
    mistakes = """
    if params.count == 3u { y[i] = 1.0; return; }
    if params.count == 4u && i == 2u { return; }
    if params.count == 5u { y[params.count] = 0.0; }
    """
    shader = write(edited_kernel(BOUNDS_CHECK, BOUNDS_CHECK + mistakes), "wrong.wgsl")
    cases = [row_case(name, xs=[0] * count) for count, name in enumerate(["right", "wrong", "missing", "stray"], 2)]
    results = cli.results(write(cases), *in_chromium(shader), code=1)
    assert [result["status"] for result in results.values()] == ["pass", "fail", "error", "error"]
    assert "never wrote y[2], of 4 elements" in results["missing"]["message"]
    assert "wrote past the end of y" in results["stray"]["message"]


def test_chromium_refuses_a_shader_that_wgpu_accepts(cli, write):
    write(edited_kernel(BOUNDS_CHECK, BOUNDS_CHECK + "    workgroupBarrier();\n"), "lax.wgsl")
    cases = write([row_case()])
    stderr = cli("run", cases, *in_chromium("lax.wgsl"), code=3).stderr
    assert "lax.wgsl:25:5: 'workgroupBarrier' must only be called from uniform control flow" in stderr
    assert "25 |     workgroupBarrier();" in stderr

    needs.backend("webgpu")
    assert cli.results(cases, "-b", "wgsl:lax.wgsl")["row"]["status"] == "pass"


def test_experimental_extensions_are_refused_as_in_an_ordinary_browser(cli, write):
    shader = write("enable chromium_disable_uniformity_analysis;\n" + FIRST_KERNEL, "experimental.wgsl")
    assert "is not allowed" in cli("run", write([row_case()]), *in_chromium(shader), code=3).stderr


def test_a_missing_browser(cli, write):
    stderr = cli("run", write([row_case()]), *in_chromium(OWN_SHADER), "-O", "browser=absent", code=3).stderr
    assert 'cannot run "absent" (ENOENT); install Chromium' in stderr


def test_a_missing_shader(cli, write):
    stderr = cli("run", write([row_case()]), *in_chromium("absent.wgsl"), code=3).stderr
    assert "cannot read absent.wgsl (ENOENT)" in stderr


def processes_that_name(folder):
    """The command line of each process that names this folder, by process id."""
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,args="], capture_output=True, text=True, check=True).stdout
    rows = [line.split(maxsplit=1) for line in listing.splitlines() if str(folder) in line]
    return {int(pid): command for pid, command in rows}


def network_sockets_of(pids):
    """The inodes of the TCP and UDP sockets that these processes have open."""
    tables = [*Path("/proc/net").glob("tcp*"), *Path("/proc/net").glob("udp*")]
    sockets = {f"socket:[{row.split()[9]}]" for table in tables for row in table.read_text().splitlines()[1:]}
    opened = set()
    for pid in pids:
        with contextlib.suppress(OSError):  # A process may end meanwhile, and a sandboxed one hides its files.
            opened.update(str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir())
    assert opened
    return opened & sockets


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def temporary_folder(tmp_path):
    """A TMPDIR whose path is too long for a Unix socket."""
    folder = tmp_path / ("temporary" * 12)
    folder.mkdir()
    return folder


def assert_nothing_is_left(tmp_path, temporary_folder):
    wait_until(lambda: not processes_that_name(tmp_path))
    assert list(temporary_folder.iterdir()) == []


def test_a_crash_of_the_gpu_process_costs_one_case(write, tmp_path, temporary_folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_folder))
    (case,) = gscheck.load(write([row_case()]))
    call = GRID_SAMPLE.call(case.node)
    _, backend = in_chromium(write(FIRST_KERNEL, "kernel.wgsl"))
    with contextlib.closing(Worker(parse_backend(backend))) as worker:
        assert "Chrome/" in worker.backend.info.version
        (gpu_process,) = [pid for pid, line in processes_that_name(tmp_path).items() if "--type=gpu-process" in line]
        os.kill(gpu_process, signal.SIGKILL)
        assert "the WebGPU device was lost" in worker.ask(call).outcome.message
        assert worker.ask(call).outcome.outputs[0].ravel().tolist() == [25, 50]
    assert_nothing_is_left(tmp_path, temporary_folder)


def test_nothing_is_left_when_gscheck_is_killed(cli, write, tmp_path, temporary_folder):
    command = cli.command("run", *in_chromium(write(FIRST_KERNEL, "kernel.wgsl")))
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary_folder)}) as runner:
        try:
            wait_until(lambda: any("--type=renderer" in line for line in processes_that_name(tmp_path).values()))
        finally:
            runner.kill()
    assert_nothing_is_left(tmp_path, temporary_folder)


@pytest.mark.parametrize("ending", ["stdin closed", "harness terminated", "browser killed"])
def test_the_harness_opens_no_port_and_cleans_up_by_itself(write, tmp_path, temporary_folder, ending):
    if not Path("/proc/net").is_dir():
        pytest.skip("only Linux lists a process's sockets in /proc")
    command = ["node", needs.chromium_example(), write(FIRST_KERNEL, "kernel.wgsl")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary_folder)}, text=True, **pipes) as harness:
        print('{"type": "hello", "protocol": 1, "options": {}}', file=harness.stdin, flush=True)
        assert "Chrome/" in harness.stdout.readline()
        assert network_sockets_of(processes_that_name(tmp_path)) == set()

        if ending == "stdin closed":
            harness.stdin.close()
            assert (harness.stderr.read(), harness.wait()) == ("", 0)
        elif ending == "harness terminated":
            harness.terminate()
            assert "stopped by SIGTERM" in harness.stderr.read()
        else:
            browser = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(harness.pid)]))
            os.kill(browser, signal.SIGKILL)
            assert "the browser ended (SIGKILL)" in harness.stderr.read()
    assert_nothing_is_left(tmp_path, temporary_folder)
