"""Read tensors from the files that users save: NumPy's .npy and .npz, ONNX's .pb, and raw bytes."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.model_file import values_of
from gscheck.text import plural

SUFFIXES = (".npy", ".pb")
#: Such a file holds only the values, so it can be read only where their type and shape are known.
RAW_SUFFIX = ".bin"


def read_tensor_file(path: Path) -> Array:
    """Raises GscheckError, with the file's name and the cause."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        convert = 'numpy.save("y.npy", numpy.fromfile(FILE, TYPE).reshape(SHAPE))'
        hint = f"raw bytes have no type or shape, so convert them: {convert}" if suffix in (".bin", ".raw") else ""
        raise GscheckError(f"{path} is neither a .npy file nor a .pb file", hint)
    try:
        array = _read_npy(path) if suffix == ".npy" else _read_pb(path)
    except OSError as error:
        raise GscheckError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # NumPy, protobuf and onnx raise many kinds of error for a damaged file.
        raise GscheckError(f"{path} is not a usable {suffix} file: {error}") from error
    return as_plain_array(array, str(path))


def read_raw_file(path: Path, tensor: Tensor) -> Array:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise GscheckError(f"cannot read {path}: {error.strerror or error}") from error
    if len(content) != tensor.nbytes:
        problem = "is too short" if len(content) < tensor.nbytes else "is too long"
        if tensor.dtype == "float32" and 2 * len(content) == tensor.nbytes:
            problem = "has the size of float16 values"
        needed = f"{tensor.dtype} {list(tensor.shape)} takes {tensor.nbytes:,}"
        raise GscheckError(f"{path.name} {problem}\n{path} has {plural(len(content), 'byte')}, but {needed}")
    return np.frombuffer(content, dtypes.numpy_dtype(tensor.dtype)).reshape(tensor.shape)


def read_archive(path: Path, choose: Callable[[list[str]], Iterable[str]] = iter) -> dict[str, Array]:
    """The arrays of an .npz file, in the order in which they were saved, or those whose names `choose` picks."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in choose(list(archive))}
    except OSError as error:
        raise GscheckError(f"cannot read {path}: {error.strerror or error}") from error
    except GscheckError:
        raise
    except Exception as error:  # NumPy and zipfile raise many kinds of error for a damaged file.
        raise GscheckError(f"{path} is not a usable .npz file: {error}") from error
    return {name: as_plain_array(array, f'"{name}" in {path}') for name, array in arrays.items()}


def as_plain_array(array: Array, source: str) -> Array:
    """The same values in row-major order and this machine's byte order. `source` names them in an error."""
    if dtypes.name_of(array.dtype) not in dtypes.ALL:
        raise GscheckError(f"{source} holds {array.dtype}, which is not one of ONNX's number types")
    return np.asarray(array, dtypes.numpy_dtype(dtypes.name_of(array.dtype)), order="C")


def _read_npy(path: Path) -> Array:
    with path.open("rb") as stream:
        array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    # The format has no bfloat16, so NumPy saves such an array as elements of two untyped bytes.
    return array.view(dtypes.numpy_dtype("bfloat16")) if array.dtype == "V2" else array


def _read_pb(path: Path) -> Array:
    tensor = messages().TensorProto.FromString(path.read_bytes())
    if not tensor.data_type:
        raise ValueError("it holds no tensor")
    return values_of(tensor, path)
