"""Backends that run WGSL shaders through wgpu."""
