"""What a result says of its job, whatever the verdict."""

from gscheck.model.backend import BackendSpec
from gscheck.model.node import Opset
from gscheck.model.result import Result, Status
from gscheck.ops import find_operator
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.text import shell_word


def blank_result(job: Job, spec: BackendSpec, opset: Opset | None) -> Result:
    case, node = job.case, job.case.node
    return Result(
        fixture=case.fixture,
        case=case.name,
        backend=spec.label,
        op=f"{opset.domain if opset else find_operator(case.op).domain}.{find_operator(case.op).name}",
        opset=opset.version if opset else None,
        status=Status.UNVERIFIED,
        traits=find_operator(case.op).traits(node).labels() if node else {},
        shapes=", ".join(str(list(t.shape)) for t in node.inputs if t and t.name in case.input_names) if node else "",
        size=sum(tensor.size for tensor in node.tensors) if node else 0,
        order=job.order,
    )


def again(job: Job, spec: BackendSpec, settings: RunOptions) -> str:
    """The command that runs this once more."""
    case = job.case
    words = (
        ["--suite", case.fixture]
        if case.origin and case.origin.bundled
        else ["./" * case.fixture.startswith("-") + case.fixture]
    )
    words += ["--dynamic-axes"] if settings.dynamic_axes else ["-k", case.name]  # the earlier cases matter too
    words += ["--op", settings.op] if settings.op else []
    words += ["--opset", job.opset.word] if job.opset else []
    words += ["--model", str(settings.graph.path)] if settings.graph else []
    words += ["--tolerance", "auto"] if settings.auto_tolerance else []
    words += ["--run-skipped", "all"] if settings.run_skipped else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != RunOptions.timeout else []
    return f"gscheck run {' '.join(map(shell_word, words))} {backend_arguments(spec)}"


def backend_arguments(spec: BackendSpec) -> str:
    """The `-b` and `-O` arguments that select a backend, quoted for a shell."""
    words = ["-b", spec.text if spec.label == spec.text else f"{spec.label}={spec.text}"]
    for key, value in spec.options.items():
        words += ["-O", f"{key}={value}"]
    return " ".join(map(shell_word, words))
