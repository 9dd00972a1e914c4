"""Random numbers that are the same on every machine and in every language. docs/fixtures.md defines them."""

import numpy as np

from gscheck.core.dtypes import Array

_INCREMENT = 0x9E3779B97F4A7C15


def splitmix64(seed: int, i: Array) -> Array:
    """Output number i of the SplitMix64 generator. All arithmetic is modulo 2^64."""
    # The steps work in place, because new arrays would take as long to allocate as the arithmetic takes.
    z = i.astype(np.uint64)
    z *= np.uint64(_INCREMENT)
    z += np.uint64((seed + _INCREMENT) % 2**64)
    z ^= z >> np.uint64(30)
    z *= np.uint64(0xBF58476D1CE4E5B9)
    z ^= z >> np.uint64(27)
    z *= np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return z


def uniform_values(seed: int, i: Array, low: float, high: float) -> Array:
    """Values from `low` up to `high`. Each takes the top 53 bits of a word, which is as many as float64 holds."""
    words = splitmix64(seed, i)
    words >>= np.uint64(11)
    values = words.view(np.int64).astype(np.float64)  # Signed integers convert faster than unsigned ones.
    values *= 2.0**-53
    values *= high - low
    values += low
    return values
