"""Whether `identify` is right for each library's calls on 480 by 640 pixels, and how long its command takes.

Usage: python -m tests.benchmarks.identify_libraries [-k PATTERN]

The time to import the library, and to start Python for that, is measured apart and taken off.
"""

import argparse
import functools
import importlib.util
import itertools
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gscheck.tools.identify.subject import NoImageError
from scripts.library_calls import CALLS, LIBRARIES
from scripts.make_library_table import identified
from tests.support.library_resizes import difference_on_a_new_image, is_right

SIZES = ((240, 224), (720, 900))


def timed(*arguments):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    return time.perf_counter() - began, done


@functools.cache
def import_seconds(module):
    code = f"import numpy, time; began = time.perf_counter(); import {module}; print(time.perf_counter() - began)"
    return statistics.median(float(timed("-c", code)[1].stdout) for _ in range(3))


def measure(name, size, dtype, channels_first, folder):
    call, shape = CALLS[name], (3, 480, 640) if channels_first else (480, 640, 3)
    function = call.function(*size, channels_first)
    answer = identified(function, shape, dtype)
    source, model = folder / "call.py", folder / "model.onnx"
    source.write_text(
        f"from scripts.library_calls import CALLS\nresize = CALLS[{name!r}].function(*{size}, {channels_first})"
    )
    command = ["identify", f"{source}:resize", "--shape", str(shape), "--dtype", dtype, "-o", model]
    seconds, done = timed("-m", "gscheck", *command)
    printed = float(re.search(r"Largest difference on .*: (\S+),", done.stdout)[1])
    is_within = difference_on_a_new_image(model, function, shape, dtype) <= printed
    is_correct = is_right(answer, name, grows=size[0] > 480) and done.returncode == (not answer.is_a_resize)
    return is_correct, is_within, seconds - import_seconds(LIBRARIES[call.library][0])


def main():
    parser = argparse.ArgumentParser(description="Run identify on the common libraries.")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the calls whose names match")
    pattern = parser.parse_args().k
    installed = [
        name for name, (module, _, _) in LIBRARIES.items() if importlib.util.find_spec(module.partition(".")[0])
    ]
    names = [name for name, call in CALLS.items() if re.search(pattern, name) and call.library in installed]
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for setting in itertools.product(names, SIZES, ("float32", "uint8"), (False, True)):
            try:
                results.append(measure(*setting, Path(folder)))
            except NoImageError as error:
                print(*setting, str(error).partition("\n")[0])
                continue
            print(*setting, "right: {}, within what was printed: {}, {:.2f} s".format(*results[-1]), flush=True)
    right, within, seconds = zip(*results, strict=True)
    quick = sum(each < 2 for each in seconds)
    print(f"of {len(results)}: {sum(right)} right, {sum(within)} within what was printed, {quick} under 2 s")
    print(f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
