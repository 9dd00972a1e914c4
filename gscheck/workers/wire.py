"""The messages between gscheck and a worker.

gscheck sends a BackendSpec, and the worker replies with a BackendRecord or a BackendUnavailableError. After that,
each Call and each TimingTurn gets a Reply, and a PreloadType gets none.

A message is a pickle whose arrays follow it as raw bytes, so that large ones are not copied.
The two sides may have different versions of Python and NumPy, so a message holds only built-in types, gscheck's own
classes and NumPy values.
"""

import io
import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, name_of, numpy_dtype

#: A message up to this size is written in one piece. Copying it costs less than waking the reader for each part.
_MAX_JOINED_BYTES = 1 << 18
_NUMPY_VALUES = (np.ndarray, np.generic)


@dataclass(frozen=True)
class PreloadType:
    """Asks the worker to import the support for an element type now. It gets no reply."""

    dtype: str


class _Pickler(pickle.Pickler):
    """Writes an array as its type's name, its shape and its bytes.

    NumPy's own pickles name its private modules, which differ between NumPy 1 and NumPy 2.
    """

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, _NUMPY_VALUES) or name_of(value.dtype) not in dtypes.ALL:
            return NotImplemented
        dtype = name_of(value.dtype)
        raw = np.ascontiguousarray(value, numpy_dtype(dtype)).reshape(-1).view(np.uint8)
        if isinstance(value, np.generic):
            return _rebuild_scalar, (dtype, raw.tobytes())
        return _rebuild_array, (dtype, value.shape, pickle.PickleBuffer(raw.data))


def _rebuild_array(dtype: str, shape: tuple[int, ...], raw: memoryview) -> Array:
    return np.frombuffer(raw, numpy_dtype(dtype)).reshape(shape)


def _rebuild_scalar(dtype: str, raw: bytes) -> Any:
    return np.frombuffer(raw, numpy_dtype(dtype))[0]


def encode(message: object) -> list[bytes | memoryview]:
    """The number of parts, the size of each, and then the parts: the pickle, and one for each array."""
    buffers: list[pickle.PickleBuffer] = []
    stream = io.BytesIO()
    _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(message)
    parts = [stream.getbuffer(), *(buffer.raw() for buffer in buffers)]
    sizes = [len(part) for part in parts]
    head = struct.pack(f"<Q{len(sizes)}Q", len(sizes), *sizes)
    if sum(sizes) <= _MAX_JOINED_BYTES:
        return [b"".join([head, *parts])]
    return [head, *(part for part in parts if len(part))]


def send(channel: socket.socket, message: object) -> None:
    for piece in encode(message):
        channel.sendall(piece)


def receive(channel: socket.socket) -> Any:
    """Raises EOFError if the other side has gone."""
    (count,) = struct.unpack("<Q", _read(channel, 8))
    sizes = struct.unpack(f"<{count}Q", _read(channel, 8 * count))
    pickled, *arrays = [_read(channel, size) for size in sizes]
    return pickle.loads(pickled, buffers=arrays)


def _read(channel: socket.socket, size: int) -> memoryview:
    buffer = np.empty(size, np.uint8).data  # Unlike a bytearray, this is not filled with zeros first.
    filled = 0
    while filled < size:
        received = channel.recv_into(buffer[filled:])
        if not received:
            raise EOFError
        filled += received
    return buffer
