"""`gen`: write the reference's outputs into a fixture as pins by editing its text, or check the pins that it has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import ONNX_DOMAIN, Node, Opset
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.core.tensor import Output
from gscheck.errors import ExitCode, GscheckError, Problem
from gscheck.files import write_file
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.editor import Editor
from gscheck.fixture.loading import LoadedFixtures
from gscheck.fixture.reader import Fixture
from gscheck.fixture.writing import DataStore, Stamp
from gscheck.judge.compare import Criterion
from gscheck.judge.messages import describe_difference
from gscheck.ops import find_operator
from gscheck.ops.expectation import Expectation
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.asking import Oracle
from gscheck.oracle.inquiry import Inquiry
from gscheck.oracle.weighing import allowing_for_rounding
from gscheck.report.output import say, warn
from gscheck.report.overwriting import require_distinct
from gscheck.text import all_of, plural


@dataclass
class CheckedPins:
    confirmed: int = 0
    unpinned: int = 0
    stale: list[Problem] = field(default_factory=list)
    remarks: list[Problem] = field(default_factory=list)

    def __str__(self) -> str:
        confirmed, unpinned = plural(self.confirmed, "pin"), plural(self.unpinned, "output")
        return f"{confirmed} confirmed, {len(self.stale):,} stale, {unpinned} unpinned"


def check_pins(fixture: Fixture, oracle: Oracle) -> CheckedPins:
    checked = CheckedPins()
    for case in fixture.cases:
        node = case.node
        if node is None or case.expect_error or not any(output.pinned for output in node.outputs):
            checked.unpinned += len(node.outputs) if node else 1
            continue
        caveats = "; ".join(tensor.caveat for tensor in node.tensors if tensor.caveat)
        for output, expectation in outputs_with_expectations(case, node, oracle, fixture.entry(case, checked.remarks)):
            if not output.pinned:
                checked.unpinned += 1
            elif cause := contradiction(output, expectation):
                fixture.entry(case, checked.stale).at("outputs", output.name, "data").report(cause, caveats)
            else:
                checked.confirmed += 1
    return checked


def outputs_with_expectations(
    case: Case, node: Node, oracle: Oracle, entry: Cursor
) -> list[tuple[Output, Expectation]]:
    """If no oracle can be trusted with the case, this is empty, and the reason is reported at `entry`."""
    operator = find_operator(case.op)
    call = operator.call(node)
    try:
        answer = oracle.answer(call)
        pairs = list(zip(node.outputs, operator.expectations(call, answer.outputs, DEFAULT_POLICY), strict=True))
        return _beyond_doubt(pairs, answer.inquiry) if answer.inquiry else pairs
    except NoOracleError as error:
        entry.report(f"left as it is: {error}")
        return []


def _beyond_doubt(pairs: Sequence[tuple[Output, Expectation]], inquiry: Inquiry) -> list[tuple[Output, Expectation]]:
    """Give pins the room for rounding that a backend gets. Raises NoOracleError if an outside oracle is in doubt."""
    if inquiry.ignored:
        raise NoOracleError(inquiry.ignored)
    widened = []
    for number, (output, expectation) in enumerate(pairs):
        if output.pinned:
            unpinned = Criterion(output.without_pin(), expectation)
            expectation = allowing_for_rounding(unpinned, number, output.array(), inquiry).expectation
        widened.append((output, expectation))
    # Pins that agree with the oracle are a second opinion already.
    are_confirmed = all(output.pinned and not contradiction(output, expectation) for output, expectation in widened)
    if not are_confirmed and inquiry.dissent:
        raise NoOracleError(inquiry.dissent)
    return widened


def contradiction(output: Output, expectation: Expectation) -> str:
    """How the reference contradicts an output's pin. Empty if it does not."""
    by_pin = Criterion(output, expectation)
    comparison = by_pin.compare(expectation.values)
    if not comparison.wrong_count:
        return ""
    # The pin may differ from the reference and still be right, if it settles an open question the other way.
    by_reference = Criterion(output.without_pin(), expectation)
    if not by_reference.compare(output.array()).wrong_count:
        return ""
    return describe_difference(expectation.values, by_pin, comparison, got="the reference gives", expected="pinned")


@dataclass(frozen=True)
class PinOptions:
    """Each field holds the `gscheck gen` option of the same name."""

    inputs: bool
    force: bool
    opset: Opset | None


