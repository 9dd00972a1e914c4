"""Make the bundled `published` suite from the publisher's GridSample test.json.

Usage: python scripts/import_published.py PATH/TO/test.json

It keeps the names, attributes, numbers, tolerances, skip categories and source references. It leaves out the
publisher's prose, which is the notes and the skip reasons. Every skipped case has a subnormal pixel, so one reason of
our own stands for them all.
"""

import json
import sys
from pathlib import Path

from gscheck.files import write_file
from gscheck.fixture.writing import fixture_bytes

TARGET = Path(__file__).parents[1] / "fixtures" / "suites" / "published.json"
CREDIT = {
    "source": "The GridSample tests of Hugging Face's webgpu-kernels collection",
    "license": "Apache-2.0",
    "notes": "Changed from the original: its notes and skip reasons are left out, and the layout differs.",
}
SKIP_REASON = "The pixel is subnormal, and a GPU may flush it to zero."


def without_prose(case: dict) -> dict:
    kept = dict(case)
    provenance = case.get("provenance", {})
    source_is_a_path = "source" in provenance and " " not in provenance["source"]  # Some sources are sentences.
    if source_is_a_path:
        kept["provenance"] = {key: provenance[key] for key in ("source", "test") if key in provenance}
    else:
        kept.pop("provenance", None)
    if "skipGpu" in case:
        kept["skipGpu"] = {"category": case["skipGpu"]["category"], "reason": SKIP_REASON}
    return kept


def convert(original: dict) -> dict:
    return {
        "$schema": "../../schemas/fixture.schema.json",
        "op": original["op"],
        "provenance": CREDIT,
        "fixtureArrays": original["fixtureArrays"],
        "cases": [without_prose(case) for case in original["cases"]],
    }


if __name__ == "__main__":
    write_file(TARGET, fixture_bytes(convert(json.loads(Path(sys.argv[1]).read_bytes()))))
