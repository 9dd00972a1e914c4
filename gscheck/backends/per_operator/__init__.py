"""The parts of backends that know a particular operator, such as `gridsample.wgsl`, gscheck's own WGSL kernel.

The rest of `backends/` works for any operator, and a test checks that no code outside this folder and `ops/` names a
built-in one.
"""

BUILT_IN_SHADER = "gridsample.wgsl"
