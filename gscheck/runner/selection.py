"""Select cases with `-k` and `--case`, and tell a model from fixtures."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gscheck.core.case import Case
from gscheck.core.traits import Traits
from gscheck.errors import GscheckError
from gscheck.fixture.loading import may_be_fixture
from gscheck.onnx_io.export_layout import MODEL_FILE
from gscheck.ops import find_operator
from gscheck.text import closest, did_you_mean

NO_MATCH = "no case matches every -k; write one for each property, as in -k rank=4 -k dtype=float16"


def find_model(paths: Sequence[Path]) -> Path | None:
    """The one path that names a model or a folder of test data. None if the paths are fixtures."""
    models = [path for path in paths if path.suffix.lower() == ".onnx" or _is_test_data(path)]
    if models and len(paths) > 1:
        raise GscheckError(f"{models[0]} is a model, and a run of a model takes no other PATH", "see also --model")
    return models[0] if models else None


def _is_test_data(path: Path) -> bool:
    """A folder of fixtures may hold a graph for `--model` too, and is still a folder of fixtures."""
    has_model = os.path.isfile(path / MODEL_FILE)  # noqa: PTH113 - Path.is_file raises on some bad paths.
    return has_model and not any(map(may_be_fixture, path.rglob("*")))


def select(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases that match every pattern: a part of the id, or NAME=VALUE. Letter case is ignored."""
    return [case for case in cases if all(_matches(case, pattern.lower()) for pattern in patterns)]


def selects_path(path: Traits, patterns: Sequence[str]) -> bool:
    """A kernel's path has no id, so a pattern is NAME=VALUE or a word that describes the path, such as "cubic"."""
    words = {*_settings(path, path.attributes()), *(word.lower() for word in Traits.words(path.labels()))}
    return all(pattern.lower() in words for pattern in patterns)


def select_by_id(cases: Sequence[Case], ids: Sequence[str]) -> list[Case]:
    """The cases that have exactly these ids, or all cases if there are no ids."""
    known = dict.fromkeys(case.id for case in cases)
    missing = next((wanted for wanted in ids if wanted not in known), None)
    if missing is not None:
        meant = next((case.id for case in cases if case.name == missing), None) or closest(missing, known)
        raise GscheckError(f'no case has the id "{missing}"', did_you_mean(meant) or "an id is FIXTURE::CASE")
    wanted_ids = set(ids)
    return [case for case in cases if not ids or case.id in wanted_ids]


def _matches(case: Case, pattern: str) -> bool:
    if pattern in case.id.lower():
        return True
    if case.node is None or "=" not in pattern:
        return False
    operator = find_operator(case.op)
    keywords = operator.keywords(case.node)
    if pattern in _settings(operator.traits(case.node), keywords):
        return True
    # A value may also have the spelling of an older opset, such as "bilinear", which is PyTorch's too.
    name = pattern.partition("=")[0]
    attributes = (signature.attributes.get(name) for signature in operator.versions.signatures.values())
    return any(pattern == f"{name}={each.spell(keywords[name])}" for each in attributes if each and each.renamed)


def _settings(traits: Traits, attributes: Mapping[str, object]) -> Iterator[str]:
    """Each NAME=VALUE that selects a case with these traits and attributes."""
    for name, value in [("rank", traits.rank), ("dtype", traits.dtype), *attributes.items()]:
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        yield f"{name}={text}".lower()
