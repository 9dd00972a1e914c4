"""A stand-in for a device: it runs each exported case with ONNX Runtime, and writes the outputs as raw bytes.

Usage: python device.py EXPORTED RETURNED
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime

exported, returned = map(Path, sys.argv[1:])
onnxruntime.set_default_logger_severity(4)  # It would log each case that it cannot run.
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # A pool of threads takes longer to start than a case takes to run.

for case in sorted(exported.iterdir()):
    tensors = [onnx.load_tensor(path) for path in case.glob("test_data_set_0/input_*.pb")]
    feeds = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    (returned / case.name).mkdir(parents=True, exist_ok=True)
    try:
        outputs = onnxruntime.InferenceSession(case / "model.onnx", options).run(None, feeds)
    except Exception as error:
        (returned / case.name / "unsupported.txt").write_text(str(error))
        continue
    for number, output in enumerate(outputs):
        output.tofile(returned / case.name / f"output_{number}.bin")
