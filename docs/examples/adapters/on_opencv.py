"""OpenCV's DNN module, on the CPU.

pip install opencv-python-headless onnx
gscheck run -b opencv=onnx:on_opencv.py:run
"""

from functools import lru_cache

import cv2
import numpy as np
import onnx

import gscheck

#: OpenCV refuses a GridSample of any other rank with this assertion, and not with its code for "not implemented".
RANK_ASSERTION = "x.size() == 4 || x.size() == 5"

cv2.setUseExactNumpyDtypes(True)  # Otherwise a bfloat16 output would come back as float32.


@lru_cache(maxsize=8)  # Cases that have the same model share a network, which shows whether it keeps stale state.
def load(model):
    output_names = [value.name for value in onnx.load_from_string(model).graph.output]
    return cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8)), output_names


def run(model, feeds):
    try:
        network, output_names = load(model)
        for name, array in feeds.items():
            network.setInput(array, name)
        return network.forward(output_names)
    except cv2.error as error:
        if error.code == cv2.Error.StsNotImplemented or "Unsupported operations" in error.err:
            raise NotImplementedError(error.err) from error
        if RANK_ASSERTION in str(error):
            raise NotImplementedError("GridSample takes only 4-D and 5-D images") from error
        raise


run.info = gscheck.Info("OpenCV", cv2.__version__, "CPU")
