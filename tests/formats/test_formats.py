"""Files that each format version was written as. They are never edited, and every release opens them whole."""

import json
import shutil
from pathlib import Path

HERE = Path(__file__).parent


def with_keys_of(old, new):
    """`new` without the keys that a later release has added, at any depth."""
    if isinstance(old, dict):
        return {key: with_keys_of(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_files_of_version_1_open_whole(cli):
    shutil.copytree(HERE / "v1", cli.folder, dirs_exist_ok=True)
    assert "2 pins confirmed" in cli("gen", "fixture.json", "--check").stdout
    assert "1 known failure" in cli("run", "fixture.json", "--strict", "--baseline", "baseline.json").stdout
    cli("merge", "report.json", "--json", "again.json")
    old, new = (json.loads((cli.folder / name).read_text()) for name in ("report.json", "again.json"))
    for key in ("results", "backends", "scope", "summary", "findings", "pictures"):
        assert with_keys_of(old[key], new[key]) == old[key]


def test_a_baseline_of_version_2_opens_whole(cli):
    shutil.copytree(HERE / "v2", cli.folder, dirs_exist_ok=True)
    gate = ["fixture.json", "-O", "gpu=true", "--strict", "--baseline", "baseline.json"]
    assert cli.report(*gate)["summary"]["known"] == 7
    cli("run", *gate, "--update-baseline")
    old, new = (json.loads((folder / "baseline.json").read_text()) for folder in (HERE / "v2", cli.folder))
    assert new["entries"] == old["entries"]
