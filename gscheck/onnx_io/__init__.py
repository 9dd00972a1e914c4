"""ONNX's own files: models, their nodes and weights, and saved tensors. Nothing here starts a runtime."""
