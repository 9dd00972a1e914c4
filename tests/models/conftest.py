import numpy as np
import pytest

from tests.support.models import GRID, IMAGE, THREE_WARPS, model


@pytest.fixture
def save(write, tmp_path):
    """Write m.onnx, and with `feeds` in.npz too. Returns the arguments that run them."""

    def save_model(*arguments, name="m.onnx", feeds=None, **more):
        write(model(*arguments, **more).SerializeToString(), name)
        if feeds is None:
            return [name]
        np.savez(tmp_path / "in.npz", **feeds)
        return [name, "--feeds", "in.npz"]

    return save_model


@pytest.fixture
def warps(save):
    return save(THREE_WARPS, feeds={"image": IMAGE, "grid": GRID})
