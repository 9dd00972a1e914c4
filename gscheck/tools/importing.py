"""Turn one-node ONNX tests into fixtures, one for each operator."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.json_values import attribute_to_json
from gscheck.core.node import ONNX_DOMAIN, Opset
from gscheck.core.tensor import Tolerance
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import walk
from gscheck.fixture.reader import parse_fixture
from gscheck.fixture.source import Source
from gscheck.fixture.writing import DataStore, Stamp, fixture_bytes
from gscheck.onnx_io.model_file import declared, values_of
from gscheck.onnx_io.tensor_files import read_tensor_file
from gscheck.ops import find_operator
from gscheck.ops.operator import Operator
from gscheck.ops.schema.operator import NoOracleError
from gscheck.ops.signature import Signature
from gscheck.oracle.asking import Oracle
from gscheck.report.output import say
from gscheck.report.overwriting import require_distinct
from gscheck.text import plural
from gscheck.tools.model_nodes import tests_of_models
from gscheck.tools.onnx_tests import ONNX_TOLERANCE, Imported, OnnxTest, exported_tolerance, node_tests, search

#: The keys of an export's metadata that steer the import. Any others are keys of the case, and are copied to it.
_STEERING_KEYS = ("name", "order", "opsetStated", "outputs")

JsonObject = dict[str, Any]


def import_tests(tests: Sequence[OnnxTest], out: str, stamp: Stamp, oracle: Oracle, imported: Imported) -> None:
    """`out` is a .json file or a folder. What is done is recorded in `imported`."""
    by_operator: dict[Operator, list[OnnxTest]] = defaultdict(list)
    for test in tests:
        try:
            by_operator[_operator_of(test)].append(test)
        except GscheckError as error:
            imported.left_out.append((test.name, error))

    is_file = out.lower().endswith(".json")
    if is_file and len(by_operator) > 1:
        raise GscheckError(f"the tests are for {len(by_operator)} operators, and a fixture has one", "give -o a folder")
    contents = {}
    for operator, its_tests in by_operator.items():
        path = Path(out) if is_file else Path(out, f"{operator.qualified_name}.json")
        if cases := _cases(path, operator, its_tests, oracle, imported):
            contents[path] = fixture_bytes({"op": operator.qualified_name, "cases": cases})
            stamp.require_replaceable(path, contents[path])
            imported.case_counts[path] = len(cases)
    for path, content in contents.items():  # No fixture is written unless all of them can be.
        stamp.write(path, content)


def _operator_of(test: OnnxTest) -> Operator:
    (node,) = test.model.graph.node
    return find_operator(f"{node.domain or ONNX_DOMAIN}.{node.op_type}")


def _cases(
    path: Path, operator: Operator, tests: Sequence[OnnxTest], oracle: Oracle, imported: Imported
) -> list[JsonObject]:
    """The cases of the fixture at `path`. This writes the .npy files that they refer to."""
    cases: dict[str, JsonObject] = {}
    for test in tests:
        store = DataStore(path)
        try:
            case = _case(test, operator, store)
            store.flush()  # The oracle reads the inputs from there.
            if _pin_edited_outputs(case, test, operator, store, oracle):
                imported.newly_pinned.append(test.name)
        except GscheckError as error:
            imported.left_out.append((test.name, error))
            continue
        while case["name"] in cases:
            case["name"] += "'"
        cases[case["name"]] = case
        store.flush()
    return list(cases.values())


def _case(test: OnnxTest, operator: Operator, store: DataStore) -> JsonObject:
    versions = (entry.version for entry in test.model.opset_import if (entry.domain or ONNX_DOMAIN) == operator.domain)
    version = next(versions, 0)
    signature = operator.versions.at(Opset(version, operator.domain))
    if signature is None:
        raise GscheckError(f"gscheck has no {operator.name} at opset {version}")
    graph = test.model.graph
    (node,) = graph.node
    output_names = [name for name in node.output if name]
    if output_names != [value.name for value in graph.output] or (node.input and not signature.inputs):
        raise GscheckError("its node and its graph do not have the same inputs and outputs")

    name = str(test.metadata.get("name", test.name))
    case: JsonObject = {"name": name}
    if operator.domain == ONNX_DOMAIN and test.metadata.get("opsetStated", True):
        case["opset"] = version
    case |= {key: value for key, value in test.metadata.items() if key not in _STEERING_KEYS}
    case["attrs"] = {attribute.name: _attribute(attribute) for attribute in node.attribute}
    case["inputs"] = _inputs(test, signature, name, store)
    case["outputs"] = _outputs(test, signature, name, store)
    return case


def _inputs(test: OnnxTest, signature: Signature, case_name: str, store: DataStore) -> dict[str, JsonObject]:
    """The node's inputs under the operator's formal names, which bind rightly even if an optional one is left out."""
    graph = test.model.graph
    values: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    fed_names = [value.name for value in graph.input if value.name not in values]
    values.update(zip(fed_names, test.inputs, strict=False))

    inputs = {}
    for position, name in enumerate(graph.node[0].input):
        if not name:
            continue
        if name not in values:
            raise GscheckError(f'there is no data for the input "{name}"')
        formal = signature.input_at(position)
        if formal.variadic:
            key = f"{formal.name}{position}"
        elif name.lower() == formal.name.lower():
            key = name  # Keep the test's own letter case.
        else:
            key = formal.name
        inputs[key] = store.tensor(_array(values[name]), f"{case_name}.{key}")
        if name not in fed_names:
            inputs[key]["initializer"] = True
    return inputs


def _output_keys(test: OnnxTest, signature: Signature) -> list[str]:
    """The test's own names, unless a fixture would bind those wrongly. The operator's formal names always bind."""
    names = list(test.model.graph.node[0].output)
    present = {position: name for position, name in enumerate(names) if name}
    formal_names = [formal.name.lower() for formal in signature.outputs]
    has_gap = list(present) != list(range(len(present)))
    has_name_of_later_output = any(name.lower() in formal_names[position + 1 :] for position, name in present.items())
    if (has_gap or has_name_of_later_output) and len(names) <= len(formal_names):
        return [signature.outputs[position].name for position in present]
    return list(present.values())


def _outputs(test: OnnxTest, signature: Signature, case_name: str, store: DataStore) -> dict[str, JsonObject]:
    graph_outputs = test.model.graph.output
    keys = _output_keys(test, signature)
    exported: Sequence[Mapping[str, Any]] = test.metadata.get("outputs") or [{}] * len(graph_outputs)
    outputs = {}
    for number, (value, metadata) in enumerate(zip(graph_outputs, exported, strict=False)):
        if number < len(test.outputs) and metadata.get("pinned", True):
            output = store.tensor(_array(test.outputs[number]), f"{case_name}.{keys[number]}")
        else:
            output = _unpinned_output(value)
        outputs[keys[number]] = output | {key: rule for key, rule in metadata.items() if key != "pinned"}

    if tolerance := _tolerance_to_state(test, list(outputs.values())):
        for output in outputs.values():
            if output["dtype"] in dtypes.FLOATS:  # ONNX's tolerances are not meant for integers.
                output |= {"tolerance": tolerance.absolute, "relTolerance": tolerance.relative}
    return outputs


def _tolerance_to_state(test: OnnxTest, outputs: Sequence[JsonObject]) -> Tolerance | None:
    """An exported test has its tolerances in its metadata. Its files count only if someone has edited them."""
    if "outputs" not in test.metadata or not outputs:
        return test.tolerances[0] if test.tolerances else ONNX_TOLERANCE
    first = outputs[0]
    stated = Tolerance(first["tolerance"], first.get("relTolerance", 0.0)) if "tolerance" in first else None
    as_exported = exported_tolerance(stated, first["dtype"])
    return next((tolerance for tolerance in test.tolerances if tolerance != as_exported), None)


def _pin_edited_outputs(case: JsonObject, test: OnnxTest, operator: Operator, store: DataStore, oracle: Oracle) -> bool:
    """`export` gives an unpinned output the oracle's values. Any others are the user's, and become a pin."""
    entries = list(case["outputs"].items())[: len(test.outputs)]
    unpinned = [(number, name, entry) for number, (name, entry) in enumerate(entries) if "data" not in entry]
    if not unpinned:
        return False
    computed = _oracle_outputs(case, operator, store.path, oracle)
    edited = False
    for number, name, entry in unpinned:
        array = _array(test.outputs[number])
        if computed is None or not np.array_equal(array, computed[number], equal_nan=True):
            entry |= store.tensor(array, f"{case['name']}.{name}")
            edited = True
    return edited


def _oracle_outputs(case: JsonObject, operator: Operator, path: Path, oracle: Oracle) -> Sequence[Array] | None:
    source = Source(json.dumps({"op": operator.qualified_name, "cases": [case]}).encode(), case["name"])
    fixture = parse_fixture(source, path)
    if any(not problem.warning for problem in fixture.problems):
        return None
    (parsed,) = fixture.cases
    if parsed.node is None or parsed.expect_error:
        return None
    try:
        return oracle.answer(operator.call(parsed.node)).outputs
    except NoOracleError:
        return None


def _unpinned_output(value: Any) -> JsonObject:
    dtype, shape = declared(value)
    if shape is None or not all(isinstance(size, int) for size in shape):
        raise GscheckError(f'the output "{value.name}" has no data and no fixed shape')
    return {"dtype": dtype, "shape": list(shape)}


def _array(value: Any) -> Array:
    """`value` is an array, a TensorProto or the path of one."""
    if isinstance(value, Path):
        return read_tensor_file(value)
    if isinstance(value, onnx.TensorProto):
        value = values_of(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in dtypes.ALL:
        raise GscheckError(f"a fixture cannot hold {getattr(value, 'dtype', type(value).__name__)}")
    return np.asarray(value)


def _attribute(attribute: Any) -> Any:
    return attribute_to_json(_python_value(onnx.helper.get_attribute_value(attribute)))


def _python_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_python_value, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int | float) else _array(value)


def import_paths(paths: Sequence[Path], feeds: Sequence[str], ops: Sequence[str], out: str) -> int:
    """Import the tests and models in the paths, and the node tests of the operators. Returns the exit code."""

    require_distinct({"-o": Path(out)}, (file for path in paths if path.is_dir() for file in walk(path)))
    imported = Imported()
    found = search(paths, has_feeds=bool(feeds))
    tests = found.tests + tests_of_models(found.models, feeds, imported)
    if ops:
        tests += node_tests(ops)
    if not tests and not imported.left_out:
        say("NOTHING IMPORTED: there are no such tests")
        return ExitCode.NOTHING_JUDGED
    with Oracle() as oracle:
        import_tests(tests, out, Stamp("import", [*paths, *ops]), oracle, imported)
    say(*imported.notices)
    say(*(f"{name}: its expected output is not the exported one, so it is now a pin" for name in imported.newly_pinned))
    say(*(f"{name}: left out: {error}" for name, error in imported.left_out))
    say(*(f"{path}: {plural(count, 'case')}" for path, count in imported.case_counts.items()))
    return ExitCode.FAILED if imported.left_out else ExitCode.OK
