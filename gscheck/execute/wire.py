"""The messages between gscheck and a worker.

gscheck sends a BackendSpec, and the worker replies with a BackendRecord or a BackendUnavailableError. After that,
each Call gets a Reply. A message is a pickle whose arrays follow it as raw bytes, so that they are never copied.
"""

import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class PreloadType:
    """Asks the worker to import the support for an element type now. It gets no reply."""

    dtype: str


def send(channel: socket.socket, message: object) -> None:
    """Write the number of parts, the size of each, and then the parts: the pickle, and one for each array."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    arrays = [buffer.raw() for buffer in buffers]
    sizes = [len(pickled), *(len(array) for array in arrays)]
    channel.sendall(struct.pack(f"<Q{len(sizes)}Q", len(sizes), *sizes) + pickled)
    for array in arrays:
        if len(array):
            channel.sendall(array)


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
