"""Kernels that misbehave on cue. A case's first grid value is the cue."""

import ctypes
import os
import subprocess
import time
from pathlib import Path

import numpy as np

import gscheck

CUES = ["well", "segfault", "abort", "hang", "raise", "exit", "decline", "shape", "type", "none", "clobber", "print"]


def kernel(x, grid, **attrs):
    y = gscheck.grid_sample(x, grid, **attrs)
    cue = CUES[round(float(grid.flat[0]) * 16)]
    print(f"about to {cue} \x1b[31m")
    match cue:
        case "segfault":
            ctypes.string_at(0)
        case "abort":
            os.abort()
        case "hang":
            child = subprocess.Popen(["sleep", "600"])
            Path("draft").write_text(f"{os.getpid()} {child.pid} {os.environ['TMPDIR']}")
            Path("draft").rename("hanging")
            ctypes.PyDLL(None).sleep(600)  # holding the GIL, as a stuck extension would
            time.sleep(600)
        case "raise":
            raise KeyError("no such tile")
        case "exit":
            os._exit(7)
        case "decline":
            raise NotImplementedError("not today")
        case "clobber":
            x[...] = grid[...] = 0
    return {"shape": y[0], "type": y.astype(np.float64), "none": None}.get(cue, y)
