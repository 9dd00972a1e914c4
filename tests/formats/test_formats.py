"""Files that each format version was written as. They are never edited, and every release opens them whole."""

import json
import shutil
import sys
from pathlib import Path

import gscheck

HERE = Path(__file__).parent
#: It gives the replies of the recorded session, and keeps the messages that it gets. 25 and 40 are the case's answer.
REPLAYING_PROGRAM = """
import array, json, pathlib, sys

replies = pathlib.Path("exec.jsonl").read_text().splitlines()[1::2]
for line, reply in zip(sys.stdin, replies):
    with open("received.jsonl", "a") as log:
        log.write(line)
    for output in json.loads(line).get("outputs", []):
        pathlib.Path(output["path"]).write_bytes(array.array("f", [25, 40]).tobytes())
    print(reply, flush=True)
"""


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
    cli("run", "fixture.json", "--strict", "--baseline", "baseline.json", "--json", "now.json")
    assert json.loads((cli.folder / "now.json").read_text())["summary"]["known"] == 1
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


def test_an_export_of_the_first_release_imports_whole(cli):
    shutil.copytree(HERE / "v1", cli.folder, dirs_exist_ok=True)
    cli("import", "export", "-o", "back.json")
    original, imported = (gscheck.load(cli.folder / name) for name in ("fixture.json", "back.json"))
    assert [contents_of(case) for case in imported] == [contents_of(case) for case in original]


def contents_of(case):
    return case.name, case.node.attrs, [(each.dtype, each.array().tolist()) for each in case.node.tensors]


def test_a_session_of_exec_protocol_1_still_takes_place(cli, write):
    """In the recording, FOLDER stands for the temporary folder."""
    shutil.copytree(HERE / "v1", cli.folder, dirs_exist_ok=True)
    write(REPLAYING_PROGRAM, "program.py")
    cli("run", "fixture.json", "-k", "between", "-b", f"exec:{sys.executable} program.py")

    def without_paths(entries):
        return {key: value for key, value in entries.items() if key not in ("path", "model", "gscheck")}

    def messages(name):
        return [json.loads(line, object_hook=without_paths) for line in (cli.folder / name).read_text().splitlines()]

    recorded = messages("exec.jsonl")[::2]
    assert with_keys_of(recorded, messages("received.jsonl")) == recorded
