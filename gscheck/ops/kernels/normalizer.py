"""The Normalizer of classical machine learning. The onnx package divides by the largest size, against the schema."""

import numpy as np

from gscheck.core.dtypes import Array


def normalize(x: Array, *, norm: str = "MAX") -> Array:
    x = x.astype(np.float64)
    divisors = {"MAX": x.max(-1), "L1": abs(x).sum(-1), "L2": np.sqrt((x * x).sum(-1))}[norm][..., None]
    return np.asarray(x / np.where(divisors == 0, 1, divisors))
