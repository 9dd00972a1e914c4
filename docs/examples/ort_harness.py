"""An exec harness for any release of ONNX Runtime. It needs only numpy and onnxruntime.

gscheck run -b 'exec:OLD_VENV/bin/python ort_harness.py'
"""

import json
import os
import re
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # This is set before onnxruntime is imported.

import numpy as np
import onnxruntime as ort

# Only the text of an error tells an unsupported case from a real failure.
LIMITATION = re.compile(
    "NOT_IMPLEMENTED|only support|tensor is supported|unsupported|must be non-empty|No Op registered|official",
    re.IGNORECASE,
)
LOG_FATAL_ONLY = 4
sessions = {}


def run(request):
    inputs = [tensor for tensor in request["inputs"] if tensor]
    if any(tensor["dtype"] == "bfloat16" for tensor in inputs + request["outputs"]):
        return {"status": "unsupported", "message": "NumPy has no bfloat16"}
    path = request["model"]
    session = sessions.get(path) or ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    if request["reuseSession"]:
        sessions[path] = session
    feeds = {tensor["name"]: read_tensor(tensor) for tensor in inputs}
    arrays = session.run(None, feeds)
    for number, array in enumerate(arrays):
        array.tofile(request["outputs"][number]["path"])
    return {"status": "ok", "outputs": [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]}


def read_tensor(tensor):
    return np.fromfile(tensor["path"], tensor["dtype"]).reshape(tensor["shape"])


def reply_to(request):
    if request["type"] == "hello":
        return {"type": "hello", "protocol": 1, "name": "ONNX Runtime", "version": ort.__version__, "graphs": True}
    try:
        outcome = run(request)
    except Exception as error:
        # After "unsupported", gscheck may offer the case again at an older opset.
        status = "unsupported" if LIMITATION.search(str(error)) else "error"
        outcome = {"status": status, "message": str(error)}
    return {"type": "result", "id": request["id"], **outcome}


ort.set_default_logger_severity(LOG_FATAL_ONLY)
for line in sys.stdin:
    print(json.dumps(reply_to(json.loads(line))), flush=True)
