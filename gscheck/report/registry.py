"""The table of report files. Each command that writes reports gets one option for each entry."""

import json
import pkgutil
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gscheck.core.run import Run

_BEGINNING_BYTES = 1024
_JUNIT_BEGINNING = r'(<\?xml[^>]*>\s*)?<testsuites name="gscheck"'
_JSON_BEGINNING = r'\{\s*"schemaVersion": *\d+,\s*"gscheck":'
_HTML_BEGINNING = r"<!doctype html>.*<title>gscheck: "


@dataclass(frozen=True)
class ReportFormat:
    #: The function that turns a `Run` into the file's content, as MODULE:FUNCTION. It is imported only if it is used.
    renderer: str
    help: str
    #: Every report of this format, from any release, begins with this pattern. Only such a file is replaced.
    beginning: str

    def is_format_of(self, path: Path) -> bool:
        try:
            with path.open("rb") as stream:
                start = stream.read(_BEGINNING_BYTES)
        except OSError:
            return False
        return re.match(self.beginning, start.decode(json.detect_encoding(start), "replace"), re.DOTALL) is not None

    def render(self, run: "Run") -> str | bytes:
        content: str | bytes = pkgutil.resolve_name(self.renderer)(run)
        return content


#: List a new format here, under the name of its option, which must be a single word.
FORMATS = {
    "junit": ReportFormat("gscheck.report.junit:render", "Write a JUnit XML report.", _JUNIT_BEGINNING),
    "json": ReportFormat("gscheck.report.json_report:render", "Write a JSON report.", _JSON_BEGINNING),
    "html": ReportFormat("gscheck.report.html.page:render", "Write an HTML report with heat maps.", _HTML_BEGINNING),
    "markdown": ReportFormat("gscheck.report.markdown:render", "Write a Markdown summary.", "### gscheck: "),
}
#: It takes the place of "junit" under `--junit-gate`.
JUNIT_GATE = ReportFormat(
    "gscheck.report.junit:render_gate", "In JUnit, fail exactly the results that fail the run.", _JUNIT_BEGINNING
)
