"""Work on big arrays in pieces that fit the processor's cache."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

BLOCK_ELEMENTS = 1 << 17


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slices(count: int, size: int = BLOCK_ELEMENTS) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(work: Callable[[Block], Outcome], blocks: Sequence[Block]) -> list[Outcome]:
    """Apply `work` to each block, on a few threads if there are many (NumPy releases the GIL).

    Infinities and NaNs are ordinary data here, so NumPy's warnings about them are off.
    """

    def quietly(block: Block) -> Outcome:
        with np.errstate(all="ignore"):
            return work(block)

    if len(blocks) < 4:
        return [quietly(block) for block in blocks]
    # glibc keeps about twice the largest block that it has seen freed. Without this one, it would hand each
    # block's temporaries back to the system and fault them in again, which doubles the time.
    np.empty(16 << 20, np.uint8)
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        return list(pool.map(quietly, blocks))
