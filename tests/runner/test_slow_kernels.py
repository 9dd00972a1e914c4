"""A kernel that is only slow, or that compiles first, is not blamed. One that hangs still is."""

import json

import pytest

from tests.support import needs
from tests.support.cases import row_case, tensor

pytestmark = pytest.mark.slow

LOOPS_OVER_THE_BATCH = "time.sleep(len(x) / 1000)"
HANGS_ON_A_LARGE_BATCH = ("len(x) > 65535", "time.sleep(600)")


def batch_case(batch):
    data = {"kind": "linspace", "start": -1, "end": 1}
    inputs = {"x": tensor([batch, 1, 2, 2], data), "grid": tensor([batch, 1, 1, 2], data)}
    return {"name": f"batch_of_{batch}", "inputs": inputs, "outputs": {"y": tensor([batch, 1, 1, 1])}}


def outcomes(results):
    return [(result["status"], result["category"] or result["failure"]) for result in results.values()]


def test_a_case_that_is_too_large_for_the_pace_is_skipped_even_under_strict(cli, write, script):
    write([row_case(), batch_case(66049), batch_case(65536), batch_case(100)])
    arguments = ["cases.json", *script(LOOPS_OVER_THE_BATCH), "--timeout", 3, "--strict", "--baseline", "known.json"]
    results = cli.results(*arguments, "--update-baseline")
    assert outcomes(results) == [("pass", None), ("skip", "slow"), ("skip", "slow"), ("pass", None)]
    assert json.loads((cli.folder / "known.json").read_text())["entries"] == []


@pytest.mark.parametrize(
    ("step", "options"), [(HANGS_ON_A_LARGE_BATCH, []), (LOOPS_OVER_THE_BATCH, ["--run-skipped", "slow"])]
)
def test_a_hang_on_a_large_case_is_still_an_error(cli, write, script, step, options):
    write([row_case(), batch_case(66049)])
    results = cli.results("cases.json", *script(step), "--timeout", 2, *options, code=1)
    assert outcomes(results) == [("pass", None), ("error", "timeout")]


def test_the_default_suites_do_not_keep_a_slow_kernel_for_minutes(cli, script):
    """The last of these cases is well within the time limit, but the suites have many like it."""
    ids = ["core::rank4_f32_linear_border_aligned_scattered"]
    ids += [f"edge::rank4_f32_linear_zeros_unaligned_batch_of_{batch}" for batch in (4096, 16384)]
    results = cli.results(*(word for each in ids for word in ("--case", each)), *script(LOOPS_OVER_THE_BATCH))
    assert outcomes(results) == [("pass", None), ("pass", None), ("skip", "slow")]


def test_the_first_call_may_compile(cli, write, script):
    write([row_case("first"), row_case("second")])
    results = cli.results("cases.json", *script("time.sleep(3)"), "--timeout", 2, code=1)
    assert outcomes(results) == [("pass", None), ("error", "timeout")]


def test_a_build_that_is_stopped_releases_its_lock(cli, write, script):
    write([row_case("first"), row_case("second", attrs={"mode": "nearest"})])
    build = "Path('lock').touch()\ntry: time.sleep(600)\nfinally: Path('lock').rename('released')"
    cli("run", "cases.json", *script(("mode == 'nearest'", build)), "--timeout", 2, code=1)
    assert (cli.folder / "released").exists()


def test_inductor_keeps_its_cache_where_it_does_without_gscheck(cli, write, script, monkeypatch):
    needs.backend("torch")
    from torch._inductor.runtime.cache_dir_utils import default_cache_dir

    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    write([row_case()])
    ask = "from torch._inductor.runtime.cache_dir_utils import cache_dir\nPath('cache').write_text(cache_dir())"
    cli("run", "cases.json", *script(ask))
    assert (cli.folder / "cache").read_text() == default_cache_dir()
