"""An input image, laid out so that all the channels of many pixels can be read quickly."""

import math
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import Array, is_float

#: With this many channels, NumPy is faster looping over the channels of a pixel than over the pixels of a channel.
_MANY_CHANNELS = 16


class PixelTable:
    """The table is a copy of the image, so it is built only when it is first needed."""

    def __init__(self, x: Array, *, as_float64: bool) -> None:
        self._x = x
        self._dtype = np.float64 if as_float64 else x.dtype
        self._rows: Array | None = None

    def build(self) -> Array:
        """The image as (pixels of all batch items, channels), with one row of zeros at the end. It is built once."""
        if self._rows is None:
            self._rows = self._copy_image()
        return self._rows

    def _copy_image(self) -> Array:
        batch, channels, *sizes = self._x.shape
        plane = math.prod(sizes)
        rows = np.zeros((batch * plane + 1, channels), self._dtype, order="C" if channels >= _MANY_CHANNELS else "F")
        image = self._x.reshape(batch, channels, plane).transpose(0, 2, 1)
        rows[:-1].reshape(image.shape)[...] = image
        return rows

    @cached_property
    def finite(self) -> bool:
        """Whether the image has no Inf or NaN."""
        return not is_float(self._x.dtype) or bool(np.isfinite(self._x).all())

    def read(self, offset: Array) -> Array:
        """All channels of n pixels, as (n, channels). An offset past the image reads zeros."""
        rows = self.build()
        if rows.flags.c_contiguous:
            return rows.take(offset, axis=0, mode="clip")
        return rows.T.take(offset, axis=1, mode="clip").T
