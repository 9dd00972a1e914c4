"""The building blocks of every suite: the suite itself, tensors, and repeatable data."""

import json
import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.core.case import Case
from gscheck.fixture.generators import uniform
from gscheck.fixture.reader import parse_fixture
from gscheck.fixture.source import Source

#: The float types, and their short forms in case names.
SHORT_TYPES = {"float32": "f32", "float16": "f16", "float64": "f64", "bfloat16": "bf16"}
#: An operator that only moves elements gets one case in each of these types. Its other cases are float32.
OTHER_TYPES = ("float16", "float64", "bfloat16", "int8", "uint8", "int32", "int64", "bool")
#: A larger integer is written as a string, because many JSON readers would round it.
MAX_JSON_INTEGER = 2**53


class Suite:
    """A fixture file that is being built. Its cases are in the fixture format."""

    def __init__(self, op: str, notes: str) -> None:
        self.head = {"$schema": "../../schemas/fixture.schema.json", "op": op, "provenance": {"notes": notes}}
        self.arrays: dict[str, list] = {}
        self.cases: list[dict] = []
        #: The revision of the cases that are added from now on. Each release that adds cases starts a new one, so that
        #: a baseline from before it can tell a new case from one that it has seen pass.
        self.revision = 1
        #: The names of the cases that are to state no tolerance.
        self.without_tolerance: set[str] = set()
        self._noted: set[str] = {""}

    def shared(self, name: str, values: list) -> dict:
        """Store values once in the file's `fixtureArrays`, and return tensor data that cycles through them."""
        return {"kind": "cycle", "values": self.reference_to(name, values)}

    def reference_to(self, name: str, values: list) -> dict:
        """Store values once in the file's `fixtureArrays`, and return a `$ref` to them."""
        stored = self.arrays.setdefault(name, values)
        assert stored == values, f"two different arrays are called {name}"
        return {"$ref": f"#/fixtureArrays/{name}"}

    def add(self, name: str, note: str, *, attrs: dict, inputs: dict, output: dict, **case_keys: Any) -> None:
        """A purpose recurs on many paths. To keep the file small, only its first case gets the note."""
        provenance: dict = {} if note in self._noted else {"notes": note}
        self._noted.add(note)
        if self.revision > 1:
            provenance["revision"] = self.revision
        case = {"name": name, "provenance": provenance, "attrs": attrs, "inputs": inputs, "outputs": {"y": output}}
        if not provenance:
            del case["provenance"]
        self.cases.append(case | case_keys)

    def document(self, cases: list[dict]) -> dict:
        """A fixture with some of the suite's cases."""
        return self.head | {"fixtureArrays": self.arrays, "cases": cases}

    def add_reported(self, name: str) -> None:
        """Add the cases of reported/NAME.json. Any pins were computed with exact fractions."""
        path = Path(__file__).parent / "reported" / f"{name}.json"
        for case in json.loads(path.read_text())["cases"]:
            if self.revision > 1:
                case["provenance"]["revision"] = self.revision
            self.cases.append(case)


def read_cases(document: dict) -> Sequence[Case]:
    fixture = parse_fixture(Source(json.dumps(document).encode(), "design"), Path("design.json"))
    assert not fixture.problems, "\n".join(map(str, fixture.problems))
    return fixture.cases


def alignment_name(align_corners: int) -> str:
    return "aligned" if align_corners else "unaligned"


def seed_of(name: str) -> int:
    """A seed that depends only on a name, so that adding a case changes no other."""
    return zlib.crc32(name.encode())


def fractions(name: str, count: int) -> list[float]:
    """Random numbers from 0 to 1 that are the same on every machine."""
    return uniform(seed_of(name), 0, 1)(np.arange(count)).tolist()


def distinct(count: int) -> list[float]:
    """Shuffled values between -2 and 2 that stay distinct even in float16, and are not round in binary."""
    # The range is cut into `count` equal slots, and each value lies in the middle part of its own slot.
    slots = np.argsort(fractions("order", count)).tolist()
    jitter = fractions("jitter", count)
    return [round((slot + 0.2 + 0.6 * jitter[slot]) * 4 / count - 2, 5) for slot in slots]


def random(name: str, low: float, high: float) -> dict:
    """Tensor data that is uniformly random, seeded by `name`."""
    return {"kind": "random", "seed": seed_of(name), "low": low, "high": high}


def tensor(dtype: str, shape: Sequence[int], data: list | dict | None = None) -> dict:
    """`data` is a list of values or a generator. An output has neither."""
    entry: dict = {"dtype": dtype, "shape": list(shape)}
    if isinstance(data, list):
        entry["data"] = {"kind": "values", "values": data}
    elif data:
        entry["data"] = data
    return entry


def counting(dtype: str, shape: Sequence[int], first: int = 1) -> dict:
    """A tensor whose elements count upwards, so that a value in the output shows which element it came from."""
    if dtype == "bool":
        return tensor(dtype, shape, {"kind": "cycle", "values": [1, 1, 0, 1, 0, 0, 0]})
    last = first + max(math.prod(shape) - 1, 0)
    return tensor(dtype, shape, {"kind": "linspace", "start": first, "end": last})


def indices(values: Sequence[int], dtype: str = "int64") -> dict:
    """A vector of sizes, axes or positions."""
    written = [str(value) if abs(value) > MAX_JSON_INTEGER else value for value in values]
    return tensor(dtype, [len(values)], written)
