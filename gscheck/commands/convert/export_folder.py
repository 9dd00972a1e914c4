"""Write a case's folder, which may hold an earlier export and what a device or the user has added to that."""

import itertools
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gscheck.backends.export_layout import (
    DATA_SET,
    DECLINED_FILE,
    MODEL_FILE,
    files_named,
    is_export_of,
    is_marked,
    parse,
    tensor_files,
)
from gscheck.commands.convert.tolerance_files import TOLERANCE_FILES
from gscheck.errors import GscheckError
from gscheck.files import has_content, write_file
from gscheck.model.node import Call
from gscheck.model.tensor_files import RAW_SUFFIX

#: The layout has no place for some of a case's keys. They go into the model's metadata under this key, for `import`.
METADATA_KEY = "gscheck.case"


def require_own_folder(folder: Path) -> None:
    """Raise GscheckError if the folder holds test data that `export` did not write."""
    model = folder / MODEL_FILE
    with suppress(GscheckError):
        if has_content(model) and any(entry.key == METADATA_KEY for entry in parse(model).metadata_props):
            return
    for file in (model, *(folder / name for name in TOLERANCE_FILES), *tensor_files("input", folder)):
        if has_content(file):
            cause = f"-o would overwrite {file}, which `gscheck export` did not write"
            raise GscheckError(cause, "name another folder")


def write_folder(folder: Path, call: Call, files: Mapping[Path, bytes]) -> list[Path]:
    """Leave nothing that belongs to other inputs. Returns the new names of the files that were set aside for that."""
    tensors = [*tensor_files("input", folder), *tensor_files("output", folder)]
    own = [file for file in tensors if _is_own(file)]
    added = [file for file in tensors if file not in own] + files_named(DECLINED_FILE, folder)
    # A tolerance that is about to change may be one that the user has edited.
    in_the_way = [folder / name for name in TOLERANCE_FILES if _differs(folder / name, files[folder / name])]
    if _holds(folder, call):
        files = {path: content for path, content in files.items() if path not in added}
        outdated = [file for file in own if file not in files and file.suffix != RAW_SUFFIX]
    else:
        in_the_way += added
        outdated = own

    set_aside = [_set_aside(file) for file in in_the_way]
    for file in outdated:
        file.unlink()
    for path, content in files.items():
        # An input that stays the same keeps its time, so that a device's outputs do not seem to be out of date.
        if not path.exists() or _differs(path, content):
            write_file(path, content)
    return set_aside


def _holds(folder: Path, call: Call) -> bool:
    """Whether the outputs that a device has left in the folder are still answers to this call."""
    inputs = (folder / DATA_SET / f"input_{number}.pb" for number in range(len(call.model_feeds)))
    if not all(map(_is_own, [folder / MODEL_FILE, *inputs])):
        return False
    constants = {tensor.name for tensor in parse(folder / MODEL_FILE).graph.initializer}
    return constants == call.initializers and is_export_of(call, folder)


def _is_own(file: Path) -> bool:
    if file.parent.name == DATA_SET and file.match(f"input_*{RAW_SUFFIX}"):
        return True  # Raw bytes have no room for a mark.
    try:
        return is_marked(file)
    except GscheckError:
        return False


def _differs(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() != content


def _set_aside(file: Path) -> Path:
    names = (f"{file.name}.old{number or ''}" for number in itertools.count())
    return file.rename(next(path for path in map(file.with_name, names) if not os.path.lexists(path)))
