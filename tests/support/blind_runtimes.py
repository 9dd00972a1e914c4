"""A correct runtime, and runtimes with one bug each. `FAULTS` gives each bug's model and the nodes to blame."""

import itertools

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx import helper, numpy_helper

FAULTS = {
    "batch_norm_default_epsilon": ("classifier", ["depthwise_norm"]),
    "average_pool_counts_padding": ("classifier", ["smooth"]),
    "pad_folded_into_max_pool": ("classifier", ["stem_pad", "stem_pool"]),
    "gelu_approximated": ("transformer", ["gelu"]),
    "layer_norm_sample_variance": ("transformer", ["attention_norm"]),
    "scale_fused_into_matmul_twice": ("transformer", ["scores", "scaled_scores"]),
    "lstm_gates_misordered": ("tagger", ["lstm"]),
    "gru_resets_first": ("tagger", ["gru"]),
    "nms_assumes_corners": ("detector", ["suppress"]),
    "fused_clip_loses_maximum": ("detector", ["stem", "stem_act"]),
    "conv_transpose_pads_wrong_side": ("decoder", ["up2"]),
    "depth_to_space_mode_ignored": ("decoder", ["shuffle"]),
    "quantise_truncates": ("quantised", ["image_q"]),
    "sigmoid_tail_unwritten": ("half_mixer", ["channel_gate"]),
    "mod_takes_dividend_sign": ("forecaster", ["look_back/wrapped_steps"]),
}


def right(model, feeds):
    """ONNX Runtime on one thread, with no graph optimisations."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, feeds)


class Rewriter:
    """Edits a model, with its local functions inlined, and then runs it."""

    def __init__(self, model):
        self.model = onnx.load_from_string(model)
        if self.model.functions:
            self.model = onnx.inliner.inline_local_functions(self.model)
        self.graph = self.model.graph
        self.nodes = list(self.graph.node)
        taken = {name for node in self.nodes for name in [node.name, *node.input, *node.output]}
        taken.update(value.name for value in [*self.graph.input, *self.graph.initializer])
        self.names = (name for name in map("rewritten_{}".format, itertools.count()) if name not in taken)
        self.position = 0

    def each(self, op_type):
        """Yields the nodes of one type. `add` puts new nodes just before the node last yielded."""
        for node in [node for node in self.nodes if node.op_type == op_type]:
            self.position = self.nodes.index(node)
            yield node

    def fusable(self, first_type, second_type):
        """Yields the pairs in which the second node's first input comes from the first and has no other use."""
        uses = [name for node in self.nodes for name in node.input] + [output.name for output in self.graph.output]
        private = {
            node.output[0]: node
            for node in self.nodes
            if node.op_type == first_type and uses.count(node.output[0]) == 1
        }
        for second in self.each(second_type):
            if second.input[0] in private:
                yield private[second.input[0]], second

    def add(self, op_type, *inputs, **attributes):
        name = next(self.names)
        self.nodes.insert(self.position, helper.make_node(op_type, inputs, [name], name=name, **attributes))
        self.position += 1
        return name

    def constant(self, value, dtype=np.int64):
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def cast_like(self, value, like):
        return self.add("CastLike", value, like)

    def run(self, feeds):
        graph = helper.make_graph(
            self.nodes,
            self.graph.name,
            self.graph.input,
            self.graph.output,
            self.graph.initializer,
            value_info=self.graph.value_info,
        )
        model = helper.make_model(graph, ir_version=self.model.ir_version, opset_imports=self.model.opset_import)
        return right(model.SerializeToString(), feeds)


def get_attribute(node, name, default=None):
    return next((helper.get_attribute_value(item) for item in node.attribute if item.name == name), default)


def set_attribute(node, name, value):
    """Sets an attribute, or removes it if the value is None."""
    for item in list(node.attribute):
        if item.name == name:
            node.attribute.remove(item)
    if value is not None:
        node.attribute.append(helper.make_attribute(name, value))


def run_with_attribute(model, feeds, op_type, name, value):
    """Runs the model with one attribute overridden on every node of one type."""
    graph = Rewriter(model)
    for node in graph.each(op_type):
        set_attribute(node, name, value)
    return graph.run(feeds)


def batch_norm_default_epsilon(model, feeds):
    """BatchNormalization always uses the default epsilon."""
    return run_with_attribute(model, feeds, "BatchNormalization", "epsilon", None)


def average_pool_counts_padding(model, feeds):
    """AveragePool always counts the padding in its divisor."""
    return run_with_attribute(model, feeds, "AveragePool", "count_include_pad", 1)


def pad_folded_into_max_pool(model, feeds):
    """A constant Pad that is fused into a MaxPool becomes the pool's own padding, which never wins the maximum."""
    graph = Rewriter(model)
    for pad, pool in graph.fusable("Pad", "MaxPool"):
        if get_attribute(pad, "mode", b"constant") == b"constant":
            lowest = graph.cast_like(graph.constant(-np.inf, np.float32), pad.input[0])
            pool.input[0] = graph.add("Pad", *pad.input[:2], lowest, *pad.input[3:])
    return graph.run(feeds)


