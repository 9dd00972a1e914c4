"""Write the table of docs/preprocessing.md, by running `identify` on each library's calls.

Usage: python -m scripts.make_library_table

That Python needs gscheck, OpenCV, Pillow, SciPy and torchvision.
"""

import importlib
import re
from pathlib import Path

import numpy as np

from gscheck.backends.python_function import FunctionBackend
from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.backend import Info
from gscheck.diagnose.measured.filters import describe_filter
from gscheck.files import write_file
from gscheck.tools.identify.model import build_model, difference_of
from gscheck.tools.identify.search import identify_function
from gscheck.tools.identify.subject import Function, NoImageError
from gscheck.workers.in_process import InProcessExecutor
from scripts.library_calls import CALLS, LIBRARIES

PAGE = Path(__file__).parents[1] / "docs" / "preprocessing.md"
SHAPE, SIZE = (480, 640, 3), (240, 224)
HEADING = "| Call | Resize | Largest difference |\n|---|---|---|\n"


def identified(function, shape, dtype):
    executor = InProcessExecutor(parse_backend("py:library:call"), FunctionBackend(function, Info("call", "")))
    return identify_function(Function("the call", executor, np.dtype(dtype)), shape)


def row(call):
    try:
        answer = identified(call.function(*SIZE), SHAPE, "uint8")
        scale = 1
    except NoImageError:
        answer = identified(call.function(*SIZE), SHAPE, "float32")
        scale = 255
    ort = parse_backend("ort")
    found = difference_of(build_model(answer), answer, InProcessExecutor(ort, start_backend(ort)))
    difference = f"{scale * found.largest:.0f}"

    attributes = answer.resize.attributes.items()
    words = ", ".join(
        f"`{value}`" if isinstance(value, str) else f"`{name}={value}`" for name, value in attributes if value
    )
    if not answer.is_a_resize:
        filter = describe_filter(answer.axes[-1].filter).partition(" (")[0]
        words = f"**None.** It is {filter}. The nearest is {words}"
    elif answer.matches[0].differs_on_ties:
        difference = "0, but for ties"
    return f"| `{call.code}` | {words} | {difference} |\n"


def versions():
    packages = {name: importlib.import_module(module.partition(".")[0]) for name, (module, _, _) in LIBRARIES.items()}
    return ", ".join(f"{name} {package.__version__.partition('+')[0]}" for name, package in packages.items())


def main():
    table = HEADING + "".join(map(row, CALLS.values())) + f"\nThe versions are {versions()}.\n"
    write_file(PAGE, re.sub(re.escape(HEADING) + ".*", lambda _: table, PAGE.read_text(), flags=re.DOTALL))


if __name__ == "__main__":
    main()
