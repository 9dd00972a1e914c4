"""The values that a model is fed, from `--feeds`, from its folder of test data or at random, and any stored outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.tensor import Shape, Tensor
from gscheck.errors import GscheckError
from gscheck.files import display_path, sorted_by_number
from gscheck.fixture import generators
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.model_file import GraphValue
from gscheck.onnx_io.tensor_files import SUFFIXES, read_archive, read_tensor_file
from gscheck.runner.graph import GraphMismatchError, check_fit
from gscheck.text import all_of, plural, suggest

#: Random floats reach a little beyond ±1, so that an input which is a grid samples outside the image too.
_FLOAT_RANGE = 1.25
# A dynamic first axis is usually the batch. The size of the others suits models that halve it several times.
_DYNAMIC_FIRST_SIZE = 1
_DYNAMIC_SIZE = 64
_FORMS = "give an .npz file, a test_data_set_N folder or NAME=FILE.npy"


@dataclass(frozen=True)
class Feeds:
    """The inputs of one run of the model."""

    label: str
    arrays: Mapping[str, Array]
    files: Sequence[Path] = ()
    outputs: Mapping[str, Array] = field(default_factory=dict)  # The expected ones, if they are stored with the inputs.
    is_drawn: bool = False
    is_one_of_several: bool = False

    def case_name(self, name: str) -> str:
        """What the result of a node or an output is called in this run."""
        return f"{name} on {self.label}" if self.is_one_of_several else name


def feeds_for(model: Model, arguments: Sequence[str]) -> list[Feeds]:
    """Each file or folder is one run. Each NAME=FILE goes into all of them, or with the others makes the only one."""
    paths = [Path(argument) for argument in dict.fromkeys(arguments) if not _is_named(argument)]
    if not arguments and model.path.is_dir() and _data_sets_in(model.path):
        paths = [model.path]
    elif not arguments:
        return [_drawn(model)]

    named_files = dict(_named_file(argument, model) for argument in arguments if _is_named(argument))
    named = {name: read_tensor_file(file) for name, file in named_files.items()}
    runs = [feeds for path in paths for feeds in _read(path, model)] or [Feeds("--feeds", {})]
    completed = []
    for feeds in runs:
        arrays = _fitted({**feeds.arrays, **named}, model, feeds.label)
        # Stored outputs belong to the stored inputs, so they say nothing once one of those is replaced.
        outputs = _fitted_outputs(feeds, model) if named.keys().isdisjoint(feeds.arrays) else {}
        files = [*feeds.files, *named_files.values()]
        completed.append(replace(feeds, arrays=arrays, files=files, outputs=outputs, is_one_of_several=len(runs) > 1))
    return completed


def describe_drawn(feeds: Feeds) -> str:
    shapes = all_of(f"{name} {list(array.shape)}" for name, array in feeds.arrays.items())
    return f"there are no --feeds, so seeded random inputs were drawn: {shapes}"


# Reading


def _is_named(argument: str) -> bool:
    """A path may have "=" in it too."""
    return "=" in argument and argument.lower().endswith(SUFFIXES)


def _named_file(argument: str, model: Model) -> tuple[str, Path]:
    names = [value.name for value in model.inputs]
    for name in sorted(names, key=len, reverse=True):  # A name may have "=" in it.
        if argument.startswith(f"{name}="):
            return name, Path(argument.removeprefix(f"{name}=")).expanduser()
    name = argument.partition("=")[0]
    raise GscheckError(f'--feeds {argument}: {model.label} has no input "{name}"', suggest(name, names))


def _data_sets_in(folder: Path) -> list[Path]:
    return sorted_by_number(folder.glob("test_data_set_*"))


def _read(path: Path, model: Model) -> list[Feeds]:
    if path.is_dir():
        return [_read_data_set(folder, model) for folder in _data_sets_in(path) or [path]]
    if path.suffix.lower() == ".npz":
        return [_read_npz(path, model)]
    if path.suffix.lower() in SUFFIXES and len(model.required_inputs) == 1:
        return [Feeds(display_path(path), {model.required_inputs[0].name: read_tensor_file(path)}, [path])]
    raise GscheckError(f"--feeds {path} is neither an .npz file nor a folder", _FORMS)


def _read_data_set(folder: Path, model: Model) -> Feeds:
    """The files are numbered in the order of the graph's inputs, and of its outputs."""
    files = sorted_by_number(file for file in folder.glob("input_*") if file.suffix.lower() in SUFFIXES)
    inputs = model.inputs if len(files) == len(model.inputs) else model.required_inputs
    if len(files) != len(inputs):
        raise GscheckError(f"{folder} has {plural(len(files), 'input_N file')}, and {model.label} takes {len(inputs)}")
    arrays = {value.name: read_tensor_file(file) for value, file in zip(inputs, files, strict=True)}
    output_files = {
        value.name: file
        for number, value in enumerate(model.outputs)
        for file in folder.glob(f"output_{number}.*")
        if file.suffix.lower() in SUFFIXES and value.dtype in dtypes.ALL
    }
    outputs = {name: read_tensor_file(file) for name, file in output_files.items()}
    return Feeds(display_path(folder), arrays, [*files, *output_files.values()], outputs)


