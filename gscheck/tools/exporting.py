"""`export`: write cases as ONNX test data, each as a folder with model.onnx, test_data_set_0/*.pb and its tolerance."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.blocks import slices
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node
from gscheck.core.policy import Arithmetic, Policy
from gscheck.core.tensor import Output, Tolerance
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import has_content, write_file
from gscheck.fixture.export_names import ExportNames
from gscheck.fixture.loading import load_or_default
from gscheck.fixture.reader import Fixture
from gscheck.judge.compare import Criterion, allowance, distance
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.onnx_io.export_layout import (
    DATA_SET,
    DECLINED_FILE,
    EXPORT_MARK,
    METADATA_KEY,
    MODEL_FILE,
    files_named,
    is_export_of,
    is_marked,
    parse,
    tensor_files,
)
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.node_model import build_model, fill_tensor
from gscheck.onnx_io.tensor_files import RAW_SUFFIX
from gscheck.ops import find_operator, operator_of
from gscheck.oracle.asking import Oracle
from gscheck.oracle.expected import expect
from gscheck.oracle.weighing import without_backend
from gscheck.report.output import say, warn
from gscheck.report.overwriting import require_distinct
from gscheck.runner.selection import select
from gscheck.text import plural, some_of
from gscheck.tools.onnx_tests import TOLERANCE_FILES, exported_tolerance, tolerance_files

_COPIED_KEYS = ("provenance", "skipGpu", "requires", "expectError")

#: The device is not known, so it may be a GPU.
ANY_DEVICE = Policy(arithmetic=Arithmetic(flushes_subnormals=True))
#: The rounding bound is slow, and an unfair case mostly shows in its first elements. This many are tested at a time.
_BLOCK_ELEMENTS = 4096


def write_case(
    folder: Path, case: Case, fixture: Fixture, expected: Expected | NothingExpected, order: int, *, raw: bool
) -> list[Path]:
    """`order` is the number of cases that were written before this one. `import` restores that order.

    Returns the new names of the files that were in the way and are not gscheck's, such as a device's old outputs.
    """
    node = case.node
    assert node is not None, "a case that cannot be built is never exported"
    call = expected.call if isinstance(expected, Expected) else find_operator(case.op).call(node)
    model = build_model(call, output_sizes=True)
    model.doc_string = EXPORT_MARK
    metadata = _metadata(case, node, fixture.entry(case).value, order)
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    first = node.outputs[0]
    tolerances = tolerance_files(exported_tolerance(first.tolerance, first.dtype))

    # The model comes first, since it is what shows that the folder is an export.
    files = {folder / MODEL_FILE: model.SerializeToString()}
    files |= {folder / name: content for name, content in tolerances.items()}
    for number, (name, array) in enumerate(call.model_feeds.items()):
        files[folder / DATA_SET / f"input_{number}.pb"] = _tensor_file(name, array)
        if raw:
            files[folder / DATA_SET / f"input_{number}.bin"] = array.tobytes()
    for number, criterion in enumerate(expected.criteria if isinstance(expected, Expected) else ()):
        values = criterion.expected.reshape(criterion.output.shape)
        files[folder / DATA_SET / f"output_{number}.pb"] = _tensor_file(call.outputs[number].name, values)

    require_distinct({"-o": folder / "data.json"}, [fixture.path])
    return write_folder(folder, call, files)


def _tensor_file(name: str, array: Array) -> bytes:
    tensor = messages().TensorProto(name=name, doc_string=EXPORT_MARK)
    fill_tensor(tensor, array)
    content: bytes = tensor.SerializeToString()
    return content


def _metadata(case: Case, node: Node, entry: Mapping[str, Any], order: int) -> dict[str, Any]:
    return {
        **{key: entry[key] for key in _COPIED_KEYS if key in entry},
        "name": case.name,
        "order": order,
        "opsetStated": case.opset_stated,
        "outputs": [_output_metadata(output) for output in node.outputs],
    }


def _output_metadata(output: Output) -> dict[str, Any]:
    metadata: dict[str, Any] = {"pinned": output.pinned}
    if output.tolerance:
        metadata["tolerance"] = output.tolerance.absolute
        metadata["relTolerance"] = output.tolerance.relative
    if not output.allow_nan:
        metadata["allowNaN"] = False
    return metadata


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


# Tell whether a plain comparison judges an exported case fairly.
#
# Other runners test `|actual - expected| <= atol + rtol * |expected|`, and know nothing of rounding bounds or open
# questions. A case is fair if every output of every correct kernel passes that test.


class Unfairness(StrEnum):
    NO_OUTPUTS = "no expected output"
    OPEN = "several right answers"
    NOT_FINITE = "a NaN or an infinity in the expected output"
    ROUNDING = "rounding may exceed the tolerance"
    CHOICE = "a near tie or a flushed subnormal may give another value"
    ONE_TOLERANCE = "an output needs a wider tolerance than the first one has"


def find_unfairness(expected: Expected | NothingExpected) -> Unfairness | None:
    """The first reason why a correct kernel may fail the case. `expected` must be that of the policy ANY_DEVICE."""
    if isinstance(expected, NothingExpected):
        return Unfairness.NO_OUTPUTS
    if operator_of(expected.call).is_random(expected.call):
        return Unfairness.OPEN
    first = expected.criteria[0].output
    tolerance = exported_tolerance(first.tolerance, first.dtype)
    for criterion in expected.criteria:
        if unfairness := _unfairness_of_output(criterion, tolerance):
            return unfairness
    return None


def _unfairness_of_output(criterion: Criterion, tolerance: Tolerance) -> Unfairness | None:
    expectation = criterion.expectation
    if expectation.questions:  # A pin does not help, as a correct kernel may still give another answer.
        return Unfairness.OPEN
    if not np.isfinite(criterion.expected).all():  # By the formula above, even an infinity differs from itself.
        return Unfairness.NOT_FINITE
    if not expectation.bounds_rounding:
        # The output's own tolerance is all that allows for its rounding.
        own = criterion.tolerance
        is_covered = own.absolute <= tolerance.absolute and own.relative <= tolerance.relative
        return None if is_covered else Unfairness.ONE_TOLERANCE

    for block in slices(criterion.expected.size, _BLOCK_ELEMENTS):
        values = criterion.expected[block]
        accepted = criterion.accepted_range(np.arange(block.start, block.stop), open_answers=False)
        allowed = allowance(values, tolerance)
        if any((distance(end, values) > allowed).any() for end in (*accepted.low, *accepted.high)):
            return Unfairness.ROUNDING if accepted.is_range else Unfairness.CHOICE
    return None


def export(
    paths: Sequence[Path],
    suites: Sequence[str],
    patterns: Sequence[str],
    op: str | None,
    out: Path,
    *,
    fair: bool,
    raw: bool,
) -> int:
    """Write the selected cases, and return the exit code."""

    loaded = load_or_default(paths, suites, op)
    names = ExportNames(loaded.cases())
    selected = [(fixture, case) for fixture in loaded.valid() for case in select(fixture.cases, patterns)]
    warn(loaded.problems)
    for _, case in selected:
        require_own_folder(out / names.of(case))

    written = leftovers = 0
    set_aside: list[Path] = []
    unfair_ids: dict[str, list[str]] = defaultdict(list)  # The key is the reason.
    with Oracle() as oracle:
        for fixture, case in selected:
            if case.node is None:
                say(f"{case.id}: left out, as {case.unbuildable_reason}")
                continue
            folder = out / names.of(case)
            expected = without_backend(expect(case, ANY_DEVICE, oracle.answer))
            # The search takes as long as the export itself. To recommend --fair, one example is enough.
            unfairness = find_unfairness(expected) if fair or not unfair_ids else None
            if unfairness:
                unfair_ids[unfairness].append(case.id)
            if not (fair and unfairness):
                set_aside += write_case(folder, case, fixture, expected, order=written, raw=raw)
                written += 1
            elif folder.exists():
                leftovers += 1

    if unfair_ids:
        say(*(_describe_left_out(unfair_ids) if fair else _recommend_fair(unfair_ids)))
    say(f"{out}: {plural(written, 'case')}")
    if set_aside:
        say(f"set aside, as they belong to an earlier export: {some_of(set_aside)}")
    if leftovers:
        warn([f"warning: {out} still holds {leftovers:,} of the cases that were left out; export to an empty folder"])
    return ExitCode.OK if written else ExitCode.NOTHING_JUDGED


def _describe_left_out(ids_by_reason: Mapping[str, Sequence[str]]) -> Iterator[str]:
    count = sum(map(len, ids_by_reason.values()))
    yield f"left out {plural(count, 'case')} that a correct kernel may fail in a plain comparison:"
    for reason, ids in sorted(ids_by_reason.items(), key=lambda item: len(item[1]), reverse=True):
        yield f"{len(ids):>6,}  {reason}, as in {ids[0]}"


def _recommend_fair(ids_by_reason: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for reason, ids in ids_by_reason.items():
        yield f"a correct kernel may fail some cases in a plain comparison, such as {ids[0]} ({reason})"
    yield "--fair leaves those out, and `gscheck run -b files:FOLDER` judges them rightly"
