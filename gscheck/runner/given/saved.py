"""The arrays of one call, from the files that `gscheck judge` is given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.tensor_files import RAW_SUFFIX, read_archive, read_raw_file, read_tensor_file
from gscheck.ops.signature import Formal
from gscheck.runner.given.node import Given, make_node


def with_saved_arrays(given: Given, input_files: Sequence[Path], output_files: Sequence[Path]) -> Given:
    """One .npz file may hold both the inputs and the outputs."""
    signature = given.operator.versions.newest
    archives = {path: read_archive(path) for path in {*input_files, *output_files} if path.suffix.lower() == ".npz"}

    outputs: list[Array | Path] = []  # A raw file has to wait until the inputs have shown its type and shape.
    for path in output_files:
        if path in archives:
            names = _output_names(archives[path], signature.outputs, has_inputs_too=path in input_files)
            outputs += [archives[path].pop(name) for name in names]
        else:
            outputs.append(path if path.suffix.lower() == RAW_SUFFIX else read_tensor_file(path))

    inputs: list[Array | None] = []
    for path in input_files:
        if path in archives:
            inputs += _in_order(archives[path], signature.inputs[len(inputs) :])
        else:
            inputs.append(read_tensor_file(path))

    arrays = [np.zeros(0, np.float32) if isinstance(each, Path) else each for each in outputs]
    given = replace(given, inputs=tuple(inputs), outputs=tuple(arrays))
    for number, each in enumerate(outputs):
        if isinstance(each, Path):
            arrays[number] = read_raw_file(each, make_node(given)[0].outputs[number])
    return replace(given, outputs=tuple(arrays))


def _output_names(archive: Mapping[str, Array], formals: Sequence[Formal], *, has_inputs_too: bool) -> list[str]:
    named = [name for formal in formals for name in archive if name.lower() == formal.name.lower()]
    return named or (list(archive)[-1:] if has_inputs_too else list(archive))


def _in_order(archive: Mapping[str, Array], formals: Sequence[Formal]) -> list[Array | None]:
    """By their names if those are all ONNX's, and otherwise in the order in which they were saved."""
    names = [formal.name.lower() for formal in formals]
    by_name = {name.lower(): array for name, array in archive.items()}
    if not by_name or not by_name.keys() <= set(names):
        return list(archive.values())
    return [by_name.get(name) for name in names[: 1 + max(map(names.index, by_name))]]
