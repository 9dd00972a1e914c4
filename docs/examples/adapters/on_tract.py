"""tract, on the CPU.

pip install tract
gscheck run -b tract=onnx:on_tract.py:run

tract cannot infer a node's output from dynamic sizes that have different names, so this adapter fixes every input's
size before it builds a plan. `--dynamic-axes` therefore makes no difference.
"""

import re
import tempfile
from pathlib import Path

import tract

import gscheck

#: tract has one class for all its errors. This finds the line that says what it lacks, if there is one.
UNSUPPORTED = re.compile(r".*(Unknown DatumType|Unimplemented\(|Unsupported |be (a )?constant|is a const).*")


def fact_of(array):
    """A shape and a type in tract's notation, such as "1,3,8,8,f32"."""
    dtype = "bool" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
    return ",".join([*map(str, array.shape), dtype])


def load(model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model)
        return tract.onnx().load(path)


def run(model, feeds):
    try:
        graph = load(model)
        inputs = [feeds[graph.input_name(number)] for number in range(graph.input_count())]
        for number in range(graph.output_count()):
            graph.set_output_fact(number, None)
        for number, array in enumerate(inputs):
            graph.set_input_fact(number, fact_of(array))
        runnable = graph.into_model().into_runnable()
    except tract.TractError as error:
        if reason := UNSUPPORTED.search(str(error)):
            raise NotImplementedError(reason[0].strip()) from error
        raise
    return [output.to_numpy() for output in runnable.run(inputs)]


run.info = gscheck.Info("tract", tract.version(), "CPU")
