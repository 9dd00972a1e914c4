"""Naming files, and writing them so that a reader sees the old one or the new one, never a part."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from gscheck.errors import GscheckError


def display_path(path: Path) -> str:
    """The path from the working directory, with forward slashes: how ids and messages name a file."""
    return Path(os.path.relpath(path)).as_posix()


def write_file(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced, only written to
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))  # write through a link, and leave the link
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".gscheck-{secrets.token_hex(6)}.tmp")
        try:
            if not _write_unnamed(draft, data):
                with draft.open("xb") as stream:
                    _fill(stream, data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GscheckError(f"cannot write {path}: {error.strerror or error}") from error


def _write_unnamed(draft: Path, data: bytes) -> bool:
    """On Linux, a file can get its name once it is whole, so that even a kill leaves no part of it behind."""
    try:
        descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except (AttributeError, OSError):
        return False
    with os.fdopen(descriptor, "wb") as stream:
        _fill(stream, data)
        try:
            os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)  # with a dir_fd, it follows the link
        except OSError:
            return False
    return True


def _fill(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
    os.fsync(stream.fileno())


def with_rows(head: Mapping[str, Any], **lists: Iterable[Any]) -> str:
    """A JSON object that ends in lists with one item to a line, so that grep and diff are of use on it."""
    text = json.dumps(head, indent=2).removesuffix("\n}")
    for name, items in lists.items():
        rows = ",".join(f"\n    {json.dumps(item)}" for item in items)
        text += f',\n  "{name}": [{rows}' + ("\n  ]" if rows else "]")
    return text + "\n}\n"
