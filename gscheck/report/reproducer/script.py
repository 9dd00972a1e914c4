"""reproduce.py: a script that makes one failing call with NumPy and the runtime, and checks the answer."""

from pathlib import Path

import jinja2

from gscheck.judge.failing_call import FailingCall
from gscheck.model.dtypes import name_of
from gscheck.model.result import FailureKind
from gscheck.report.reproducer.literals import Code, literal
from gscheck.report.reproducer.runtime import fed_inputs, template_name, template_values
from gscheck.text import printable

#: Each runtime's template extends script.py.jinja. Every `{{ value }}` in them is written as a Python literal.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    finalize=literal,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["code"] = Code


def render_script(failing: FailingCall, model: bytes | Path, timeout: float) -> str:
    call, spec = failing.call, failing.observation.backend.spec
    inputs = [(name, name_of(array.dtype)) for name, array in fed_inputs(failing).items()]
    outputs = [(printable(output.name), output.dtype) for output in call.outputs]
    # A wrong type is a failure too, so the script must be able to read the types that did come back.
    returned_types = [name_of(array.dtype) for array in failing.observation.outputs or ()]
    return _TEMPLATES.get_template(f"{template_name(spec)}.py.jinja").render(
        inputs=inputs,
        outputs=outputs,
        has_bfloat16="bfloat16" in [*(dtype for _, dtype in inputs + outputs), *returned_types],
        large_model=str(model) if isinstance(model, Path) else None,
        for_model=spec.for_model,
        timeout=timeout,
        must_refuse=failing.must_refuse,
        checks_values=bool(failing.criteria),
        misbehaves=failing.result.failure is FailureKind.MISBEHAVIOUR,
        may_not_return=failing.result.failure in (FailureKind.CRASH, FailureKind.TIMEOUT),
        **template_values(failing),
    )
