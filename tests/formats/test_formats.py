"""Files that each format version was written as. They are never edited, and every release opens them whole."""

import json
import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("v*")), ids=lambda folder: folder.name)
def test_old_files_open_whole(cli, folder):
    shutil.copytree(folder, cli.folder, dirs_exist_ok=True)
    assert "2 pins confirmed" in cli("gen", "fixture.json", "--check").stdout
    assert "1 known failure" in cli("run", "fixture.json", "--strict", "--baseline", "baseline.json").stdout
    cli("merge", "report.json", "--json", "again.json")
    old, new = (json.loads((cli.folder / name).read_text()) for name in ("report.json", "again.json"))
    assert all(before.items() <= after.items() for before, after in zip(old["results"], new["results"], strict=True))
    assert all(before.items() <= after.items() for before, after in zip(old["backends"], new["backends"], strict=True))
    assert old["scope"].items() <= new["scope"].items()
    for key in ("summary", "findings", "pictures"):
        assert new[key] == old[key]