def _read_npz(path: Path, model: Model) -> Feeds:
    """Arrays that are named after none of the model's inputs and outputs are left out."""
    outputs = [value.name for value in model.outputs if value.dtype in dtypes.ALL]

    def input_keys(saved: Collection[str]) -> dict[str, str]:
        named = {value.name: value.name for value in model.inputs if value.name in saved}
        # numpy.savez gives these keys to arrays that it gets without a name.
        keys = named or {value.name: f"arr_{number}" for number, value in enumerate(model.required_inputs)}
        return {name: key for name, key in keys.items() if key in saved}

    def wanted(saved: list[str]) -> list[str]:
        if saved and model.required_inputs and not input_keys(saved):
            names = all_of(f'"{value.name}"' for value in model.required_inputs)
            raise GscheckError(f"{path} holds {all_of(saved)}, and {model.label} takes {names}")
        return [*input_keys(saved).values(), *(name for name in outputs if name in saved)]

    arrays = read_archive(path, wanted)
    inputs = {name: arrays[key] for name, key in input_keys(arrays).items()}
    return Feeds(display_path(path), inputs, [path], {name: arrays[name] for name in outputs if name in arrays})


def _fitted(arrays: Mapping[str, Array], model: Model, source: str) -> dict[str, Array]:
    """The arrays in the order of the graph's inputs. Raises GscheckError unless the model takes them as they are."""
    fitted = {}
    named_sizes: dict[str, int] = {}
    for value in model.inputs:
        if value.name not in arrays:
            if value.name in model.initializers:
                continue
            raise GscheckError(f'{source} gives nothing for the input "{value.name}" of {model.label}')
        array = arrays[value.name]
        if value.dtype == "bfloat16" and array.dtype == np.float32:  # NumPy's files have no bfloat16.
            array = array.astype(dtypes.numpy_dtype("bfloat16"))
        try:
            check_fit(value, Tensor.of(value.name, array), named_sizes)
        except GraphMismatchError as error:
            raise GscheckError(f'{source}: "{value.name}" is {array.dtype} {list(array.shape)}, but {error}') from None
        fitted[value.name] = array
    return fitted


def _fitted_outputs(feeds: Feeds, model: Model) -> dict[str, Array]:
    stored = (value for value in model.outputs if value.name in feeds.outputs)
    return {value.name: _fitted_output(value, feeds.outputs[value.name], feeds.label) for value in stored}


def _fitted_output(value: GraphValue, array: Array, source: str) -> Array:
    """The framework that gave the values may have had other types, such as float64, or int64 for a mask."""
    dtype = dtypes.numpy_dtype(value.dtype)
    fitted = dtypes.round_to(array.astype(np.float64), dtype) if value.dtype in dtypes.FLOATS else array
    with np.errstate(invalid="ignore"):
        fitted = fitted.astype(dtype)
    has_right_rank = value.shape is None or len(value.shape) == array.ndim
    if not has_right_rank or (value.dtype not in dtypes.FLOATS and not np.array_equal(fitted, array)):
        shape = "" if value.shape is None else f" [{', '.join(map(str, value.shape))}]"
        cause = f'the stored output "{value.name}" is {array.dtype} {list(array.shape)}'
        raise GscheckError(f"{source}: {cause}, but the graph gives {value.dtype}{shape}")
    return fitted


# Drawing


def _drawn(model: Model) -> Feeds:
    arrays = {}
    named_sizes: dict[str, int] = {}
    for seed, value in enumerate(model.required_inputs):
        if value.dtype not in dtypes.ALL:
            raise GscheckError(f'the input "{value.name}" of {model.label} is not a tensor of numbers')
        if value.shape is None:
            raise GscheckError(
                f'{model.label} states no shape for "{value.name}", so none can be drawn', "give --feeds"
            )
        if value.dtype in dtypes.FLOATS:
            formula = generators.uniform(seed, -_FLOAT_RANGE, _FLOAT_RANGE)
        else:
            formula = generators.uniform_integers(seed, 0, 1)  # These are valid as indices and as masks.
        arrays[value.name] = generators.generate(formula, value.dtype, _fixed_shape(value.shape, named_sizes))
    return Feeds("random inputs", arrays, is_drawn=bool(arrays))


def _fixed_shape(declared: Sequence[int | str], named_sizes: dict[str, int]) -> Shape:
    """Dynamic sizes that have the same name get the same value. `named_sizes` holds those chosen so far."""
    shape = []
    for axis, size in enumerate(declared):
        if isinstance(size, str):
            usual = _DYNAMIC_SIZE if axis else _DYNAMIC_FIRST_SIZE
            size = usual if size == "?" else named_sizes.setdefault(size, usual)
        shape.append(size)
    return tuple(shape)
