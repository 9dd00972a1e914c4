"""Naming files, and writing them so that a reader sees the old one or the new one, never a part."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from gscheck.errors import GscheckError


def display_path(path: Path) -> str:
    """The path from the working directory, with forward slashes: how ids and messages name a file."""
    return Path(os.path.relpath(path)).as_posix()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once the block has ended without an error."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced, only written to
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()  # write through a link, and leave the link
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".gscheck-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GscheckError(f"cannot write {path}: {error.strerror or error}") from error


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def with_rows(head: Mapping[str, Any], **lists: Iterable[Any]) -> str:
    """A JSON object that ends in lists with one item to a line, so that grep and diff are of use on it."""
    text = json.dumps(head, indent=2).removesuffix("\n}")
    for name, items in lists.items():
        rows = ",".join(f"\n    {json.dumps(item)}" for item in items)
        text += f',\n  "{name}": [{rows}' + ("\n  ]" if rows else "]")
    return text + "\n}\n"
