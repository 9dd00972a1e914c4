"""A gscheck plugin. `-b interp` checks `numpy.interp` as a GridSample with one spatial axis."""

import numpy as np

import gscheck


class Interp:
    info = gscheck.Info("numpy.interp", np.__version__, ranks=(3, 3), checks_inputs=False)

    def run(self, call):
        attrs = call.keywords
        if call.op != "GridSample" or (attrs["mode"], attrs["padding_mode"]) != ("linear", "border"):
            raise NotImplementedError("only linear GridSample with border")
        x, grid = call.inputs
        size = x.shape[2]
        if size == 0:
            raise NotImplementedError("numpy.interp needs a pixel")
        positions = (grid[..., 0].astype(float) * (size - attrs["align_corners"]) + size - 1) / 2
        y = np.empty(call.outputs[0].shape, x.dtype)
        for item, channel in np.ndindex(x.shape[:2]):
            y[item, channel] = np.interp(positions[item], np.arange(size), x[item, channel].astype(float))
        return [y]


def start(argument, options):
    """`argument` is what follows the colon in `-b interp:ARGUMENT`, and `options` holds the `-O` pairs."""
    return Interp()
