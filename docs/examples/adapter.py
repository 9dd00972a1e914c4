import cv2
import numpy as np


def run(model, feeds):
    network = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
    for name, array in feeds.items():
        network.setInput(array, name)
    return network.forward()
