"""Choose the path of each random case, from those that `-k` selects and that the backend seems to support."""

import itertools
from collections.abc import Sequence

import numpy as np

from gscheck.errors import GscheckError
from gscheck.model.dtypes import Array
from gscheck.model.node import Node
from gscheck.model.traits import Traits
from gscheck.ops.optional_parts import Fuzzer
from gscheck.runner.selection import selects_path

_HINT = "fuzz selects by rank=N, dtype=NAME and ATTRIBUTE=VALUE, as in: -k rank=4 -k dtype=float16 -k mode=linear"


class Draws:
    """The cases of one search, by number.

    A backend usually declines by one or two traits, such as "3-D" or "5-D and cubic". Each decline is blamed on one
    such *group* of paths, of which the backend has taken no case, and it makes that group's paths rarer. They never
    become impossible, because the blame may be wrong. One case that is taken clears its groups.
    """

    def __init__(self, fuzzer: Fuzzer, seed: int, patterns: Sequence[str] = ()) -> None:
        self._fuzzer = fuzzer
        self._seed = seed
        weights = {path: weight for path, weight in fuzzer.paths().items() if selects_path(path, patterns)}
        if not weights:
            raise GscheckError(f"no random case matches {' and '.join(patterns)}", _HINT)
        self.paths = list(weights)
        self._weights = np.array(list(weights.values()))
        #: The running sum of the present weights, from which a path is drawn.
        self._ends = np.cumsum(self._weights)
        numbers: dict[object, int] = {}
        #: For each path, the numbers of the groups that it is in.
        self._groups = np.array(
            [[numbers.setdefault(group, len(numbers)) for group in _groups_of(path)] for path in self.paths]
        )
        self._declines = np.zeros(len(self.paths))
        self._is_supported = np.zeros(len(numbers), bool)
        self._path_numbers: dict[int, int] = {}

    def node(self, number: int) -> Node:
        """Each case has a random stream of its own, so asking for a number again gives the same case."""
        rng = np.random.default_rng([self._seed, number])
        fraction = rng.random()
        if number not in self._path_numbers:
            self._path_numbers[number] = int(np.searchsorted(self._ends, fraction * self._ends[-1]))
        return self._fuzzer.draw(rng, self.paths[self._path_numbers[number]])

    def record(self, number: int, *, declined: bool) -> None:
        path_number = self._path_numbers[number]
        groups = self._groups[path_number]
        if self._is_supported[groups].all():
            return  # This path has run before. If it is declined now, that is for the case's size or data.
        if declined:
            self._declines[path_number] += 1
        else:
            self._is_supported[groups] = True
        blame = self._blame()[self._groups].max(axis=1)
        self._ends = np.cumsum(self._weights / (1 + blame) ** 2)

    def _blame(self) -> Array:
        """For each group, its number of declines. The group that can explain the most takes those, and so on."""
        blame = np.zeros(len(self._is_supported))
        groups, declines = self._groups[self._declines > 0], self._declines[self._declines > 0]
        while declines.size:
            counts = np.bincount(groups.ravel(), declines.repeat(groups.shape[1]), minlength=len(blame))
            counts[self._is_supported] = 0
            likeliest = counts.argmax()
            if not counts[likeliest]:
                break
            blame[likeliest] = counts[likeliest]
            unexplained = (groups != likeliest).all(axis=1)
            groups, declines = groups[unexplained], declines[unexplained]
        return blame


def _groups_of(path: Traits) -> list[object]:
    """Each single trait, each pair of traits, and the path by itself."""
    labels = list(path.labels().items())
    return [*labels, *itertools.combinations(labels, 2), path]
