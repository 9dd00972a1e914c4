import numpy as np
from PIL import Image


def bicubic(image):
    return np.asarray(Image.fromarray(image).resize((224, 224), Image.BICUBIC))


def lanczos(image):
    return np.asarray(Image.fromarray(image).resize((224, 224), Image.LANCZOS))
