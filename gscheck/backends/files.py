"""`files:FOLDER`: outputs that a device computed for the cases of an export, and that came back as files.

Failures are grouped by their messages, so the first line of an error here names no path. The second line does.
"""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gscheck.backends.protocol import Backend, read_user_file
from gscheck.core.backend import Info, Options
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.onnx_io.export_layout import (
    DECLINED_FILE,
    MODEL_FILE,
    ExportedCall,
    files_named,
    is_expected_output,
    is_export_of,
    tensor_files,
)
from gscheck.onnx_io.tensor_files import RAW_SUFFIX, read_raw_file, read_tensor_file
from gscheck.text import all_of

if TYPE_CHECKING:
    from gscheck.fixture.export_names import ExportNames  # The worker needs nothing of fixtures.

#: A copy of a folder may give its outputs a slightly earlier time than its inputs, and zip files round times to this.
_SECONDS_TO_COPY = 2
_SAME_CASES = "give `run` the -k that `export` was given, and bring back every case's folder"
_SAME_FIXTURES = "give `run` the fixtures that `export` was given, unchanged and in the same order"


class FilesBackend:
    info = Info("outputs from files", version="")  # The files do not say what computed them.

    def __init__(self, root: Path) -> None:
        self._root = root

    @staticmethod
    def calls_for(call: Call, case: Case, names: "ExportNames") -> dict[str, Call]:
        """The device has run already, on the case as `export` wrote it, so nothing else can be asked of it."""
        if case.expect_error:
            raise NotImplementedError("files cannot show that a device refused invalid inputs")
        if case.node and case.node.opset != call.opset:
            raise NotImplementedError(f"`export` writes the case at {case.node.opset}")
        return {"": ExportedCall(**vars(call), folder=names.of(case), next_namesake=names.of_next_namesake(case))}

    def run(self, call: Call) -> Sequence[Array]:
        assert isinstance(call, ExportedCall), "`calls_for` gives no other kind of call"
        folder = self._root / call.folder
        if not folder.is_dir():
            raise GscheckError(f"there is no folder for the case\n{folder} is missing; {_SAME_CASES}")
        if (folder / MODEL_FILE).exists():
            # Outputs that were computed from other inputs or attributes would put the blame on a correct device.
            if not is_export_of(call, folder):
                cause = f"the folder holds another case\n{folder} has other inputs or attributes"
                raise GscheckError(f"{cause}; {_SAME_FIXTURES}")
        elif (self._root / call.next_namesake).exists():
            raise GscheckError(
                "several exported cases have this name\n"
                f"it may be in {folder} or in {self._root / call.next_namesake}; {_SAME_FIXTURES}"
            )

        returned = [file for file in tensor_files("output", folder) if not is_expected_output(file, folder)]
        declines = files_named(DECLINED_FILE, folder)
        _require_newer_than_inputs([*returned, *declines], folder)
        if declines and returned:
            raise GscheckError(
                f"the case is both declined and answered\nkeep only one of {declines[0]} and {returned[0]}"
            )
        if declines:
            content = read_user_file(declines[0])
            reason = content.decode(json.detect_encoding(content), errors="replace").strip()
            raise NotImplementedError(reason.partition("\n")[0].strip())
        return [
            _read_output(_only_file(number, returned, folder), output) for number, output in enumerate(call.outputs)
        ]


def start(argument: str, options: Options) -> Backend:
    root = Path(argument).expanduser()  # A shell does not expand the "~" in "files:~/outputs".
    if not root.is_dir():
        raise BackendUnavailableError(f"there is no folder {root}", "name the one that holds a folder for each case")
    return FilesBackend(root)


def _only_file(number: int, returned: Sequence[Path], folder: Path) -> Path:
    """Silence is an error, because a device that has crashed is silent too."""
    stem = f"output_{number}"
    files = [file for file in returned if file.stem == stem]
    if len(files) > 1:
        raise GscheckError(f"several files hold {stem}\nkeep only one of {all_of(files)}")
    if not files:
        raise GscheckError(
            f"no {stem} came back\n{folder} has no {stem}.bin, .npy or .pb from the device, "
            f"which may decline the case by writing its reason into {DECLINED_FILE} there"
        )
    return files[0]


def _require_newer_than_inputs(answers: Sequence[Path], folder: Path) -> None:
    exported_at = min((file.stat().st_mtime for file in tensor_files("input", folder)), default=-math.inf)
    for file in answers:
        if file.stat().st_mtime < exported_at - _SECONDS_TO_COPY:
            hint = "run the device again, or `touch` the file if only a clock or a copy is to blame"
            raise GscheckError(f"{file.name} is older than the inputs\n{file} is left from an earlier export; {hint}")


def _read_output(file: Path, output: Tensor) -> Array:
    if file.suffix.lower() == RAW_SUFFIX:
        return read_raw_file(file, output)
    try:
        return read_tensor_file(file)
    except GscheckError as error:
        raise GscheckError(f"{file.name} cannot be read\n{error}") from error
