"""Find, name and write files. A write is atomic: a reader sees the old file or the new one, never a part."""

import fcntl
import itertools
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gscheck.errors import GscheckError

STDOUT = 1
STDERR = 2
_DESCRIPTOR_FOLDERS = (Path("/dev/fd"), Path("/proc/self/fd"))


def display_path(path: Path) -> str:
    """The name of a file in case ids and messages: its path from the working directory, with forward slashes."""
    return Path(os.path.relpath(path)).as_posix()


def walk(folder: Path, is_ignored: Callable[[str], bool] = lambda name: False) -> Iterator[Path]:
    """Everything in or below a folder that is not itself a folder, including broken links.

    Linked folders are followed, but last and only once. So a loop ends, and a file that can be reached without a link
    has that path. Raises OSError if a folder cannot be listed.
    """
    real_folder = folder.resolve()
    seen = set(real_folder.parents)  # A link to a folder above this one is a loop too.
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        if current.resolve() in seen:
            continue
        seen.add(current.resolve())
        for path in sorted(current.iterdir()):
            if is_ignored(path.name):
                continue
            if not path.is_dir():
                yield path
            elif path.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)


def sorted_by_number(paths: Iterable[Path]) -> list[Path]:
    """Sort so that input_2.pb comes before input_10.pb."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def is_same_file_as(path: Path, descriptor: int) -> bool:
    """Whether a path such as /dev/stdout leads to where this descriptor writes."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device or an open descriptor. Those are written to, and never replaced."""
    if path.parent in _DESCRIPTOR_FOLDERS or is_same_file_as(path, STDOUT) or is_same_file_as(path, STDERR):
        return True
    # Path's own methods raise on some bad paths. Those are reported when the file is written.
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113


def has_content(path: Path) -> bool:
    """Whether writing to the path would replace anything."""
    return not is_stream(path) and os.path.isfile(path) and path.stat().st_size > 0  # noqa: PTH113


def write_file(path: Path, content: str | bytes) -> None:
    """Write the whole file, or else leave the old one as it was. Missing folders are created."""
    # A name may hold a lone surrogate, which UTF-8 cannot encode. In JSON, its escape means the same.
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if is_stream(path):
            _append_to_stream(path, data)
        else:
            # Replacing the file that a symbolic link points to leaves the link in place.
            _replace_file(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise GscheckError(f"cannot write {path}: {error.strerror or error}") from error


def _append_to_stream(path: Path, data: bytes) -> None:
    """gscheck's own output is not opened again, because a second descriptor would have a position of its own."""
    descriptor = next((number for number in (STDOUT, STDERR) if is_same_file_as(path, number)), None)
    with path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
        stream.write(data)


def _replace_file(target: Path, data: bytes) -> None:
    """Write a temporary file beside the target and then rename it, which is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file from `tempfile` could be read by its owner alone. An ordinary file in a temporary folder obeys the umask.
    with tempfile.TemporaryDirectory(prefix=".gscheck-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        _write_to_disk(draft, data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _write_to_disk(path: Path, data: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def require_writable_folder(folder: Path) -> None:
    """Raise GscheckError unless the folder takes new files, or could be created. This leaves nothing behind."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if _is_taken(path))
        Path(tempfile.mkdtemp(prefix=".gscheck-", dir=nearest)).rmdir()
    except OSError as error:
        raise GscheckError(f"cannot write to the folder {folder}: {error.strerror or error}") from error


def write_new_folder(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Write all the files or none, and replace nothing. Returns the folder that has them.

    If the name is taken, NAME-2, NAME-3 and so on are tried. A folder that has these very files already will do.
    """
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    try:
        with locked(folder.parent.resolve() / folder.name):
            target = next(path for path in itertools.chain([folder], numbered) if _is_free_or_holds(path, files))
            if not _is_taken(target):
                with tempfile.TemporaryDirectory(prefix=".gscheck-", dir=folder.parent) as temporary:
                    draft = Path(temporary, "draft")
                    draft.mkdir()
                    for name, data in files.items():
                        _write_to_disk(draft / name, data)
                    draft.rename(target)
    except OSError as error:
        raise GscheckError(f"cannot write {folder}: {error.strerror or error}") from error
    return target


def _is_taken(path: Path) -> bool:
    """A broken link takes its name too. Unlike `os.path.lexists`, this raises OSError for a path that cannot be."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _is_free_or_holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    if not _is_taken(folder):
        return True
    try:
        return all((folder / name).is_file() and (folder / name).read_bytes() == data for name, data in files.items())
    except OSError:
        return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other gscheck processes from changing a file between reading it and writing it back.

    The lock is on the file's folder, because the file itself is replaced, and a lock file would be left behind.
    """
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
