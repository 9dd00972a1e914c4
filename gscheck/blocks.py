"""Work on big arrays in pieces that fit the processor's cache."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

BLOCK_ELEMENTS = 2**17

_MIN_BLOCKS_FOR_THREADS = 4
_MAX_THREADS = 4
_ALLOCATOR_RESERVE_BYTES = 16 * 2**20


def usable_cores() -> int:
    """The cores that this process may run on. Only some systems can restrict that, as Linux does in a container."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def slices(count: int, size: int = BLOCK_ELEMENTS) -> list[slice]:
    """Cut `count` items into slices of at most `size` items."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(work: Callable[[Block], Outcome], blocks: Sequence[Block]) -> list[Outcome]:
    """Apply `work` to each block, on a few threads if there are many (NumPy releases the GIL).

    Infinities and NaNs are ordinary data here, so NumPy's warnings about them are off.
    """

    def work_without_warnings(block: Block) -> Outcome:
        with np.errstate(all="ignore"):
            return work(block)

    if len(blocks) < _MIN_BLOCKS_FOR_THREADS:
        return [work_without_warnings(block) for block in blocks]
    from concurrent.futures import ThreadPoolExecutor  # This import is slow, and only large arrays need it.

    make_allocator_keep_memory()
    with ThreadPoolExecutor(min(usable_cores(), _MAX_THREADS)) as pool:
        return list(pool.map(work_without_warnings, blocks))


def make_allocator_keep_memory() -> None:
    """Allocate and free one large array, which makes glibc keep freed memory for reuse.

    glibc keeps about twice the size of the largest allocation that it has seen freed. Without this, it would return
    each block's temporary arrays to the system and then fault the pages in again, which doubles the time.
    """
    np.empty(_ALLOCATOR_RESERVE_BYTES, np.uint8)
