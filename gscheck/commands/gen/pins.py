"""Pin the reference's outputs in a fixture, or check the pins that it has."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from gscheck.errors import GscheckError, Problem
from gscheck.execute.oracle import NoOracleError, Oracle
from gscheck.files import write_file
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.editor import Editor
from gscheck.fixture.fixture import Fixture
from gscheck.fixture.manifest import MANIFEST
from gscheck.fixture.writing import DataStore
from gscheck.judge.compare import Criterion
from gscheck.judge.verdict import difference
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import ONNX_DOMAIN, Node, Opset
from gscheck.model.tensor import Output
from gscheck.ops import find_operator
from gscheck.ops.expectation import Expectation
from gscheck.text import either, plural


@dataclass
class Tally:
    """What became of the outputs of one fixture."""

    written: int = 0
    kept: int = 0
    inputs: int = 0
    unpinned: int = 0
    stale: list[Problem] = field(default_factory=list)
    remarks: list[Problem] = field(default_factory=list)


def _place(fixture: Fixture, case: Case, problems: list[Problem]) -> Cursor:
    return fixture.entry(case, problems)


def _expectations(case: Case, node: Node, oracle: Oracle, place: Cursor) -> list[tuple[Output, Expectation]]:
    try:
        return list(zip(node.outputs, oracle.expect(find_operator(case.op).call(node)), strict=True))
    except NoOracleError as error:
        place.report(f"left as it is: {error}")
        return []


def _contradiction(output: Output, expectation: Expectation) -> str:
    """How the reference contradicts a pin, if it does. A pin may settle an open question either way."""
    criterion = Criterion(output, expectation)
    comparison = criterion.compare(expectation.values)
    if not comparison.wrong_count:
        return ""
    if not Criterion(replace(output, build=None), expectation).compare(output.array()).wrong_count:
        return ""
    return difference(expectation.values, criterion, comparison, "the reference gives").replace("expected", "pinned")


def check(fixture: Fixture, oracle: Oracle) -> Tally:
    tally = Tally()
    for case in fixture.cases:
        node = case.node
        if node is None or case.expect_error or not any(output.pinned for output in node.outputs):
            tally.unpinned += len(node.outputs) if node else 1
            continue
        caveats = "; ".join(tensor.caveat for tensor in node.tensors if tensor.caveat)
        for output, expectation in _expectations(case, node, oracle, _place(fixture, case, tally.remarks)):
            if not output.pinned:
                tally.unpinned += 1
            elif cause := _contradiction(output, expectation):
                _place(fixture, case, tally.stale).at("outputs", output.name, "data").report(cause, caveats)
            else:
                tally.kept += 1
    return tally


class Generation:
    """One fixture on its way to `target`."""

    def __init__(
        self, fixture: Fixture, target: Path, oracle: Oracle, *, inputs: bool, force: bool, opset: Opset | None
    ) -> None:
        self.oracle, self.opset = oracle, opset
        self.fixture, self.target, self.with_inputs, self.force = fixture, target, inputs, force
        self.editor, self.store, self.tally = Editor(fixture.source), DataStore(target), Tally()

    def write(self) -> Tally:
        """The fixture itself goes last, so that it never points at a file that is not there yet."""
        in_place = self.target.resolve() == self.fixture.path.resolve()
        if not in_place:
            self._bring_along()
        self._name_operator(moving=not in_place)
        for case in self.fixture.cases:
            self._case(case)
            self.store.flush()
        if self.editor.changed or not in_place:
            write_file(self.target, self.editor.result())
        return self.tally

    def _case(self, case: Case) -> None:
        place, node = _place(self.fixture, case, self.tally.remarks), case.node
        if node is None:
            self.tally.unpinned += 1
            place.report(f"left unpinned: {case.unbuildable_reason}")
            return
        if self.opset:
            self._respell(case, node, self.opset, place)
        if self.with_inputs:
            self._inputs(case, node, place)
        if case.expect_error:
            return
        for output, expectation in _expectations(case, node, self.oracle, place):
            self._output(case, output, expectation, place.at("outputs", output.name))

    def _name_operator(self, *, moving: bool) -> None:
        """A fixture that took its operator from its name or its folder must say it once it moves."""
        document = self.fixture.source.value
        if self.opset and self.opset.domain == ONNX_DOMAIN and document.get("opset") != self.opset.version:
            self.editor.set((), "opset", self.opset.version, first=True)
        for operator in [find_operator(case.op) for case in self.fixture.cases[:1]]:
            domain = self.opset.domain if self.opset else operator.domain
            if domain != operator.domain or (moving and "op" not in document):
                self.editor.set((), "op", f"{domain}.{operator.name}", first=True)

    def _respell(self, case: Case, node: Node, opset: Opset, place: Cursor) -> None:
        """A case that the opset cannot express stays, at an opset of its own."""
        if hindrance := find_operator(case.op).versions.violation_if_moved(node, opset, keep_meaning=True):
            if opset.domain != node.opset.domain:
                raise GscheckError(f"{case.id} cannot be converted: {hindrance.cause}")
            place.report(f"stays at {node.opset}: {hindrance.cause}")
            opset = node.opset
        if (hindrance or "opset" in place.value) and place.at("opset").value != opset.version:
            self.editor.set(place.pointer, "opset", opset.version)
        for name, value in find_operator(case.op).versions.at_or_newest(opset).spell(node.attrs).items():
            if isinstance(value, str) and value != place.at("attrs", name).value and name in place.value["attrs"]:
                self.editor.set((*place.pointer, "attrs"), name, value)

    def _inputs(self, case: Case, node: Node, place: Cursor) -> None:
        for tensor in filter(None, node.inputs):
            entry = place.at("inputs", tensor.name)
            if entry.value and str(entry.at("data", "kind").value).lower() not in ("values", "npy"):
                self._set_data(case, entry, tensor.array())
                self.tally.inputs += 1

    def _output(self, case: Case, output: Output, expectation: Expectation, place: Cursor) -> None:
        open_count = int(expectation.open_mask().sum()) if expectation.questions else 0
        questions = either((dict.fromkeys(q.text for q in expectation.questions)) or [""], "and")
        if open_count and not output.pinned:
            self.tally.unpinned += 1
            place.report(f"left unpinned: {open_count:,} of {plural(output.size, 'element')} open, by {questions}")
        elif not output.pinned or (self.force and not open_count and not _same(output.array(), expectation.values)):
            self._set_data(case, place, expectation.values)
            self.tally.written += 1
        else:
            self.tally.kept += 1
            if cause := _contradiction(output, expectation):
                hint = f"even --force keeps it, as {questions} is open" if open_count else "--force replaces it"
                place.at("data").report(f"kept, though {cause}", hint)

    def _set_data(self, case: Case, tensor: Cursor, array: Array) -> None:
        stored = array.astype(str(tensor.at("dtype").value).lower()) if array.dtype.kind == "i" else array
        self.editor.set(tensor.pointer, "data", self.store.data(stored, f"{case.name}.{tensor.pointer[-1]}"))

    def _bring_along(self) -> None:
        """Copy the files that the fixture needs beside it."""
        fixture = self.fixture
        here, there = fixture.path.parent, self.target.parent
        if here.resolve() == there.resolve():
            return
        names = [name for name in dict.fromkeys([MANIFEST, *self._npy_paths()]) if (here / name).is_file()]
        for name in names:
            if (there / name).exists() and (there / name).read_bytes() != (here / name).read_bytes():
                raise GscheckError(f"{there / name} exists, and is not the file that {fixture.source.label} needs")
        for name in names:
            write_file(there / name, (here / name).read_bytes())

    def _npy_paths(self) -> Iterator[str]:
        for entry in self.fixture.source.value["cases"]:
            for tensor in (*entry["inputs"].values(), *entry["outputs"].values()):
                if tensor.get("data", {}).get("kind", "").lower() == "npy" and "path" in tensor["data"]:
                    yield tensor["data"]["path"]


def _same(pin: Array, values: Array) -> bool:
    """Equal as a fixture would spell them: -0 is not 0, and every NaN is the same."""
    bits = f"u{pin.itemsize}"
    return bool(((pin.view(bits) == values.view(bits)) | ((pin != pin) & (values != values))).all())
