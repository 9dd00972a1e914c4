"""How a backend offers a kernel to `gscheck bench`.

A built-in backend may have a method `stopwatch(call)`, which returns a context manager. Entering it does all that is
not the kernel's own work, such as creating a session, compiling and copying the inputs. It gives a `Stopwatch`.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gscheck.model.dtypes import Array


class Stopwatch(NamedTuple):
    time_one_run: Callable[[], float]  # It runs the kernel to its end, and returns the seconds that it took.
    method: str  # What is timed, and by which clock. It follows the word "timed" in reports.
    #: Runs the kernel once more, in the session or the buffers in which it was timed, and returns its outputs. It is
    #: None if the backend's `run` meets all the state that the timed runs left.
    run_for_outputs: Callable[[], Sequence[Array]] | None = None


def host_stopwatch(
    run: Callable[[], object], method: str, run_for_outputs: Callable[[], Sequence[Array]] | None = None
) -> Stopwatch:
    """For a function that returns only once the kernel has finished."""

    def time_one_run() -> float:
        began = time.perf_counter()
        run()
        return time.perf_counter() - began

    return Stopwatch(time_one_run, method, run_for_outputs)
