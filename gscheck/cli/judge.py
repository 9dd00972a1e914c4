"""`gscheck judge`."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import cloup

from gscheck.cli import options
from gscheck.cli.reports import report_options, reports_from

_ACTUAL = "--actual"


class _Command(cloup.Command):
    """A click option takes a fixed number of values, so this rewrites `--actual A B` as `--actual A --actual B`."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        return super().parse_args(context, _repeat_actual(arguments))


def _repeat_actual(arguments: list[str]) -> list[str]:
    """If no tensor file stands before the option, as in `--actual y.npy x.npy`, the inputs follow its one value."""
    from gscheck.onnx_io.tensor_files import SUFFIXES

    if _ACTUAL not in arguments:
        return arguments
    start = arguments.index(_ACTUAL)
    if not any(word.lower().endswith((*SUFFIXES, ".npz")) for word in arguments[:start]):
        return arguments
    rewritten, rest = arguments[: start + 2], arguments[start + 2 :]
    while rest and not rest[0].startswith("-"):
        rewritten += [_ACTUAL, rest.pop(0)]
    return rewritten + rest


@cloup.command("judge", cls=_Command, short_help="Judge outputs that you already have.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.FILE)
@cloup.option_group(
    "The case",
    cloup.option(
        _ACTUAL, "outputs", metavar="OUTPUT...", type=options.FILE, multiple=True, required=True, help="What to judge."
    ),
    cloup.option("--op", metavar="NAME", help="Another operator than the default, which samples x at a grid."),
    cloup.option(
        "-a",
        "--attribute",
        "attributes",
        metavar="ATTRIBUTE=VALUE",
        multiple=True,
        help="Write a list as 1,2. Repeatable.",
    ),
)
@cloup.option_group(
    "Verdicts",
    options.tolerance,
    options.precision,
    options.position_precision,
    cloup.option("--gpu", is_flag=True, help="A GPU computed the outputs, so subnormals may be flushed."),
)
@report_options
def command(
    inputs: tuple[Path, ...],
    outputs: tuple[Path, ...],
    op: str | None,
    attributes: tuple[str, ...],
    tolerance: str,
    precision: str | None,
    position_precision: str | None,
    gpu: bool,
    **report_values: Any,
) -> int:
    """Judge the outputs that some kernel gave for these inputs. It needs no fixture and no backend.

    Each INPUT and OUTPUT is a .npy, .npz or .pb file, and an OUTPUT may be a raw .bin file. Give them in ONNX's order.

    \b
    Exit codes: 0 right; 1 wrong; 2 bad usage or invalid inputs; 5 nothing could be judged.
    """
    from gscheck.ops import DEFAULT_OPERATOR
    from gscheck.runner.rerun_command import judge_command
    from gscheck.runner.sources.saved.source import judge_files

    reports = reports_from(report_values)
    reports.require_safe([*inputs, *outputs])
    policy = options.policy_of(precision, position_precision, tolerance)
    again = judge_command(inputs, outputs, op, attributes, policy, gpu=gpu)
    values = _parse_attributes(attributes)
    return reports.write(judge_files(inputs, outputs, op or DEFAULT_OPERATOR, values, policy, gpu=gpu, again=again))


def _parse_attributes(assignments: Sequence[str]) -> dict[str, object]:
    attributes = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not name or not equals:
            raise click.UsageError(f'-a "{assignment}" is not an attribute; write ATTRIBUTE=VALUE')
        if name in attributes:
            raise click.UsageError(f'-a gives "{name}" twice')
        attributes[name] = _parse_value(text)
    return attributes


def _parse_value(text: str) -> object:
    """A number, a truth value or a list, as Python or JSON writes it. Anything else is a string."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
