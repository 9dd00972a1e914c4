"""Messages between gscheck and a worker. Arrays travel as raw bytes, straight from and into their memory."""

import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gscheck.model.dtypes import Array


@dataclass(frozen=True)
class Outcome:
    """How a backend answered one call."""

    kind: Literal["returned", "declined", "no kernel", "raised", "misbehaved", "crashed"]
    outputs: tuple[Array, ...] = ()
    message: str = ""
    details: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def declined(self) -> bool:
        return self.kind in ("declined", "no kernel")


def send(channel: socket.socket, message: object) -> None:
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    parts = [memoryview(head), *(buffer.raw() for buffer in buffers)]
    channel.sendall(struct.pack(f"<Q{len(parts)}Q", len(parts), *map(len, parts)) + head)
    for part in parts[1:]:
        if len(part):
            channel.sendall(part)


def receive(channel: socket.socket) -> Any:
    """Raises EOFError if the other side has gone."""
    (count,) = struct.unpack("<Q", _read(channel, 8))
    head, *buffers = (_read(channel, size) for size in struct.unpack(f"<{count}Q", _read(channel, 8 * count)))
    return pickle.loads(head, buffers=buffers)


def _read(channel: socket.socket, size: int) -> memoryview:
    view, done = np.empty(size, np.uint8).data, 0
    while done < size:
        if not (got := channel.recv_into(view[done:])):
            raise EOFError
        done += got
    return view
