"""`gscheck import` and `gscheck export`, which share ONNX's test-data layout."""
