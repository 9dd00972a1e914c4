"""The contract of a GridSample shader: its bindings, the cases that it may support, and the names that it may use."""

from gscheck.backends.webgpu.wgsl_text import Access, Slot
from gscheck.backends.wgsl.shader import WGSL_FLOATS, Contract, Specialisation, constants
from gscheck.core.dtypes import name_of
from gscheck.core.node import Call
from gscheck.ops.gridsample.reference import MODES, PADDINGS


def specialisation_for(call: Call) -> Specialisation:
    x, grid = call.present_inputs
    attrs = {name: str(value) for name, value in call.keywords.items()}
    return {"rank": str(x.ndim), "dtype": name_of(x.dtype), "grid_dtype": name_of(grid.dtype), **attrs}


def _declarations(specialisation: Specialisation) -> dict[str, str]:
    values = {
        "GS_AXES": int(specialisation["rank"]) - 2,
        "GS_MODE": MODES.index(specialisation["mode"]),
        "GS_PADDING": PADDINGS.index(specialisation["padding_mode"]),
        "GS_ALIGN_CORNERS": specialisation["align_corners"],
    }
    return constants(values)


CONTRACT = Contract(
    slots=(Slot("x", Access.READ), Slot("grid", Access.READ), Slot("y", Access.WRITE), Slot("params", Access.UNIFORM)),
    choices={
        "rank": ("4", "5", "3", "6"),
        "dtype": tuple(WGSL_FLOATS),
        "grid_dtype": tuple(WGSL_FLOATS),
        "mode": MODES,
        "padding_mode": PADDINGS,
        "align_corners": ("0", "1"),
    },
    aliases={"dtype": ("GsX",), "grid_dtype": ("GsGrid",)},
    declarations=_declarations,
)
