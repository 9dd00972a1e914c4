"""`gscheck identify`."""

from pathlib import Path

import click

from gscheck.cli import options

#: The types of core/dtypes.py that an image can have. That module cannot be imported without NumPy.
_TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32", "float64"]


def _read_shape(context: click.Context, parameter: click.Parameter, typed: str | None) -> tuple[int, ...] | None:
    if typed is None:
        return None
    try:
        return tuple(int(size) for size in typed.strip("[]() ,").split(","))
    except ValueError:
        raise click.BadParameter("must be whole numbers with commas between them, as in 480,640,3") from None


@click.command("identify", short_help="Find the Resize attributes that reproduce a function, such as preprocessing.")
@click.argument("subject", metavar="FILE.py:FUNCTION|INPUT.npy")
@click.option("--shape", metavar="D,D,...", callback=_read_shape, help="The shape of the function's input.")
@click.option("--dtype", metavar="TYPE", type=click.Choice(_TYPES), help="Its type.  [default: float32]")
@click.option("--actual", metavar="OUTPUT.npy", type=options.FILE, help="The saved output for INPUT.npy.")
@click.option("-o", "--out", metavar="MODEL.onnx", type=options.FILE, help="Write the Resize as a model.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=20.0,
    callback=options.check_seconds,
    help="The time that the function has for one image.  [default: 20]",
)
def command(
    subject: str,
    shape: tuple[int, ...] | None,
    dtype: str | None,
    actual: Path | None,
    out: Path | None,
    timeout: float,
) -> int:
    """Say which ONNX Resize reproduces a function from one NumPy array to another, or a saved input and output.

    If none does, say what the function is, and which Resize comes nearest. The exit code is then 1.
    """
    from gscheck.tools.identify.printout import identify_called, identify_saved

    options.leave_stdout_to([out])
    if actual and not (shape or dtype):
        return identify_saved(Path(subject), actual, out)
    if shape and not actual and ":" in subject:
        return identify_called(subject, shape, dtype or "float32", timeout, out)
    raise click.UsageError(
        "give either FILE.py:FUNCTION with --shape, or INPUT.npy with --actual and no --shape or --dtype"
    )
