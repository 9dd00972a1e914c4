"""The classes of a tensor's sizes: by how they divide into vectors and tiles, and by which limits they pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gscheck.ops.ladders import Class, Ladder


class SizeClass(NamedTuple):
    name: str
    holds: Callable[[int], bool]
    examples: tuple[int, ...]  # The cheapest or commonest comes first.


class SizeLadder(Ladder):
    """A size belongs to the first class that holds it."""

    def __init__(self, name: str, size_classes: Sequence[SizeClass]) -> None:
        super().__init__(name, [size_class.name for size_class in size_classes])
        self._size_classes = size_classes
        self.examples: dict[Class, tuple[int, ...]] = {each.name: each.examples for each in size_classes}

    def class_of(self, size: int) -> str | None:
        return next((each.name for each in self._size_classes if size > 0 and each.holds(size)), None)


def _exactly(size: int) -> SizeClass:
    return SizeClass(str(size), lambda n: n == size, (size,))


def _between(low: int, high: int, *examples: int) -> SizeClass:
    return SizeClass(f"{low:,} to {high:,}", lambda n: low <= n <= high, examples)


def _over(limit: int, *examples: int) -> SizeClass:
    return SizeClass(f"over {limit:,}", lambda n: n > limit, examples)


def _multiple(width: int, *examples: int) -> SizeClass:
    """Multiples of twice the width belong to another class."""
    return SizeClass(f"odd multiple of {width}", lambda n: n % (2 * width) == width, examples)


def _is_power_of_two(size: int) -> bool:
    return size.bit_count() == 1


_MULTIPLE_OF_64 = SizeClass("multiple of 64", lambda n: n % 64 == 0, (64, 128))

BATCHES = (_exactly(1), _exactly(2), _exactly(3), _between(4, 16, 4, 8, 5, 16), _over(16, 17, 32, 33, 65))
CHANNEL_COUNTS = (
    _exactly(1),
    _exactly(2),
    _exactly(3),
    _exactly(4),
    _between(5, 7, 5, 6, 7),
    _multiple(4, 12, 20),
    _multiple(8, 8, 24),
    _multiple(16, 16, 48),
    _multiple(32, 32, 96),
    _MULTIPLE_OF_64,
    _between(9, 63, 9, 17, 10, 33, 15),
    _over(64, 65, 67, 130),
)
#: The classes of a width or a height. Ties are exact on powers of two, and with align_corners on those plus one.
SIDES = (
    _exactly(1),
    _exactly(2),
    SizeClass("4 or 8", lambda n: n in (4, 8), (4, 8)),
    SizeClass("16 or 32", lambda n: n in (16, 32), (16, 32)),
    _MULTIPLE_OF_64,
    _over(64, 65, 67, 100, 129),
    SizeClass("other multiple of 4", lambda n: n % 4 == 0, (12, 24, 20, 48)),
    SizeClass("power of two plus 1", lambda n: n > 3 and _is_power_of_two(n - 1), (5, 9, 17, 33)),
    SizeClass("other size below 64", lambda n: n < 64, (7, 3, 6, 11, 19)),
)
DEPTHS = (
    _exactly(1),
    _exactly(2),
    SizeClass("power of two", _is_power_of_two, (4, 8)),
    SizeClass("other size", lambda n: True, (5, 3, 6)),
)

#: Past every usual limit of one size: a workgroup, a texture's side, a launch axis, a 16-bit index. Its example leaves
#: some hundreds of elements beyond the last of these, so that a kernel is not right there by luck.
PAST_ALL_LIMITS = _over(65_536, 66_049)
#: Past the limits that are cheap to pass.
PAST_SMALL_LIMITS = _between(4097, 16_384, 16_384, 4353)
#: Each class ends at a usual limit, so a case in each lies on either side of every limit.
LIMITS = (
    _between(129, 256, 256),
    _between(257, 1024, 1024),
    _between(1025, 2048, 2048),
    _between(2049, 4096, 4096),
    PAST_SMALL_LIMITS,
    _between(16_385, 65_535, 65_535),
    SizeClass("65,536", lambda n: n == 65_536, (65_536,)),
    PAST_ALL_LIMITS,
)
OVER_A_MILLION = _over(2**20)
