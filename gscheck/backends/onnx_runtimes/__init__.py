"""Backends that run ONNX models, and the code that builds, reads and caches those models."""
