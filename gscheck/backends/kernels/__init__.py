"""The parts of backends that know a particular operator."""

SHADER = "gridsample.wgsl"
