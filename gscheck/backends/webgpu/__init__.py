"""Backends that run WGSL shaders through wgpu. The parts that depend on the operator are in `per_operator/`."""
