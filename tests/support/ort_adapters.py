"""Adapters for `onnx:` in each of its forms, right and wrong. ONNX Runtime runs the models."""

from unittest import SkipTest

import numpy as np
import onnxruntime

import gscheck


def run(model, feeds):
    return onnxruntime.InferenceSession(model).run(None, feeds)


def as_tuple(model, feeds):
    return tuple(run(model, feeds))


def by_name(model, feeds):
    """The keys are in the reverse of the graph's order, and one of them is not an output."""
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in reversed(session.get_outputs())]
    return {"seconds": np.zeros(1), **dict(zip(names, session.run(names, feeds), strict=True))}


def by_wrong_name(model, feeds):
    return {"result": run(model, feeds)[0]}


def old(model, feeds):
    import onnx  # The other adapters also run under an interpreter that has no onnx.

    if onnx.load_from_string(model).opset_import[0].version >= 20:
        raise NotImplementedError("too new")
    return run(model, feeds)


def described(model, feeds):
    (output,) = run(model, feeds)
    return output


described.info = gscheck.Info("my runtime", "2.1", opsets=(11, 17))


def kernel(x, grid, *, mode):
    """This has the signature of a function for `py:`."""


class Skipping:
    @classmethod
    def prepare(cls, model):
        raise SkipTest("not on this device")


class Incompatible(Skipping):
    @classmethod
    def is_compatible(cls, model):
        return False


class NeedsAnInstance:
    def prepare(self, model):
        pass
