"""The parts of backends that know a particular operator.

The rest of `backends/` works for any operator, and a test checks that no code outside this folder and `ops/`
names a built-in one.

- `gridsample.wgsl` is gscheck's own WGSL kernel.
- `wgsl_backend.py` runs a GridSample shader, `wgsl_source.py` reads and specialises its text, and `wgsl_splitting.py`
  splits a case that is too large for the device.
- `torch_functions.py` maps ONNX operators to PyTorch functions, and `torch_resize.py` maps Resize to `interpolate`.
- `torch_call.py` has the type in which those two state a call.
- `ort_kernels.py` tells from ONNX Runtime's table of kernels which cases it would refuse.
- `onnx_reference_limits.py` says which cases are too slow for the onnx package's evaluator.
"""

BUILT_IN_SHADER = "gridsample.wgsl"
