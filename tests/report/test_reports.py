import base64
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from gscheck import bundled
from gscheck.report import json_report
from gscheck.report.json_reader import read_report
from tests.support import needs
from tests.support.cases import row_case, tensor

HOSTILE = '<script>[red]&"\x1b[2J\x07`|*b*\ud800'
SHOWN = '<script>[red]&"\\x1b[2J\\x07`|*b*\\ud800'
ALL_REPORTS = ["--junit", "r.xml", "--html", "r.html", "--json", "r.json", "--markdown", "r.md"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


def test_a_hostile_name_stays_text_everywhere(cli, write):
    write([row_case(HOSTILE, pin=[0, 0]), row_case(HOSTILE + "2", pin=[0, 0])])
    said = cli("run", "cases.json", "-b", "<em>*b*|@x=ort", *ALL_REPORTS, code=1).stdout
    assert SHOWN in said
    for text in (said, *((cli.folder / name).read_text() for name in ALL_REPORTS[1::2])):
        assert not re.search("[\x1b\x07]", text)
    assert next(ElementTree.parse(cli.folder / "r.xml").iter("testcase")).get("name").startswith(SHOWN)
    page = Page((cli.folder / "r.html").read_text())
    assert SHOWN in page.text
    assert len(page.all("script")) == 1
    rendered = Page(MarkdownIt().enable("table").render((cli.folder / "r.md").read_text()))
    assert SHOWN in rendered.text
    assert "(2 cases on <em>*b*|@x)" in rendered.text
    assert rendered.all("script") == rendered.all("em") == []
    report = json.loads((cli.folder / "r.json").read_text())
    jsonschema.validate(report, bundled.schema("report"))
    assert report["results"][0]["case"] == HOSTILE


def test_every_report_names_the_fault(cli):
    kernel = "mine=" + needs.faulty_kernel("far_weights_lost")
    said = cli("run", "--suite", "edge", "-k", "sentinel", "-b", kernel, *ALL_REPORTS, code=1).stdout
    for text in (said, *((cli.folder / name).read_text() for name in ALL_REPORTS[1::2])):
        assert "far_weights_lost" in text.replace(kernel.removeprefix("mine="), "")


@pytest.mark.slow
def test_the_page_stays_small_and_shows_one_wrong_element_among_millions(cli, write):
    inputs = {"x": tensor([1, 1, 4, 4]), "grid": tensor([1, 1500, 1500, 2], {"kind": "random"})}
    write([{"name": "huge", "inputs": inputs, "outputs": {"y": tensor([1, 1, 1500, 1500])}}])
    write(
        "import gscheck\ndef f(*a, **k):\n    y = gscheck.grid_sample(*a, **k)\n    y[0, 0, 777, 1] += 1\n    return y",
        "k.py",
    )
    cli("run", "cases.json", "-b", "py:k.py:f", *ALL_REPORTS, code=1)
    assert (cli.folder / "r.html").stat().st_size < 30_000
    (picture,) = json.loads((cli.folder / "r.json").read_text())["pictures"]
    assert bytes.fromhex(picture["error"]["levels"]).index(62) == 20 * 40
    assert sum(wrong for *_, wrong in picture["scatter"]["points"]) == 1
    page = Page((cli.folder / "r.html").read_text())
    links = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert base64.b64decode(page.all("img")[0]["src"].partition(",")[2]).startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_page_works_in_a_browser(cli, write):
    chromium = shutil.which("chromium") or needs.missing("chromium", "it is not on the PATH")
    write([row_case("good"), row_case("bad", pin=[0, 0]), row_case(HOSTILE, pin=[0, 0])])
    cli("run", "cases.json", "--html", "r.html", code=1)
    # Drive the page as a user would. Its policy allows its own script alone, so this copy goes without it.
    drive = """<script>addEventListener("load", () => {
      const seen = () => document.getElementById("count").value, form = document.getElementById("filters");
      const log = [seen(), [...document.images].every((image) => image.naturalWidth > 0)];
      form.querySelector("[value=pass]").click(); log.push(seen());
      document.getElementById("text").value = "BAD"; form.dispatchEvent(new Event("input")); log.push(seen());
      document.title = log.join(";");
    })</script>"""
    text = (cli.folder / "r.html").read_text()
    write(re.sub("<meta http-equiv[^>]*>", "", text) + drive, "driven.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    if os.geteuid() == 0:
        flags += " --no-sandbox"

    def dom(address):
        command = [
            chromium,
            *flags.split(),
            f"--user-data-dir={cli.folder / 'profile'}",
            f"file://{cli.folder}/{address}",
        ]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    assert "<title>3 of 3 cases;true;2 of 3 cases;1 of 3 cases</title>" in dom("driven.html")
    assert '<details id="r2-0" open="">' in dom("r.html#r2-0")


@pytest.mark.parametrize(
    "arguments", [["run", "--suite", "slice", "-v", "--json", "r.json"], ["validate", "cases.json"]]
)
@pytest.mark.slow
def test_a_closed_pipe_changes_nothing(cli, write, arguments):
    write([row_case(str(n), colour=1) for n in range(2000)])
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(cli.command(*arguments), cwd=cli.folder, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (cli.folder / "r.json").exists() == ("run" in arguments)


@pytest.mark.slow
def test_the_json_report_has_the_keys_of_its_schema_and_reads_back_whole(cli, write):
    write([row_case("good"), row_case("bad", pin=[0, 0])])
    report = cli.report("cases.json", code=1)
    schema = bundled.schema("report")
    assert report.keys() == schema["properties"].keys()
    assert report["results"][1].keys() == schema["$defs"]["result"]["properties"].keys()
    run = read_report(cli.folder / "report.json")
    assert json.loads(json_report.render(run)) == report
    assert all(hasattr(run.results[1], key.replace("failedV", "failed_v")) for key in report["results"][1])
