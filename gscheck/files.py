"""Name files in messages, and write them atomically: a reader sees the old file or the new one, never a part."""

import os
import shutil
import tempfile
from pathlib import Path

from gscheck.errors import GscheckError


def display_path(path: Path) -> str:
    """The name of a file in case ids and messages: its path from the working directory, with forward slashes."""
    return Path(os.path.relpath(path)).as_posix()


def write_file(path: Path, content: str | bytes) -> None:
    """Write the whole file, or else leave the old one as it was. Missing folders are created."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced, only written to.
            path.write_bytes(data)
        else:
            # Replacing the file that a symbolic link points to leaves the link in place.
            _replace_file(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise GscheckError(f"cannot write {path}: {error.strerror or error}") from error


def _replace_file(target: Path, data: bytes) -> None:
    """Write a temporary file beside the target and then rename it, which is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file from `tempfile` could be read by its owner alone. An ordinary file in a temporary folder obeys the umask.
    with tempfile.TemporaryDirectory(prefix=".gscheck-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
