"""An exec harness for any release of ONNX Runtime. It needs only numpy and onnxruntime.

gscheck run -b 'exec:OLD_VENV/bin/python ort_harness.py'
"""

import json
import os
import re
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort

LIMITATION = re.compile(
    "NOT_IMPLEMENTED|only support|tensor is supported|unsupported|must be non-empty|No Op registered|official",
    re.IGNORECASE,
)
sessions = {}


def run(request):
    inputs = [tensor for tensor in request["inputs"] if tensor]
    if any(tensor["dtype"] == "bfloat16" for tensor in inputs + request["outputs"]):
        return {"status": "unsupported", "message": "NumPy has no bfloat16"}
    path = request["model"]
    session = sessions.get(path) or ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    if request["reuseSession"]:
        sessions[path] = session
    feeds = {t["name"]: np.fromfile(t["path"], t["dtype"]).reshape(t["shape"]) for t in inputs}
    arrays = session.run(None, feeds)
    for number, array in enumerate(arrays):
        array.tofile(request["outputs"][number]["path"])
    return {"status": "ok", "outputs": [{"dtype": a.dtype.name, "shape": a.shape} for a in arrays]}


ort.set_default_logger_severity(4)
for line in sys.stdin:
    request = json.loads(line)
    if request["type"] == "hello":
        reply = {"type": "hello", "protocol": 1, "name": "ONNX Runtime", "version": ort.__version__, "graphs": True}
    else:
        try:
            reply = run(request)
        except Exception as error:
            # After "unsupported", gscheck offers the case again at an older opset.
            reply = {"status": "unsupported" if LIMITATION.search(str(error)) else "error", "message": str(error)}
        reply.update(type="result", id=request["id"])
    print(json.dumps(reply), flush=True)
