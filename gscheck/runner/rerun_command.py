"""The command that a failure's `again:` line gives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.backends.registry import replays
from gscheck.core.backend import BackendSpec
from gscheck.core.case import Origin
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.runner.jobs import Job
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.text import shell_word
from gscheck.workers.given_function import FunctionSpec


def rerun_command(
    job: Job, spec: BackendSpec, options: RunOptions, earlier: Sequence[Job] = (), *, command: str = "run"
) -> str:
    """The command also runs the `earlier` jobs first. It is empty if no command could select the cases."""
    cases = [each.case for each in (*earlier, job)]
    origins = [case.origin for case in cases if case.origin]
    if len(origins) < len(cases):
        return ""
    if replays(spec) and job.export_names:
        origins = [*job.export_names.origins_needed_for(job.case), *origins]
    words = [word for fixture in dict.fromkeys(map(_fixture_words, origins)) for word in fixture]
    if not options.dynamic_axes:  # With that option a failure may depend on any case before it, so they all run.
        words += [word for case_id in dict.fromkeys(case.id for case in cases) for word in ("--case", case_id)]
    opsets = dict.fromkeys(each.opset for each in (*earlier, job) if each.opset)
    return run_command([*words, *option_words(replace(options, opsets=tuple(opsets)))], spec, command)


def whole_run_command(spec: BackendSpec, options: RunOptions) -> str:
    """A command that gives one worker all the cases of this shard, in order. Empty if no command started the run."""
    if options.selection is None:
        return ""
    words = [*options.selection, *option_words(options), "-j", "1"]
    if options.shard != DEFAULT_OPTIONS.shard:
        words += ["--shard", "/".join(map(str, options.shard))]
    return run_command(words, spec)


def selection_words(
    paths: Sequence[Path], suites: Sequence[str], patterns: Sequence[str], ids: Sequence[str], report: Path | None
) -> tuple[str, ...]:
    words = [path_word(str(path)) for path in paths]
    for flag, values in [("--suite", suites), ("-k", patterns), ("--case", ids)]:
        for value in values:
            words += [flag, value]
    if report:
        words += ["--only-failed", str(report)]
    return tuple(words)


def path_word(path: str) -> str:
    """A path that starts with a hyphen would be read as an option."""
    return f"./{path}" if path.startswith("-") else path


def _fixture_words(origin: Origin) -> tuple[str, ...]:
    return ("--suite", origin.fixture) if origin.bundled else (path_word(origin.fixture),)


def option_words(options: RunOptions) -> list[str]:
    words = ["--dynamic-axes"] if options.dynamic_axes else []
    if options.op:
        words += ["--op", options.op]
    if options.opsets:
        words += ["--opset", ",".join(opset.word for opset in options.opsets)]
    if options.graph:
        words += ["--model", str(options.graph.path)]
    if options.against:
        words += ["--against", _as_typed(options.against)]
    words += policy_words(options.policy)
    if options.run_skipped:
        words += ["--run-skipped", "all"]
    if options.timeout != DEFAULT_OPTIONS.timeout:
        words += ["--timeout", f"{options.timeout:g}"]
    if options.repeat > 1:
        words += ["--repeat", str(options.repeat)]
    return words


def policy_words(policy: Policy) -> list[str]:
    words = ["--tolerance", "auto"] if policy.tolerance is ToleranceMode.AUTO else []
    return words + policy.kernel_precision.options.split()


def _as_typed(spec: BackendSpec) -> str:
    return spec.text if spec.label == spec.text else f"{spec.label}={spec.text}"


def run_command(arguments: list[str], spec: BackendSpec, command: str = "run") -> str:
    """A `gscheck` command for one backend, quoted for a shell. Empty if no `-b` can name the backend."""
    if isinstance(spec, FunctionSpec):
        return ""
    words = ["gscheck", command, *arguments, "-b", _as_typed(spec)]
    for key, value in spec.options.items():
        words += ["-O", f"{key}={value}"]
    return " ".join(map(shell_word, words))


def judge_command(
    inputs: Sequence[Path],
    outputs: Sequence[Path],
    op: str | None,
    attributes: Sequence[str],
    policy: Policy,
    *,
    gpu: bool,
) -> str:

    words = ["gscheck", "judge", *(path_word(str(path)) for path in inputs)]
    words += ["--actual", *(path_word(str(path)) for path in outputs)]
    if op:
        words += ["--op", op]
    for attribute in attributes:
        words += ["-a", attribute]
    words += policy_words(policy)
    if gpu:
        words.append("--gpu")
    return " ".join(map(shell_word, words))
