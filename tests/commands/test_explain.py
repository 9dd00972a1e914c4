import pytest

from tests.support import needs
from tests.support.cases import row_case


def test_it_shows_the_derivation_and_what_the_kernel_gave(cli):
    kernel = "mine=" + needs.faulty_kernel("far_weights_lost")
    said = cli("explain", "edge::linear_border_sentinel_1e7", "-b", kernel).stdout
    lines = [" ".join(line.split()) for line in said.splitlines()]
    for expected in ("y[0,0,0,0]", "(6, 0) (3, 0) (border) 1 80 80", "sum 80", "pin 80", "mine 160, off by 80: wrong"):
        assert expected in lines
    assert "looks like: far_weights_lost" in said


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["cases.json::one", "--index", "1"], 0, "y[0,0,0,1]"),
        (["cases.json", "one", "--index", "y[0,0,0,1]"], 0, "reference               50"),
        (["cases.json", "open"], 0, "anything"),
        (["pad::wrap_small", "-b", "ort"], 0, "accepted"),
        (["published::empty_input_zero_dim"], 0, "is empty"),
        (["cases.json", "one", "--index", "0,0,0,2"], 2, "not an index into [1, 1, 1, 2]"),
        (["cases.json", "onw"], 2, 'did you mean "one"'),
        (["cases.json", "o"], 2, "2 cases match"),
    ],
)
def test_choosing_a_case_and_an_element(cli, write, arguments, code, words):
    write([row_case("one"), row_case("open", xs=["NaN"])])
    assert words in cli("explain", *arguments, code=code).text
