"""The command that a failure's `again:` line gives."""

from gscheck.model.backend import BackendSpec
from gscheck.model.policy import ToleranceMode
from gscheck.runner.jobs import Job
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.text import shell_word


def rerun_command(job: Job, spec: BackendSpec, options: RunOptions) -> str:
    """Empty for a case that is in no fixture, as no command could select it."""
    origin = job.case.origin
    if origin is None:
        return ""
    if origin.bundled:
        words = ["--suite", origin.fixture]
    elif origin.fixture.startswith("-"):
        words = [f"./{origin.fixture}"]  # Otherwise the path would be read as an option.
    else:
        words = [origin.fixture]

    if options.dynamic_axes:
        words.append("--dynamic-axes")  # The failure may depend on the cases before it, so they all run.
    else:
        words += ["--case", job.case.id]
    if options.op:
        words += ["--op", options.op]
    if job.opset:
        words += ["--opset", job.opset.word]
    if options.graph:
        words += ["--model", str(options.graph.path)]
    if options.policy.tolerance is ToleranceMode.AUTO:
        words += ["--tolerance", "auto"]
    if options.run_skipped:
        words += ["--run-skipped", "all"]
    if options.timeout != DEFAULT_OPTIONS.timeout:
        words += ["--timeout", f"{options.timeout:g}"]
    return run_command(words, spec)


def run_command(arguments: list[str], spec: BackendSpec) -> str:
    """A `gscheck run` command for one backend, quoted for a shell."""
    backend = spec.text if spec.label == spec.text else f"{spec.label}={spec.text}"
    words = ["gscheck", "run", *arguments, "-b", backend]
    for key, value in spec.options.items():
        words += ["-O", f"{key}={value}"]
    return " ".join(map(shell_word, words))