@dataclass
class WrittenPins:
    written: int = 0
    kept: int = 0
    unpinned: int = 0
    inputs: int | None = None  # The inputs that were written out. None without `--inputs`.
    remarks: list[Problem] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"{plural(self.written, 'pin')} written, {self.kept:,} kept, {plural(self.unpinned, 'output')} unpinned"
        return text if self.inputs is None else f"{text}, {plural(self.inputs, 'input')} written"


def write_pins(fixture: Fixture, target: Path, oracle: Oracle, options: PinOptions) -> WrittenPins:
    """The fixture is written last, so that it never points at a file that is not there yet."""
    moves = target.resolve() != fixture.path.resolve()
    edit = _FixtureEdit(fixture, target, oracle, options)
    edit.state_operator_and_opset(moves=moves)
    for case in fixture.cases:
        edit.pin_case(case)
    if moves:
        _copy_needed_files(fixture, target.parent)
        Stamp("gen", [fixture.path]).write(target, edit.editor.result())
    elif edit.editor.changed:
        write_file(target, edit.editor.result())
    return edit.counts


class _FixtureEdit:
    def __init__(self, fixture: Fixture, target: Path, oracle: Oracle, options: PinOptions) -> None:
        self._fixture = fixture
        self._oracle = oracle
        self._options = options
        self._store = DataStore(target)
        self.editor = Editor(fixture.source)
        self.counts = WrittenPins(inputs=0 if options.inputs else None)

    def state_operator_and_opset(self, *, moves: bool) -> None:
        document, opset = self._fixture.source.value, self._options.opset
        if opset and opset.domain == ONNX_DOMAIN and document.get("opset") != opset.version:
            self.editor.set((), "opset", opset.version, first=True)
        if not self._fixture.cases:
            return
        operator = find_operator(self._fixture.cases[0].op)
        domain = opset.domain if opset else operator.domain
        # A fixture with no "op" takes its operator from its name or its folder, and a move may change those.
        if domain != operator.domain or (moves and "op" not in document):
            self.editor.set((), "op", f"{domain}.{operator.name}", first=True)

    def pin_case(self, case: Case) -> None:
        entry = self._fixture.entry(case, self.counts.remarks)
        node = case.node
        if node is None:
            self.counts.unpinned += 1
            entry.report(f"left unpinned: {case.unbuildable_reason}")
            return
        if self._options.opset:
            self._convert(case, node, self._options.opset, entry)
        if self.counts.inputs is not None:
            self.counts.inputs += self._write_generated_inputs(case, node, entry)
        if not case.expect_error:
            pairs = outputs_with_expectations(case, node, self._oracle, entry)
            if not pairs:
                self.counts.kept += sum(output.pinned for output in node.outputs)
                self.counts.unpinned += sum(not output.pinned for output in node.outputs)
            for output, expectation in pairs:
                self._pin_output(case, output, expectation, entry.at("outputs", output.name))
        self._store.flush()

    def _convert(self, case: Case, node: Node, opset: Opset, entry: Cursor) -> None:
        """Spell the attributes as `opset` does. A case that it cannot express gets an "opset" key of its own."""
        versions = find_operator(case.op).versions
        violation = versions.violation_if_moved(node, opset, keep_meaning=True)
        if violation:
            if opset.domain != node.opset.domain:
                raise GscheckError(f"{case.id} cannot be converted: {violation.cause}")
            entry.report(f"stays at {node.opset}: {violation.cause}")
            opset = node.opset
        needs_own_opset = violation is not None or "opset" in entry.value
        if needs_own_opset and entry.at("opset").value != opset.version:
            self.editor.set(entry.pointer, "opset", opset.version)
        for name, value in versions.at_or_newest(opset).spell(node.attrs).items():
            for section in ("attrs", "args"):  # An attribute may be given in either.
                written = entry.at(section, name).value
                if isinstance(value, str) and written not in (None, value):
                    self.editor.set((*entry.pointer, section), name, value)

    def _write_generated_inputs(self, case: Case, node: Node, entry: Cursor) -> int:
        count = 0
        for tensor in filter(None, node.inputs):
            tensor_entry = entry.at("inputs", tensor.name)
            if tensor_entry.value and _data_kind(tensor_entry) not in ("values", "npy"):
                self._set_data(case, tensor_entry, tensor.array())
                count += 1
        return count

    def _pin_output(self, case: Case, output: Output, expectation: Expectation, entry: Cursor) -> None:
        """An output with open elements gets no new pin, because a pin would blame the other right answers."""
        is_open = bool(expectation.questions)
        if is_open and not output.pinned:
            self.counts.unpinned += 1
            extent = f"{int(expectation.open_mask().sum()):,} of {plural(output.size, 'element')}"
            entry.report(f"left unpinned: {extent} open, by {_open_questions(expectation)}")
            return
        may_replace = self._options.force and not is_open
        if not output.pinned or (may_replace and not _same_bits(output.array(), expectation.values)):
            self._set_data(case, entry, expectation.values)
            self.counts.written += 1
            return
        self.counts.kept += 1
        if cause := contradiction(output, expectation):
            hint = "--force replaces it"
            if is_open:
                hint = f"even --force keeps it, as {_open_questions(expectation)} is open"
            entry.at("data").report(f"kept, though {cause}", hint)

    def _set_data(self, case: Case, tensor_entry: Cursor, array: Array) -> None:
        if array.dtype.kind == "i":
            # A fixture may declare int32 where the operator takes int64. The data must have the declared type.
            array = array.astype(str(tensor_entry.at("dtype").value).lower())
        data = self._store.data(array, f"{case.name}.{tensor_entry.pointer[-1]}")
        self.editor.set(tensor_entry.pointer, "data", data)


