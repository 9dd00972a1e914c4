"""Pretrained models get no false failure. tests/benchmarks/real_models.py runs all of them, on both runtimes."""

import pytest

from tests.support import needs, real_models

pytestmark = pytest.mark.slow


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "precision", "backend"),
    [
        ("resnet", "float32", "ort"),
        ("resnet", "float16", "openvino"),
        ("minilm", "float32", "openvino"),
        ("minilm", "float16", "ort"),
        ("piper_quiet", "float32", "ort"),
        ("unet", "float32", "openvino"),
        ("detector", "float32", "ort"),
    ],
)
def test_no_false_failure(cli, name, precision, backend):
    try:
        model, feeds = real_models.build(name, precision)
    except real_models.Unavailable as reason:
        pytest.skip(str(reason))
    results = cli.results(model, "--feeds", feeds, "-b", needs.backend(backend)).values()
    assert {result["status"] for result in results if result["output"]} == {"pass"}
    assert sum(result["status"] == "pass" for result in results) > 0.95 * len(results)
