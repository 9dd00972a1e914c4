"""Start the `pkg` backend: read the package and the options, and open the device."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from gscheck.backends.package.execution import CompiledProgram
from gscheck.backends.package.loading import Package, read_package
from gscheck.backends.package.planner import AUTO, DeviceDescription, Planner
from gscheck.backends.protocol import Backend, Stopwatch, read_user_file
from gscheck.backends.registry import PACKAGE_OPTIONS, VARIANT_OPTION
from gscheck.backends.webgpu.device import GpuDevice, browser_info
from gscheck.backends.webgpu.kernel import kernel_stopwatch
from gscheck.core.backend import Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.errors import BackendUnavailableError, Problem
from gscheck.fixture.manifest import MANIFEST, PACKAGE_SUBFOLDER, shader_files
from gscheck.text import fingerprint, suggest

_USE_OF_TUNABLE = re.compile(r"""\btunables(?:\.|\[\\?["'])(\w+)""")


class PackageBackend:
    def __init__(self, package: Package, options: Options) -> None:
        self._templates = package.templates
        content = b"".join(map(read_user_file, [package.path, *shader_files(package.path.parent)]))
        asked_variant = _asked_variant(package, options)
        asked_tunables = _asked_tunables(package, content.decode(errors="replace"), options)

        # This device only says what the adapter has. A program runs on one that has the limits of its plan.
        gpu = GpuDevice(options.get("adapter"))
        self._device_with = cache(lambda limits: GpuDevice(options.get("adapter"), dict(limits)))
        self.info = gpu.info(f"{package.manifest.op} package", fingerprint(content))
        limits = gpu.limits | {"maxComputeWorkgroupsPerDimension": gpu.max_workgroups}
        device = DeviceDescription(gpu.features, limits, browser_info(gpu.adapter))
        self.planner = Planner(package.manifest, device, asked_variant, asked_tunables)
        self.variants, self.calls_for = self.planner.variant_ids, self.planner.calls_for

    def run(self, call: Call) -> Sequence[Array]:
        return self._compile(call).run()

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        compiled = self._compile(call)
        with compiled.load() as kernel:
            yield kernel_stopwatch(compiled.gpu, [kernel])

    def _compile(self, call: Call) -> CompiledProgram:
        program = self.planner.plan(call)
        return CompiledProgram(program, self._device_with(frozenset(program.limits.items())), self._templates)


def _asked_variant(package: Package, options: Options) -> str | None:
    asked = options.get(VARIANT_OPTION)
    choices = [*(variant.id for variant in package.manifest.variants), AUTO]
    if asked is not None and asked not in choices:
        raise BackendUnavailableError(f'the package has no variant "{asked}"', suggest(asked, choices))
    return asked


def _asked_tunables(package: Package, text_of_package: str, options: Options) -> dict[str, Any]:
    """A package may read a tunable that it does not declare. One that it never mentions would change nothing."""
    known = dict.fromkeys([*package.manifest.tunables, *_USE_OF_TUNABLE.findall(text_of_package)])
    tunables = {}
    for name, text in options.items():
        if name in PACKAGE_OPTIONS:
            continue
        if name not in known:
            hint = suggest(name, [*known, *PACKAGE_OPTIONS])
            raise BackendUnavailableError(f'the package has no tunable or option "{name}"', hint)
        tunables[name] = _tunable_value(name, text, package.manifest.tunables.get(name))
    return tunables


def _tunable_value(name: str, text: str, default: Any) -> Any:
    if isinstance(default, str):
        return text
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        if default is None:
            return text
        cause = f'the tunable {name} takes a value like {json.dumps(default)}, not "{text}"'
        raise BackendUnavailableError(cause) from None


def _find_manifest(argument: str) -> Path:
    path = Path(argument)
    for candidate in (path, path / MANIFEST, path / PACKAGE_SUBFOLDER / MANIFEST):
        if candidate.is_file():
            return candidate
    raise BackendUnavailableError(f"there is no {MANIFEST} in {path} or in {path / PACKAGE_SUBFOLDER}")


def start(argument: str, options: Options) -> Backend:
    problems: list[Problem] = []
    package = read_package(_find_manifest(argument), problems)
    if package:
        # These are reported now, once, and not for every case.
        problems += package.shader_problems()
    if errors := [problem for problem in problems if not problem.warning]:
        raise BackendUnavailableError("\n".join(map(str, dict.fromkeys(errors))))
    assert package is not None
    return PackageBackend(package, options)