def _open_questions(expectation: Expectation) -> str:
    return all_of(dict.fromkeys(question.text for question in expectation.questions))


def _data_kind(tensor_entry: Cursor) -> str:
    return str(tensor_entry.at("data", "kind").value).lower()


def _same_bits(pin: Array, values: Array) -> bool:
    """Whether a fixture would spell both the same way: -0 differs from 0, and all NaNs are equal."""
    unsigned = f"u{pin.itemsize}"
    both_nan = np.isnan(pin) & np.isnan(values)
    return bool(((pin.view(unsigned) == values.view(unsigned)) | both_nan).all())


def _copy_needed_files(fixture: Fixture, folder: Path) -> None:
    """Copy the manifest and the .npy files that the fixture needs beside it. No other file is overwritten."""
    source = fixture.path.parent
    if source.resolve() == folder.resolve():
        return
    names = fixture.needed_files()
    for name in names:
        if (folder / name).exists() and (folder / name).read_bytes() != (source / name).read_bytes():
            raise GscheckError(f"{folder / name} exists, and is not the file that {fixture.source.label} needs")
    for name in names:
        write_file(folder / name, (source / name).read_bytes())


def generate(paths: Sequence[Path], op: str | None, out: str | None, pin_options: PinOptions | None) -> int:
    """With no `out` it writes in place, and with no options it only checks. Returns the exit code."""
    loaded = LoadedFixtures(paths, op=op)
    fixtures = loaded.valid()
    warn(loaded.problems)
    files = [fixture.path for fixture in fixtures]
    targets = files if out is None else _targets(files, paths, out)
    moved = [target for file, target in zip(files, targets, strict=True) if target.resolve() != file.resolve()]
    inputs_read = list(loaded.files())
    for target in moved:
        require_distinct({"-o": target}, inputs_read)
    any_stale = False
    with Oracle() as oracle:
        for fixture, target in zip(fixtures, targets, strict=True):
            if pin_options is None:
                checked = check_pins(fixture, oracle)
                any_stale = any_stale or bool(checked.stale)
                say(*checked.remarks, *checked.stale, f"{target}: {checked}")
            else:
                written = write_pins(fixture, target, oracle, pin_options)
                say(*written.remarks, f"{target}: {written}")
    return ExitCode.FAILED if any_stale else ExitCode.OK


def _targets(files: Sequence[Path], paths: Sequence[Path], out: str) -> list[Path]:
    """Where `-o` puts each fixture. One that was found in a folder keeps its place below that folder."""
    is_folder = out.endswith("/") or Path(out).is_dir()
    if len(paths) == 1 and not paths[0].is_dir() and not is_folder:
        return [Path(out)]
    targets = []
    for file in files:
        folder = next((path for path in paths if path.is_dir() and file.is_relative_to(path)), file.parent)
        target = Path(out) / file.relative_to(folder)
        if target in targets:
            raise GscheckError(f"two fixtures would both be written to {target}", "run gen once for each")
        targets.append(target)
    return targets
