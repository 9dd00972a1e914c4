"""What the suites' designs are made of."""

import json
import zlib
from pathlib import Path

import numpy as np

from gscheck.fixture.generators import uniform

SHORT_TYPES = {"float32": "f32", "float16": "f16", "float64": "f64", "bfloat16": "bf16"}


def seed_of(name: str) -> int:
    """From the name, so that adding a case changes no other."""
    return zlib.crc32(name.encode())


def fractions(name: str, count: int) -> list[float]:
    """Numbers from 0 to 1 that are the same on every machine."""
    return uniform(seed_of(name), 0, 1)(np.arange(count)).tolist()


def distinct(count: int) -> list[float]:
    """Shuffled values between -2 and 2 that stay distinct even in float16, and are not round in binary."""
    order = np.argsort(fractions("order", count))
    jitter = fractions("jitter", count)
    return [round((int(rank) + 0.2 + 0.6 * jitter[rank]) * 4 / count - 2, 5) for rank in order]


def tensor(dtype: str, shape, data=None) -> dict:
    if isinstance(data, list):
        data = {"kind": "values", "values": data}
    return {"dtype": dtype, "shape": list(shape)} | ({"data": data} if data else {})


def random(name: str, low: float, high: float) -> dict:
    return {"kind": "random", "seed": seed_of(name), "low": low, "high": high}


class Suite:
    def __init__(self, op: str, notes: str) -> None:
        self.head = {"$schema": "../../schemas/fixture.schema.json", "op": op, "provenance": {"notes": notes}}
        self.arrays: dict[str, list] = {}
        self.cases: list[dict] = []

    def shared(self, name: str, values: list) -> dict:
        """Data that repeats a named array of the file."""
        assert self.arrays.setdefault(name, values) == values
        return {"kind": "cycle", "values": {"$ref": f"#/fixtureArrays/{name}"}}

    def add(self, name: str, note: str, attrs: dict, inputs: dict, output: dict, **more) -> None:
        case = {"name": name, "provenance": {"notes": note}, "attrs": attrs, "inputs": inputs}
        self.cases.append(case | {"outputs": {"y": output}} | more)

    def add_reported(self, name: str) -> None:
        """Small inputs modelled on public bug reports, with pins from exact fractions."""
        self.cases += json.loads((Path(__file__).parent / "reported" / f"{name}.json").read_text())["cases"]
