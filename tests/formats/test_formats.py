"""Files that each format version was written as. They are never edited, and every release opens them whole."""

import json
import shutil
from pathlib import Path

HERE = Path(__file__).parent


def test_the_files_of_version_1_open_whole(cli):
    shutil.copytree(HERE / "v1", cli.folder, dirs_exist_ok=True)
    assert "2 pins confirmed" in cli("gen", "fixture.json", "--check").stdout
    assert "1 known failure" in cli("run", "fixture.json", "--strict", "--baseline", "baseline.json").stdout
    cli("merge", "report.json", "--json", "again.json")
    old, new = (json.loads((cli.folder / name).read_text()) for name in ("report.json", "again.json"))
    assert all(before.items() <= after.items() for before, after in zip(old["results"], new["results"], strict=True))
    assert all(before.items() <= after.items() for before, after in zip(old["backends"], new["backends"], strict=True))
    assert old["scope"].items() <= new["scope"].items()
    for key in ("summary", "findings", "pictures"):
        assert new[key] == old[key]


def test_a_baseline_of_version_2_opens_whole(cli):
    shutil.copytree(HERE / "v2", cli.folder, dirs_exist_ok=True)
    gate = ["fixture.json", "-O", "gpu=true", "--strict", "--baseline", "baseline.json"]
    assert cli.report(*gate)["summary"]["known"] == 7
    cli("run", *gate, "--update-baseline")
    old, new = (json.loads((folder / "baseline.json").read_text()) for folder in (HERE / "v2", cli.folder))
    assert new["entries"] == old["entries"]
