"""Keep a function under `torch.compile` compiled in every case, so that a pass is true of the compiled code.

Left alone, PyTorch goes back to the eager code for the rest of the process in three situations: after a few
recompilations, after one call that it could not trace, and after a failed compilation if errors are suppressed.

Any backend may use `torch.compile`. Nothing here imports PyTorch, so the others pay nothing.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")

_DYNAMO = "torch._dynamo"
#: The settings go by the names that PyTorch had before 2.7, which later releases take too.
_SETTINGS = {
    "cache_size_limit": sys.maxsize,
    "accumulated_cache_size_limit": sys.maxsize,
    "fail_on_recompile_limit_hit": True,
    "suppress_errors": False,
}


def run_compiled(run: Callable[[], _Answer]) -> _Answer:
    untraced_before = _untraced_frames()
    try:
        return _without_limits(run)
    except Exception as error:
        if is_tracing_error(error):  # The compiler has not given the function up, or it would not have raised this.
            untraced_before = _untraced_frames()
        raise
    finally:
        # A call that makes no graph, such as one that declines its case, marks the function as never to be compiled.
        if _untraced_frames() > untraced_before:
            sys.modules[_DYNAMO].reset()


def is_tracing_error(error: Exception) -> bool:
    """Whether `torch.compile` raised this. Its message then quotes the error that the eager code would raise."""
    return type(error).__module__ == f"{_DYNAMO}.exc"


def _without_limits(run: Callable[[], _Answer]) -> _Answer:
    dynamo: Any = sys.modules.get(_DYNAMO)
    if dynamo is None:
        return run()  # If this call is the first to compile something, no limit is near.
    with dynamo.config.patch({name: value for name, value in _SETTINGS.items() if hasattr(dynamo.config, name)}):
        try:
            return run()
        except Exception as error:
            if type(error).__name__ != "FailOnRecompileLimitHit":
                raise
        dynamo.reset()  # The function has a limit of its own, and this starts the count again.
        return run()


def _untraced_frames() -> int:
    """How often the compiler has looked at a function and made no graph of it."""
    utils = sys.modules.get(f"{_DYNAMO}.utils")
    return int(utils.counters["frames"]["total"] - utils.counters["stats"]["unique_graphs"]) if utils else 0