def gelu_approximated(model, feeds):
    """Gelu uses the tanh approximation even when the exact form is asked for."""
    return run_with_attribute(model, feeds, "Gelu", "approximate", "tanh")


def layer_norm_sample_variance(model, feeds):
    """LayerNormalization divides the sum of squared deviations by n - 1 instead of n."""
    graph = Rewriter(model)
    for node in graph.each("LayerNormalization"):
        x, scale = node.input[:2]
        shape = graph.add("Shape", x, start=get_attribute(node, "axis", -1))
        count = graph.add("Cast", graph.add("ReduceProd", shape, keepdims=0), to=onnx.TensorProto.FLOAT)
        ratio = graph.add("Div", graph.add("Sub", count, graph.constant(1, np.float32)), count)
        node.input[1] = graph.add("Mul", scale, graph.cast_like(graph.add("Sqrt", ratio), scale))
    return graph.run(feeds)


def scale_fused_into_matmul_twice(model, feeds):
    """A Div that is fused into the MatMul before it scales both operands, so the product is divided twice."""
    graph = Rewriter(model)
    for _, division in graph.fusable("MatMul", "Div"):
        division.input[0] = graph.add("Div", *division.input)
    return graph.run(feeds)


def lstm_gates_misordered(model, feeds):
    """LSTM reads its gates in the order input, forget, output, cell instead of input, output, forget, cell."""
    graph = Rewriter(model)
    for node in graph.each("LSTM"):
        rows = np.arange(8 * get_attribute(node, "hidden_size")).reshape(2, 4, -1)[:, [0, 2, 1, 3]]
        for index, order in [(1, rows[0]), (2, rows[0]), (3, rows)]:
            if index < len(node.input) and node.input[index]:
                node.input[index] = graph.add("Gather", node.input[index], graph.constant(order.ravel()), axis=1)
    return graph.run(feeds)


def gru_resets_first(model, feeds):
    """GRU ignores linear_before_reset and applies the reset gate before the recurrent weights."""
    return run_with_attribute(model, feeds, "GRU", "linear_before_reset", None)


def nms_assumes_corners(model, feeds):
    """NonMaxSuppression ignores center_point_box and reads every box as two corners."""
    return run_with_attribute(model, feeds, "NonMaxSuppression", "center_point_box", None)


def fused_clip_loses_maximum(model, feeds):
    """A Clip that is fused into the Conv before it keeps only its lower bound."""
    graph = Rewriter(model)
    for _, clip in graph.fusable("Conv", "Clip"):
        del clip.input[2:]
    return graph.run(feeds)


def conv_transpose_pads_wrong_side(model, feeds):
    """ConvTranspose adds its output_padding at the start of each axis instead of at the end."""
    graph = Rewriter(model)
    for node in graph.each("ConvTranspose"):
        pads, extra = get_attribute(node, "pads"), get_attribute(node, "output_padding")
        if pads and extra:
            starts, ends = np.reshape(pads, (2, -1))
            shift = np.minimum(starts, extra)
            set_attribute(node, "pads", np.concatenate([starts - shift, ends + shift]).tolist())
    return graph.run(feeds)


def depth_to_space_mode_ignored(model, feeds):
    """DepthToSpace always takes the channels in DCR order."""
    return run_with_attribute(model, feeds, "DepthToSpace", "mode", None)


def quantise_truncates(model, feeds):
    """Per-tensor QuantizeLinear truncates towards zero instead of rounding to the nearest step."""
    graph = Rewriter(model)
    for node in graph.each("QuantizeLinear"):
        if get_attribute(node, "axis") is None:
            x, scale = node.input[:2]
            steps = graph.add("Cast", graph.add("Div", x, scale), to=onnx.TensorProto.INT64)
            node.input[0] = graph.add("Mul", graph.cast_like(steps, scale), scale)
    return graph.run(feeds)


def sigmoid_tail_unwritten(model, feeds):
    """Sigmoid works in place on whole vectors of eight elements and leaves any remainder as it was."""
    graph = Rewriter(model)
    for node in graph.each("Sigmoid"):
        x = node.input[0]
        size = graph.add("Size", x)
        vectorised = graph.add("Sub", size, graph.add("Mod", size, graph.constant(8)))
        indices = graph.add("Range", graph.constant(0), size, graph.constant(1))
        written = graph.add("Reshape", graph.add("Less", indices, vectorised), graph.add("Shape", x))
        node.input[:] = [written, graph.add("Sigmoid", x), x]
        node.op_type = "Where"
    return graph.run(feeds)


def mod_takes_dividend_sign(model, feeds):
    """Integer Mod gives its result the sign of the dividend, as C does, instead of the sign of the divisor."""
    return run_with_attribute(model, feeds, "Mod", "fmod", 1)
