"""Small, seeded models of common architectures. Each function returns a model and its feeds."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

IR_VERSION = 10
LOCAL_DOMAIN = "local"


class Builder:
    """Collects a graph. A node's first output has the node's name with `_out` appended."""

    def __init__(self, seed, opset, dtype=np.float32):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.dtype = dtype
        self.nodes, self.inputs, self.initializers, self.feeds = [], [], [], {}

    def normal(self, *shape, scale=1.0, mean=0.0):
        return self.rng.normal(mean, scale, shape).astype(self.dtype)

    def input(self, name, array, shape=None):
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape or array.shape))
        self.feeds[name] = array
        return name

    def constant(self, value, dtype=None):
        name = f"constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value, dtype or self.dtype), name))
        return name

    def ints(self, value):
        return self.constant(value, np.int64)

    def weight(self, *shape, scale=0.1, mean=0.0):
        return self.constant(self.normal(*shape, scale=scale, mean=mean))

    def node(self, op_type, name, *inputs, outputs=1, **attributes):
        names = [f"{name}_out{index or ''}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, name=name, **attributes))
        return names[0] if outputs == 1 else names

    def conv(self, name, x, channels_in, channels_out, size, group=1, gain=1.4, **attributes):
        depth = channels_in // group
        kernel = self.weight(channels_out, depth, size, size, scale=gain / np.sqrt(depth * size * size))
        attributes.setdefault("pads", [size // 2] * 4)
        bias = self.weight(channels_out)
        return self.node("Conv", name, x, kernel, bias, kernel_shape=[size, size], group=group, **attributes)

    def linear(self, name, x, width_in, width_out):
        product = self.node("MatMul", name, x, self.weight(width_in, width_out, scale=width_in**-0.5))
        return self.node("Add", f"{name}_bias", product, self.weight(width_out))

    def norm(self, op_type, name, x, width, **attributes):
        return self.node(op_type, name, x, self.weight(width, mean=1.0), self.weight(width), **attributes)

    def batch_norm(self, name, x, channels, epsilon):
        scale, bias, mean = self.weight(channels, mean=1.0), self.weight(channels), self.weight(channels)
        variance = self.constant(self.rng.uniform(0.2, 1.5, channels))
        return self.node("BatchNormalization", name, x, scale, bias, mean, variance, epsilon=epsilon)

    def finish(self, name, outputs, functions=()):
        """Builds the checked model. `outputs` maps each output to its element type and shape."""
        infos = [helper.make_tensor_value_info(output, *kind) for output, kind in outputs.items()]
        graph = helper.make_graph(self.nodes, name, self.inputs, infos, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        if functions:
            opsets.append(helper.make_opsetid(LOCAL_DOMAIN, 1))
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, functions=functions)
        onnx.checker.check_model(model, full_check=True)
        return model, self.feeds


def classifier():
    """A mobile image classifier with batch norm, pooling and a squeeze-and-excite block."""
    b = Builder(seed=1, opset=15)
    x = b.input("image", b.normal(2, 3, 24, 24))
    x = b.conv("stem", x, 3, 8, 3, strides=[2, 2])
    x = b.batch_norm("stem_norm", x, 8, epsilon=1e-5)
    x = b.node("Pad", "stem_pad", x, b.ints([0, 0, 1, 1, 0, 0, 1, 1]))
    skip = b.node("MaxPool", "stem_pool", x, kernel_shape=[3, 3], strides=[2, 2])
    x = b.node("HardSwish", "expand_act", b.conv("expand", skip, 8, 16, 1, gain=0.7))
    x = b.conv("depthwise", x, 16, 16, 3, group=16)
    x = b.node("HardSwish", "depthwise_act", b.batch_norm("depthwise_norm", x, 16, epsilon=1e-3))
    gate = b.node("GlobalAveragePool", "squeeze", x)
    gate = b.node("Relu", "reduce_act", b.conv("reduce", gate, 16, 4, 1))
    gate = b.node("HardSigmoid", "gate", b.conv("excite", gate, 4, 16, 1), alpha=1 / 6)
    x = b.conv("project", b.node("Mul", "gated", x, gate), 16, 8, 1)
    x = b.node("Add", "residual", x, skip)
    x = b.node("AveragePool", "downsample", x, kernel_shape=[2, 2], strides=[2, 2])
    x = b.node("AveragePool", "smooth", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    x = b.node("Flatten", "flatten", x)
    x = b.node("Gemm", "logits", x, b.weight(10, 72, scale=0.06), b.weight(10), transB=1)
    return b.finish("classifier", {b.node("Softmax", "probabilities", x): (TensorProto.FLOAT, [2, 10])})


def transformer():
    """A causal transformer block whose batch size and length are dynamic."""
    b = Builder(seed=2, opset=20)
    tokens = b.input("tokens", b.rng.integers(0, 50, (2, 7)), ["batch", "length"])
    shape = b.node("Shape", "token_shape", tokens)
    length = b.node("Gather", "length", shape, b.ints(1))
    positions = b.node("Range", "positions", b.ints(0), length, b.ints(1))
    words = b.node("Gather", "word_embedding", b.weight(50, 32, scale=0.7), tokens)
    places = b.node("Gather", "position_embedding", b.weight(16, 32, scale=0.7), positions)
    x = b.node("Add", "embedding", words, places)
    normed = b.norm("LayerNormalization", "attention_norm", x, 32)
    head_shape = b.node("Concat", "head_shape", shape, b.ints([4, 8]), axis=0)

    def heads(name, perm):
        split = b.node("Reshape", f"{name}_split", b.linear(name, normed, 32, 32), head_shape)
        return b.node("Transpose", f"{name}_heads", split, perm=perm)

    scores = b.node("MatMul", "scores", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
    scores = b.node("Div", "scaled_scores", scores, b.constant(np.sqrt(8)))
    square = b.node("Expand", "mask_shape", length, b.ints([2]))
    mask = b.node("Trilu", "causal_mask", b.node("Expand", "mask_fill", b.constant(-1e4), square), b.ints(1))
    attention = b.node("Softmax", "attention", b.node("Add", "masked_scores", scores, mask))
    context = b.node("MatMul", "context", attention, heads("value", [0, 2, 1, 3]))
    context = b.node("Transpose", "context_tokens", context, perm=[0, 2, 1, 3])
    context = b.node("Reshape", "context_merged", context, b.node("Shape", "hidden_shape", x))
    x = b.node("Add", "attention_residual", x, b.linear("attention_projection", context, 32, 32))
    hidden = b.linear("up", b.norm("LayerNormalization", "mlp_norm", x, 32), 32, 64)
    x = b.node("Add", "mlp_residual", x, b.linear("down", b.node("Gelu", "gelu", hidden), 64, 32))
    x = b.norm("LayerNormalization", "final_norm", x, 32)
    return b.finish("transformer", {x: (TensorProto.FLOAT, ["batch", "length", 32])})


def tagger():
    """A sequence tagger with a bidirectional LSTM and a GRU."""
    b = Builder(seed=3, opset=14)
    x = b.input("features", b.normal(3, 9, 10))
    x = b.node("Transpose", "time_major", b.node("Tanh", "input_act", b.linear("input", x, 10, 12)), perm=[1, 0, 2])
    weights = b.weight(2, 32, 12, scale=0.3), b.weight(2, 32, 8, scale=0.3), b.weight(2, 64)
    x = b.node("LSTM", "lstm", x, *weights, hidden_size=8, direction="bidirectional")
    x = b.node("Transpose", "directions_last", x, perm=[0, 2, 1, 3])
    x = b.node("Reshape", "directions_joined", x, b.ints([0, 0, 16]))
    weights = b.weight(1, 36, 16, scale=0.3), b.weight(1, 36, 12, scale=0.3), b.weight(1, 72)
    x, state = b.node("GRU", "gru", x, *weights, outputs=2, hidden_size=12, linear_before_reset=1)
    x = b.node("Squeeze", "one_direction", x, b.ints([1]))
    x = b.node("LogSoftmax", "tags", b.linear("tag_scores", x, 12, 5))
    return b.finish("tagger", {x: (TensorProto.FLOAT, [9, 3, 5]), state: (TensorProto.FLOAT, [1, 3, 12])})


def detector():
    """A single-class detector that decodes a grid of boxes, keeps the best and suppresses overlaps."""
    b = Builder(seed=4, opset=17)
    x = b.input("image", b.normal(1, 3, 24, 24))
    low, high = b.constant(0), b.constant(6)
    x = b.node("Clip", "stem_act", b.conv("stem", x, 3, 8, 3, gain=2.8, strides=[2, 2]), low, high)
    x = b.node("Clip", "neck_act", b.conv("neck", x, 8, 12, 3, gain=1.0, strides=[2, 2]), low, high)
    x = b.node("Reshape", "cells", b.conv("head", x, 12, 5, 1, gain=0.5), b.ints([1, 5, 36]))
    x = b.node("Sigmoid", "head_act", b.node("Transpose", "cells_first", x, perm=[0, 2, 1]))
    offsets, sizes, scores = b.node("Split", "fields", x, b.ints([2, 2, 1]), outputs=3, axis=2)
    grid = b.constant([[column, row] for row in range(6) for column in range(6)])
    centres = b.node("Mul", "centres", b.node("Add", "grid_centres", offsets, grid), b.constant(4))
    boxes = b.node("Concat", "boxes", centres, b.node("Mul", "sizes", sizes, b.constant([20, 20])), axis=2)
    scores = b.node("Reshape", "scores", scores, b.ints([36]))
    scores, best = b.node("TopK", "best", scores, b.ints([20]), outputs=2)
    boxes = b.node("Gather", "best_boxes", boxes, best, axis=1)
    class_scores = b.node("Unsqueeze", "class_scores", scores, b.ints([0, 1]))
    limits = b.ints([8]), b.constant([0.3]), b.constant([0.05])
    kept = b.node("NonMaxSuppression", "suppress", boxes, class_scores, *limits, center_point_box=1)
    kept = b.node("Gather", "kept", kept, b.ints(2), axis=1)
    return b.finish(
        "detector",
        {
            b.node("Gather", "kept_boxes", boxes, kept, axis=1): (TensorProto.FLOAT, [1, "detections", 4]),
            b.node("Gather", "kept_scores", scores, kept): (TensorProto.FLOAT, ["detections"]),
        },
    )


def decoder():
    """An image decoder with transposed convolutions, instance norm and a pixel shuffle."""
    b = Builder(seed=5, opset=13)
    x = b.input("latent", b.normal(1, 16))
    x = b.node("Gemm", "seed", x, b.weight(16, 108, scale=0.25), b.weight(108))
    x = b.node("Reshape", "seed_image", x, b.ints([1, 12, 3, 3]))
    x = b.node("ConvTranspose", "up1", x, b.weight(12, 8, 4, 4, scale=0.15), strides=[2, 2], pads=[1, 1, 1, 1])
    x = b.node("LeakyRelu", "up1_act", b.norm("InstanceNormalization", "up1_norm", x, 8), alpha=0.2)
    x = b.node(
        "ConvTranspose",
        "up2",
        x,
        b.weight(8, 6, 3, 3, scale=0.25),
        b.weight(6),
        strides=[2, 2],
        pads=[1, 1, 1, 1],
        output_padding=[1, 1],
    )
    x = b.node("Elu", "up2_act", b.norm("InstanceNormalization", "up2_norm", x, 6))
    x = b.node("Pad", "border", x, b.ints([0, 0, 1, 1, 0, 0, 1, 1]), mode="reflect")
    x = b.conv("subpixels", x, 6, 12, 3, gain=0.8, pads=[0, 0, 0, 0])
    x = b.node("DepthToSpace", "shuffle", x, blocksize=2, mode="CRD")
    return b.finish("decoder", {b.node("Tanh", "image", x): (TensorProto.FLOAT, [1, 3, 24, 24])})


def quantised():
    """An int8 network in QDQ form, with per-channel weights and power-of-two scales."""
    b = Builder(seed=6, opset=19)

    def requantise(name, x, scale, zero_point=0):
        parameters = b.constant(scale), b.constant(zero_point, np.int8)
        codes = b.node("QuantizeLinear", f"{name}_q", x, *parameters)
        return b.node("DequantizeLinear", f"{name}_dq", codes, *parameters)

    def weight(name, *shape):
        rows = b.normal(*shape, scale=1.4 / np.sqrt(np.prod(shape[1:]))).reshape(shape[0], -1)
        scales = 2 ** np.ceil(np.log2(np.abs(rows).max(axis=1) / 127))
        codes = b.constant(np.rint(rows / scales[:, None]).reshape(shape), np.int8)
        zero_points = b.constant(np.zeros(shape[0]), np.int8)
        return b.node("DequantizeLinear", f"{name}_weight", codes, b.constant(scales), zero_points, axis=0)

    x = requantise("image", b.input("image", b.normal(2, 3, 12, 12)), 1 / 32)
    x = b.node("Conv", "conv1", x, weight("conv1", 8, 3, 3, 3), pads=[1, 1, 1, 1])
    x = requantise("conv1", b.node("Relu", "conv1_act", x), 1 / 32, -128)
    skip = requantise("pool", b.node("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2]), 1 / 32, -128)
    x = requantise("conv2", b.node("Conv", "conv2", skip, weight("conv2", 8, 8, 3, 3), pads=[1, 1, 1, 1]), 1 / 16)
    x = requantise("residual", b.node("Add", "residual", x, skip), 1 / 8)
    x = b.node("Gemm", "logits", b.node("Flatten", "flatten", x), weight("logits", 10, 288), transB=1)
    return b.finish("quantised", {requantise("logits", x, 1 / 8): (TensorProto.FLOAT, [2, 10])})


def half_mixer():
    """A float16 mixer block with gated linear units, followed by a pooled head."""
    b = Builder(seed=7, opset=18, dtype=np.float16)
    x = b.linear("embed", b.input("patches", b.normal(1, 9, 12)), 12, 16)
    mixed = b.node("Transpose", "tokens_last", b.norm("LayerNormalization", "token_norm", x, 16), perm=[0, 2, 1])
    mixed = b.node("Mul", "token_gated", mixed, b.node("Sigmoid", "token_gate", b.linear("token_mix", mixed, 9, 9)))
    x = b.node("Add", "token_residual", x, b.node("Transpose", "channels_last", mixed, perm=[0, 2, 1]))
    hidden = b.linear("up", b.norm("LayerNormalization", "channel_norm", x, 16), 16, 44)
    value, gate = b.node("Split", "halves", hidden, outputs=2, axis=2, num_outputs=2)
    hidden = b.node("Mul", "channel_gated", value, b.node("Sigmoid", "channel_gate", gate))
    x = b.node("Add", "channel_residual", x, b.linear("down", hidden, 22, 16))
    x = b.node("ReduceMean", "pool", x, b.ints([1]), keepdims=0)
    return b.finish("half_mixer", {b.linear("head", x, 16, 6): (TensorProto.FLOAT16, [1, 6])})


def shift_block(opset):
    """A local function that rolls its input along time, mixes the channels and adds the result back."""
    b = Builder(seed=0, opset=opset)
    zero, one = b.node("Constant", "zero", value_int=0), b.node("Constant", "one", value_int=1)
    length = b.node("Gather", "length", b.node("Shape", "shape", "x"), one)
    steps = b.node("Sub", "shifted_steps", b.node("Range", "steps", zero, length, one), "shift")
    bucket = b.node("Mod", "wrapped_steps", steps, length)
    rolled = b.node("Gather", "rolled", "x", bucket, axis=1)
    mixed = b.node("MatMul", "mix", rolled, "weight")
    mixed = b.node("Add", "placed", mixed, b.node("Gather", "position_bias", "bias_table", bucket))
    y = b.node("Add", "residual", "x", b.node("Softsign", "act", mixed))
    inputs = ["x", "shift", "weight", "bias_table"]
    return helper.make_function(LOCAL_DOMAIN, "ShiftBlock", inputs, [y], b.nodes, [helper.make_opsetid("", opset)])


def forecaster():
    """A time-series model that calls a local function twice and accumulates its predicted increments."""
    b = Builder(seed=8, opset=21)
    x = b.input("series", b.normal(2, 10, 4), ["batch", "length", 4])
    x = b.node("Sub", "centred", x, b.node("ReduceMean", "level", x, b.ints([1])))
    x = b.linear("embed", x, 4, 12)
    for name, shift in [("look_ahead", -2), ("look_back", 3)]:
        weights = b.weight(12, 12, scale=0.3), b.weight(16, 12, scale=0.3)
        x = b.node("ShiftBlock", name, x, b.ints(shift), *weights, domain=LOCAL_DOMAIN)
    x = b.node("Softplus", "increments", b.linear("head", x, 12, 3))
    x = b.node("CumSum", "totals", x, b.ints(1), exclusive=1)
    return b.finish("forecaster", {x: (TensorProto.FLOAT, ["batch", "length", 3])}, [shift_block(b.opset)])


MODELS = {
    build.__name__: build
    for build in [classifier, transformer, tagger, detector, decoder, quantised, half_mixer, forecaster]
}
