"""Refuse, before any work is done, an output file that the command also reads."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gscheck.core.backend import BackendSpec
from gscheck.errors import GscheckError
from gscheck.files import is_stream

#: For each option that names a file to write, such as "--json", that file.
Outputs = Mapping[str, Path | None]


def require_distinct(outputs: Outputs, inputs: Iterable[Path]) -> None:
    """No output may be one of the inputs, or another output."""
    files = {option: path for option, path in outputs.items() if path and not is_stream(path)}
    if not files:
        return
    in_use = {os.path.realpath(path) for path in inputs}
    for option, path in files.items():
        if os.path.realpath(path) in in_use:
            raise GscheckError(f"{option} would overwrite {path}, which this command also uses", "name another file")
        in_use.add(os.path.realpath(path))


def files_of_backends(specs: Iterable[BackendSpec]) -> Iterator[Path]:
    """Every existing file that a backend's argument or one of its options names, such as its kernel.

    A plugin's argument can have any form, so this tries each way in which a word can name a file.
    """
    for spec in specs:
        for text in (spec.id.argument, *spec.options.values()):
            for word in _words(text):
                as_module = word.replace(".", "/")
                for name in (word, f"{as_module}.py", f"{as_module}/__init__.py", shutil.which(word)):
                    if name and os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises on a very long word.
                        yield Path(name)


def _words(text: str) -> list[str]:
    """The text itself, its words as a command, the FILE of FILE:FUNCTION, and the FILE of --flag=FILE."""
    try:
        words = [text, *shlex.split(text)]
    except ValueError:  # It has an unclosed quote, so it is not a command.
        words = [text]
    return [part for word in words for part in (word, word.rpartition(":")[0], word.partition("=")[2]) if part]
