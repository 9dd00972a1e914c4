import pytest

from tests.support.cases import row_case, tensor


def test_weak_cases_are_pointed_out(cli, write):
    constant = row_case("constant")
    constant["inputs"]["x"]["data"] = {"kind": "constant", "value": 1}
    write(
        [
            constant,
            row_case("tight", tolerance=0),
            row_case("loose", tolerance=0.5),
            row_case("stale", pin=[0, 0]),
            row_case("fine"),
        ]
    )
    weak = [block.splitlines() for block in cli("audit", "cases.json").stdout.split("\n\n") if block.startswith("Weak")]
    assert [(heading.split(": ")[1][:20], case.split("::")[1]) for heading, case in weak] == [
        ("a constant input, wh", "constant"),
        ("a tolerance tighter ", "tight"),
        ("a tolerance far loos", "loose"),
        ("a pin that the refer", "stale"),
    ]


def test_it_counts_the_combinations_that_the_cases_cover(cli, write):
    case = {
        "name": "line",
        "inputs": {"x": tensor([1, 3, 8], {"kind": "random"}), "grid": tensor([1, 64, 1], {"kind": "grid"})},
        "outputs": {"y": tensor([1, 3, 64])},
    }
    said = cli("audit", write([case]), "-v").stdout
    # The case has a class on 14 dimensions: 5 of the path, 4 sizes, their relation, and 4 of the data.
    assert f"pairs of classes: {14 * 13 // 2} of " in said
    assert "special values on each shape: 0 of " in said
    assert "    rank: 4; 5\n" in said
    assert "    channels: 1; 2; 4; " in said


def test_a_usual_tolerance_is_loose_on_a_faint_image(cli, write):
    case = row_case(tolerance=1e-5)
    case["inputs"]["x"]["data"]["values"] = [1e-4, 2e-4, 4e-4, 8e-4]
    assert "a tolerance far looser" in cli("audit", write([case])).stdout


def test_a_stale_pin_catches_nothing(cli, write):
    assert "Faults: 1 of" in cli("audit", write([row_case(pin=[0, 0])])).stdout  # the wrong type alone


@pytest.mark.slow
def test_the_written_cases_catch_the_survivors(cli, write):
    write([row_case()])
    said = cli("audit", "cases.json", "--min-score", 100, "-o", "more.json", code=1).stdout
    assert "Coverage: 1 of 162 paths" in said
    assert "survives: cubic_coefficient" in said
    assert "Score: 100% of the catalogue" in cli("audit", "cases.json", "more.json", "--min-score", 100).stdout
    assert 0 < len(cli.results("more.json", "-b", "numpy")) < 30
    cli("audit", "cases.json", "more.json", "--min-score", 100, "--confined", code=1)
    assert "would overwrite cases.json" in cli("audit", "cases.json", "-o", "cases.json", code=2).stderr


def test_an_operator_with_no_catalogue(cli):
    cli("audit", "--suite", "pad", code=5)
