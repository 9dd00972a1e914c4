"""A kernel that a test steers from outside, so that one backend can get better or worse between two runs.

`script.json` in the working directory holds a list of steps. Each is `[CONDITION, ACTION]`, as Python that can use `x`,
`grid`, `mode` and the correct output `y`.
"""

import json
import os
import time
from pathlib import Path

import numpy as np

import gscheck


def kernel(x, grid, **attrs):
    y = gscheck.grid_sample(x, grid, **attrs)
    names = {"x": x, "grid": grid, "y": y, "np": np, "os": os, "time": time, "Path": Path, **attrs}
    for condition, action in json.loads(Path("script.json").read_text()):
        if eval(condition, names):
            exec(action, names)
    return names["y"]
