"""The ways in which common libraries resize an image. The manual's table and the tests of `identify` run these."""

import importlib
from typing import NamedTuple

import numpy as np


def _in_opencv(resize, image):
    return resize(np.ascontiguousarray(image))


def _in_pillow(resize, image):
    from PIL import Image

    if image.dtype == np.uint8:
        return np.asarray(resize(Image.fromarray(image)))
    # Pillow has floats only in images of one channel.
    return np.stack([np.asarray(resize(Image.fromarray(plane))) for plane in np.moveaxis(image, 2, 0)], axis=2)


def _in_torch(resize, image):
    import torch

    return resize(torch.from_numpy(image).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()


def _in_scipy(resize, image):
    return np.stack([resize(plane) for plane in np.moveaxis(image, 2, 0)], axis=2)


#: For each library: its module, the name that the calls know it by, and how it gets an image with its channels last.
LIBRARIES = {
    "OpenCV": ("cv2", "cv2", _in_opencv),
    "Pillow": ("PIL.Image", "Image", _in_pillow),
    "PyTorch": ("torch.nn.functional", "F", _in_torch),
    "torchvision": ("torchvision.transforms.v2", "v2", _in_torch),
    "SciPy": ("scipy.ndimage", "ndimage", _in_scipy),
}


class LibraryCall(NamedTuple):
    library: str
    #: An expression that resizes `x` to `h` by `w` pixels. The table shows it, so the text is what runs.
    code: str

    def function(self, height, width, channels_first=False):
        """From one NumPy array to another."""
        module, name, run_in_library = LIBRARIES[self.library]
        names = {name: importlib.import_module(module), "h": height, "w": width}
        resize = eval(f"lambda x: {self.code}", names)
        if channels_first:
            return lambda image: np.moveaxis(run_in_library(resize, np.moveaxis(image, 0, 2)), 2, 0)
        return lambda image: run_in_library(resize, image)


CALLS = {}
for flag in ("NEAREST", "NEAREST_EXACT", "LINEAR", "CUBIC", "AREA", "LANCZOS4"):
    CALLS[f"opencv-{flag.lower()}"] = LibraryCall("OpenCV", f"cv2.resize(x, (w, h), interpolation=cv2.INTER_{flag})")
for flag in ("NEAREST", "BILINEAR", "BICUBIC", "BOX", "LANCZOS"):
    CALLS[f"pillow-{flag.lower()}"] = LibraryCall("Pillow", f"x.resize((w, h), Image.{flag})")
for mode in ("nearest", "nearest-exact", "area", "bilinear", "bicubic"):
    CALLS[f"torch-{mode}"] = LibraryCall("PyTorch", f'F.interpolate(x, (h, w), mode="{mode}")')
    for option in ("align_corners", "antialias") if mode.startswith("bi") else ():
        code = f'F.interpolate(x, (h, w), mode="{mode}", {option}=True)'
        CALLS[f"torch-{mode}-{option}"] = LibraryCall("PyTorch", code)
CALLS["torchvision"] = LibraryCall("torchvision", "v2.Resize((h, w))(x)")
for order in (0, 1, 3):
    CALLS[f"scipy-{order}"] = LibraryCall("SciPy", f"ndimage.zoom(x, (h / x.shape[0], w / x.shape[1]), order={order})")
