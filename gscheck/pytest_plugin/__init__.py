"""pytest's entry point. It loads on every run of pytest, so it does nothing more unless it is asked to."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gscheck", "gscheck: ONNX fixtures as tests").addoption
    add("--gscheck", action="store_true", help="Collect the fixtures among the paths.")
    add("--gscheck-suite", action="append", default=[], metavar="NAME", help="Collect a bundled suite too.")
    add("--gscheck-backend", action="append", default=[], metavar="[LABEL=]BACKEND", help="As -b. Default: ort.")
    add("--gscheck-option", action="append", default=[], metavar="[LABEL.]KEY=VALUE", help="As -O.")
    add("--gscheck-tolerance", choices=["fixture", "auto"], default="fixture", help="As --tolerance.")
    add("--gscheck-precision", metavar="TYPE", help="As --precision.")
    add("--gscheck-position-precision", metavar="TYPE", help="As --position-precision.")
    add("--gscheck-baseline", metavar="FILE|bundled", help="As --baseline. A known failure is an xfail.")
    add("--gscheck-strict", action="store_true", help="As --strict.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.gscheck or config.option.gscheck_suite:
        from gscheck.pytest_plugin.hooks import Hooks

        config.pluginmanager.register(Hooks(config))
    elif config.option.gscheck_backend or config.option.gscheck_baseline or config.option.gscheck_strict:
        raise pytest.UsageError("gscheck has nothing to run: add --gscheck or --gscheck-suite")
