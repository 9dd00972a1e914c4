import pytest

import gscheck
from gscheck.runner.selection import NO_MATCH
from gscheck.tools.audit.mutants import Weakness
from gscheck.tools.audit.scoring import audit_cases
from tests.support.cases import row_case, tensor


def audit_of(path):
    (audit,) = audit_cases(gscheck.load(path))
    return audit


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
    label = gscheck.load(cli.folder / "cases.json")[0].fixture
    assert audit_of(cli.folder / "cases.json").weak_cases == {
        Weakness.CONSTANT_INPUT: [f"{label}::constant"],
        Weakness.TIGHT_TOLERANCE: [f"{label}::tight"],
        Weakness.LOOSE_TOLERANCE: [f"{label}::loose"],
        Weakness.STALE_PIN: [f"{label}::stale"],
    }
    assert cli("audit", "cases.json").stdout.count("Weak, 1 case") == 4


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


def test_a_usual_tolerance_is_loose_on_a_faint_image(write):
    case = row_case(tolerance=1e-5)
    case["inputs"]["x"]["data"]["values"] = [1e-4, 2e-4, 4e-4, 8e-4]
    assert list(audit_of(write([case])).weak_cases) == [Weakness.LOOSE_TOLERANCE]


def test_a_stale_pin_catches_nothing(write):
    assert audit_of(write([row_case(pin=[0, 0])])).score().caught == 1  # That one is the wrong type.


@pytest.mark.exhaustive
def test_the_written_cases_catch_the_survivors(cli, write):
    write([row_case()])
    said = cli("audit", "cases.json", "--min-score", 100, "-o", "more.json", code=1).stdout
    assert "Coverage: 1 of 162 paths" in said
    assert "survives: cubic_coefficient" in said
    cli("audit", "cases.json", "more.json", "--min-score", 100)
    assert 0 < len(cli.results("more.json", "-b", "numpy")) < 30
    cli("audit", "cases.json", "more.json", "--min-score", 100, "--confined", code=1)
    assert "would overwrite cases.json" in cli("audit", "cases.json", "-o", "cases.json", code=2).stderr


def test_an_operator_with_no_catalogue(cli):
    cli("audit", "--suite", "pad", code=5)


def test_a_selection_of_nothing_is_not_blamed_on_the_operator(cli):
    assert NO_MATCH in cli("audit", "--suite", "edge", "-k", "no_such_case", code=5).stdout
