"""The arrays and attributes of a saved call, from what a user passes in Python or from the files of `gscheck judge`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.core.dtypes import Array, numpy_dtype
from gscheck.core.node import Attrs
from gscheck.errors import GscheckError
from gscheck.onnx_io.tensor_files import RAW_SUFFIX, as_plain_array, read_archive, read_raw_file, read_tensor_file
from gscheck.ops.operator import Operator
from gscheck.ops.signature import Formal
from gscheck.runner.sources.saved.call import SavedCall, make_node


def to_array(value: object, name: str) -> Array:
    """`name` says in an error which argument is meant."""
    if isinstance(value, str):
        raise GscheckError(f'{name} is the text "{value}"', 'give attributes by keyword, as in mode="linear"')
    try:
        array = _to_numpy(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise GscheckError(f"{name} cannot be converted to an array: {error}") from error
    return as_plain_array(array, name)


def to_outputs(actual: object) -> tuple[Array, ...]:
    """A list or a tuple of arrays, which is what runtimes return, is one array for each output."""
    if isinstance(actual, list | tuple) and actual and all(getattr(item, "ndim", 0) for item in actual):
        return tuple(to_array(item, f"actual[{number}]") for number, item in enumerate(actual))
    return (to_array(actual, "actual"),)


def _to_numpy(value: Any) -> Array:
    torch = sys.modules.get("torch")  # Whoever has a torch tensor has imported torch.
    if torch is None or not isinstance(value, torch.Tensor):
        return np.asarray(value)
    # NumPy cannot take a tensor that is on a GPU, requires a gradient or is bfloat16.
    if value.dtype == torch.bfloat16:
        return np.asarray(value.float().numpy(force=True), numpy_dtype("bfloat16"))
    return np.asarray(value.numpy(force=True))


def to_precision(value: object) -> str | None:
    """The name of a working precision that is given as a name, or as a type of NumPy's or of torch's."""
    if value is None:
        return None
    return value.__name__ if isinstance(value, type) else str(value).removeprefix("torch.")


def to_fixture_attrs(operator: Operator, attributes: Mapping[str, object]) -> Attrs:
    """The attributes as a fixture that states no opset would have them. A value of None stands for the default."""
    opset = operator.versions.default_opsets(operator.domain)[0]
    known = operator.versions.at_or_newest(opset).attributes
    attrs = {}
    for name, given in attributes.items():
        if given is None:
            continue
        value = _to_json(given)
        attribute = known.get(name)
        if attribute and attribute.kind in ("ints", "floats", "strings") and not isinstance(value, list):
            value = [value]
        if attribute and isinstance(value, str):
            value = attribute.spell(_newest_spelling(operator, name, value))
        attrs[name] = value
    return attrs


def _to_json(value: object) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    # Any other value becomes text, so that binding can quote it in an error.
    return value if isinstance(value, int | float | str) else str(value)


def _newest_spelling(operator: Operator, name: str, value: str) -> str:
    """No opset is stated, so the spelling of any opset will do, such as "bilinear" for "linear"."""
    for signature in operator.versions.signatures.values():
        renamed = signature.attributes[name].renamed if name in signature.attributes else {}
        for newest, spelling in renamed.items():
            if spelling == value.lower():
                return newest
    return value


def with_saved_arrays(given: SavedCall, input_files: Sequence[Path], output_files: Sequence[Path]) -> SavedCall:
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
