"""The known wrong GridSample kernels. Each overrides one stage of the reference.

Where several faults fit a failure equally well, the earlier one is named first. So the narrower of two comes first.
"""

from gscheck.ops.gridsample.faults import attributes, far, interpolation, memory, padding, position, precision

CATALOGUE = tuple(
    fault
    for module in (far, interpolation, attributes, padding, position, precision, memory)
    for fault in module.faults.members.values()
)
