"""The `webgpu` and `wgsl:FILE` backends, on whichever adapter this machine has."""

import os

import pytest

from tests.support import needs
from tests.support.cases import random_case, row_case

EXAMPLE = (needs.EXAMPLES / "kernel.wgsl").read_text()


@pytest.fixture(autouse=True)
def _require_an_adapter():
    needs.backend("webgpu")


@pytest.mark.slow
def test_the_published_cases(cli):
    report = cli.report("--suite", "published", "-b", "webgpu")
    assert [report["summary"][status] for status in ("pass", "skip", "unverified")] == [87, 2, 3]
    assert {result["category"] for result in report["results"] if result["status"] == "skip"} == {"permanent"}
    (backend,) = report["backends"]
    assert backend["gpu"]
    assert backend["software"] == ("llvmpipe" in backend["device"] or "SwiftShader" in backend["device"])


@pytest.mark.slow
def test_cases_are_split_to_fit_a_binding(cli, write):
    write([
        random_case("by batch", [9, 2, 5, 4], [9, 3, 3, 2]),
        random_case("by channel", [1, 37, 5, 4], [1, 2, 3, 2], mode="cubic"),
        random_case("by point", [2, 3, 4, 3, 2], [2, 3, 7, 31, 3], "float16"),
        random_case("one plane", [1, 1, 40, 40], [1, 1, 1, 2]),
    ])  # fmt: skip
    results = cli.results("cases.json", "-b", "webgpu", "-O", "max_binding=400")
    assert [result["status"] for result in results.values()] == ["pass", "pass", "pass", "unsupported"]


@pytest.mark.slow
def test_choosing_an_adapter(cli, write):
    write([row_case()])
    device = cli.report("cases.json", "-b", "webgpu", "-O", "adapter=0")["backends"][0]["device"]
    assert device in cli("run", "cases.json", "-b", "webgpu", "-O", f"adapter={device.upper()}").stdout
    assert f"0: {device}" in cli("run", "cases.json", "-b", "webgpu", "-O", "adapter=abacus", code=3).stderr


@pytest.mark.slow
def test_no_adapter_and_no_wgpu_say_what_to_install(cli, write, monkeypatch):
    write([row_case()])
    hidden = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES", "__EGL_VENDOR_LIBRARY_FILENAMES"], "/absent.json")
    assert "apt-get install mesa-vulkan-drivers" in cli("run", "cases.json", "-b", "webgpu", env=hidden, code=3).stderr
    write("import sys; sys.modules['wgpu'] = None", "hide/sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", "hide", prepend=os.pathsep)
    assert "pip install wgpu" in cli("run", "cases.json", "-b", "webgpu", code=3).stderr


@pytest.mark.slow
def test_requirements_are_compared_with_the_device(cli, write):
    write(
        [row_case(str(size), requires={"limits": {"maxComputeWorkgroupStorageSize": size}}) for size in (1024, 2**30)]
    )
    results = cli.results("cases.json", "-b", "webgpu")
    assert [result["status"] for result in results.values()] == ["pass", "skip"]


@pytest.mark.slow
def test_a_shader_runs_what_it_says_it_supports(cli, write):
    write(EXAMPLE, "k.wgsl")
    write([row_case("a"), row_case("b", attrs={"mode": "cubic"}), row_case("c", dtype="float16")])
    messages = [result["message"] for result in cli.results("cases.json", "-b", "wgsl:k.wgsl").values()]
    assert messages == ["", "takes mode linear, got cubic", "takes dtype float32, got float16"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guard", "words"),
    [
        ("i >= params.count - 1u", "1 of 2 elements never written, the first at y[0,0,0,1]"),
        ("i > params.count", "overrun: 1 element written past the end"),
    ],
)
def test_unwritten_elements_and_overruns_are_named(cli, write, guard, words):
    write(EXAMPLE.replace("i >= params.count", guard), "k.wgsl")
    write([row_case(xs=[0, 9])])
    result = cli.results("cases.json", "-b", "wgsl:k.wgsl", code=1)["row"]
    assert result["status"] == "fail"
    assert words in result["message"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("let t = p - floor(p);", "let t = q - floor(p);"), ("let image = i / params.points;", "let image = = i;")],
)
@pytest.mark.slow
def test_a_compile_error_shows_the_shaders_own_line(cli, write, old, new):
    write(EXAMPLE.replace(old, new), "k.wgsl")
    write([row_case()])
    line = EXAMPLE[: EXAMPLE.index(old)].count("\n") + 1
    stderr = cli("run", "cases.json", "-b", "wgsl:k.wgsl", code=3).stderr
    assert f"k.wgsl:{line}:" in stderr
    assert new in stderr


def test_a_misspelt_directive(cli, write):
    write(EXAMPLE.replace("mode=linear", "mode=liner"), "k.wgsl")
    write([row_case()])
    assert 'k.wgsl:2: unknown mode "liner"' in cli("run", "cases.json", "-b", "wgsl:k.wgsl", code=3).stderr


@pytest.mark.slow
def test_a_known_overrun_does_not_hide_wrong_values(cli, write):
    overrunning = EXAMPLE.replace("i >= params.count", "i > params.count")
    run_with_baseline = ["run", write([row_case()]), "-b", "wgsl:k.wgsl", "--baseline", "known.json"]
    write(overrunning, "k.wgsl")
    cli(*run_with_baseline, "--update-baseline")
    write(overrunning.replace("t.y * bottom", "1.0"), "k.wgsl")
    (result,) = cli.results(*run_with_baseline[1:], code=1).values()
    assert (result["standing"], result["wrong"]) == ("changed", 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("@binding(3)", "@binding(4)", "`params` is binding 4, but gscheck's contract has only bindings 0 to 3"),
        ("read> grid", "read_write> grid", "binding 1 of gscheck's contract is grid, as var<storage, read>"),
        ("fn main(", "fn sample(", "there is no function `main`, which is the entry point of gscheck's contract"),
    ],
)
def test_a_shader_that_breaks_the_contract_is_told_how(cli, write, old, new, cause):
    write(EXAMPLE.replace(old, new), "k.wgsl")
    stderr = cli("run", "--suite", "pad", "-b", "wgsl:k.wgsl", code=3).stderr
    assert cause in stderr
    assert "pkg:" in stderr


@pytest.mark.slow
def test_subgroups_need_their_directive_as_in_a_browser(cli, write):
    write([row_case(requires={"features": ["subgroups"]})])
    shader = EXAMPLE.replace("y[i] =", "y[i] = subgroupMax(0.0) +")
    write(f"enable subgroups;\n{shader}", "k.wgsl")
    assert cli.results("cases.json", "-b", "wgsl:k.wgsl")["row"]["status"] == "pass"
    write(shader, "k.wgsl")
    line = shader[: shader.index("subgroupMax")].count("\n") + 1
    assert f"k.wgsl:{line}:12: `subgroupMax`" in cli("run", "cases.json", "-b", "wgsl:k.wgsl", code=3).stderr
