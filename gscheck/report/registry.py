"""The table of report files. `run` and `merge` get one option for each entry."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gscheck.model.run import Run


@dataclass(frozen=True)
class ReportFormat:
    #: The function that turns a `Run` into the file's content, as MODULE:FUNCTION. It is imported only if it is used.
    renderer: str
    help: str

    def render(self, run: "Run") -> str | bytes:
        content: str | bytes = pkgutil.resolve_name(self.renderer)(run)
        return content


#: List a new format here, under the name of its option, which must be a single word.
FORMATS = {
    "junit": ReportFormat("gscheck.report.junit:render", "Write a JUnit XML report."),
    "json": ReportFormat("gscheck.report.json_report:render", "Write a JSON report."),
    "html": ReportFormat("gscheck.report.html.page:render", "Write an HTML report with heat maps."),
    "markdown": ReportFormat("gscheck.report.markdown:render", "Write a Markdown summary."),
}
#: It takes the place of "junit" under `--junit-gate`.
JUNIT_GATE = ReportFormat("gscheck.report.junit:render_gate", "In JUnit, fail exactly the results that fail the run.")
