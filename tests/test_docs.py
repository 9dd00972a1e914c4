"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from gscheck import bundled
from gscheck.ops import BUILT_IN_OPERATORS
from tests.support import needs

PAGES = [
    *sorted(needs.ROOT.glob("*.md")),
    *sorted((needs.ROOT / "docs").glob("*.md")),
    *(needs.ROOT / "gscheck").rglob("*.md"),
]


def runtimes_in(block):
    """The optional runtimes that a block imports, or that it names in a label or in an adapter's file name."""
    modules = needs.ADAPTER_MODULES.items()
    return [runtime for runtime, module in modules if re.search(rf"import {module}|{runtime}(=onnx:|\.py)", block)]


def blocks(language):
    parameters = []
    for page in PAGES:
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)):
            marks = [] if page.stem == "README" or language == "json" else [pytest.mark.slow]
            parameters.append(pytest.param(block, id=f"{page.stem}-{number}", marks=marks))
    return parameters


@pytest.fixture
def shell(tmp_path):
    shutil.copytree(needs.EXAMPLES, tmp_path, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return lambda command, **more: subprocess.run(
        command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True, **more
    )


@pytest.mark.parametrize("block", blocks("console"))
def test_console_examples(shell, block):
    if "wgsl:" in block or "pkg:" in block:
        needs.backend("webgpu")
    if "-b torch" in block:
        needs.backend("torch")
    if "preprocess.py" in block:
        needs.module("PIL")
    if "$ cc " in block:
        needs.c_compiler()
    if "chromium/" in block:
        needs.chromium_example()
    for runtime in runtimes_in(block):
        needs.adapter(runtime)
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        done = shell(command)
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
        assert re.fullmatch(pattern, done.stdout, re.DOTALL), done.stdout
        assert done.stderr == ""
        assert done.returncode == (1 if re.search("FAILED|No Resize", done.stdout) else 0)


@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples(shell, block):
    for runtime in runtimes_in(block):
        needs.adapter(runtime)
    done = shell("python -", input=block)
    assert (done.returncode, done.stderr) == (0, "")
    assert "def grid_sample" not in block or block in (needs.EXAMPLES / "kernel.py").read_text()
    assert "readNetFromONNX" not in block or block in (needs.EXAMPLES / "adapter.py").read_text()


@pytest.mark.parametrize("block", blocks("json"))
def test_protocol_examples(block):
    for line in block.replace("\n ", " ").splitlines():
        jsonschema.validate(json.loads(line), bundled.schema("exec"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_paths_on_the_architecture_page_exist():
    text = (needs.ROOT / "docs" / "architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/.]*)`", text)
    assert len(paths) > 30
    bases = [needs.ROOT / "gscheck", needs.ROOT / "gscheck" / "ops", needs.ROOT]
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []


def test_the_readme_counts_the_faults():
    sentence = re.search(r"can name ([^.]*)\.", (needs.ROOT / "README.md").read_text())[1]
    counts = {name: int(count) for count, name in re.findall(r"(\d+)(?: faults)?\sof\s(\w+)", sentence)}
    assert counts == {each.name: len(each.catalogue.faults) for each in BUILT_IN_OPERATORS if each.catalogue}
