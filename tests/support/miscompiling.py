"""Adapters that run ONNX Runtime on a model which they have spoilt, as a faulty converter would."""

import numpy as np
import onnx
import onnxruntime

import gscheck


def right(model, feeds):
    return onnxruntime.InferenceSession(model).run(None, feeds)


def _run_spoilt(model, feeds, spoil):
    parsed = onnx.load_from_string(model)
    spoil(parsed.graph)
    for output in parsed.graph.output:
        output.ClearField("type")
    return right(parsed.SerializeToString(), feeds)


def _set(node, name, value):
    node.attribute.append(onnx.helper.make_attribute(name, value))


def _connected(graph, name):
    """The node of that name, if the graph has it and it is joined to another. A node that runs alone is right."""
    for node in graph.node:
        others = (other for other in graph.node if other is not node)
        if node.name == name and any(
            {*node.input} & {*each.output} or {*node.output} & {*each.input} for each in others
        ):
            yield node


# Wrong nodes


def flips_second(model, feeds):
    def spoil(graph):
        for node in _connected(graph, "second"):
            _set(node, "align_corners", 1)

    return _run_spoilt(model, feeds, spoil)


def spoils_first_and_both_others(model, feeds):
    def spoil(graph):
        for name, setting in [
            ("first", ("mode", "nearest")),
            *((name, ("align_corners", 1)) for name in ("second", "third")),
        ]:
            for node in _connected(graph, name):
                _set(node, *setting)

    return _run_spoilt(model, feeds, spoil)


def _replacing(old, new):
    def run(model, feeds):
        def spoil(graph):
            for node in graph.node:
                node.op_type = new if node.op_type == old else node.op_type
                for attribute in node.attribute:
                    spoil(attribute.g)

        return _run_spoilt(model, feeds, spoil)

    return run


relu_leaks = _replacing("Relu", "LeakyRelu")
adds_wrongly = _replacing("Add", "Sub")
argmax_is_argmin = _replacing("ArgMax", "ArgMin")
softmax_is_hardmax = _replacing("Softmax", "Hardmax")
gelu_is_quick = _replacing("FastGelu", "QuickGelu")


def _setting(op, name, value):
    def spoil(graph):
        for node in graph.node:
            if node.op_type == op:
                _set(node, name, value)

    return lambda model, feeds: _run_spoilt(model, feeds, spoil)


takes_the_smallest = _setting("TopK", "largest", 0)
large_epsilon = _setting("LayerNormalization", "epsilon", 0.1)


def upsamples_linearly(model, feeds):
    def spoil(graph):
        for node in graph.node:
            if node.op_type in ("Upsample", "Resize"):
                node.ClearField("attribute")
                _set(node, "mode", "linear")

    return _run_spoilt(model, feeds, spoil)


# Wrong only with some tensors hidden, or exposed


def _after_relu(graph, *, exposed):
    """The nodes that read a Relu's output, with that Relu."""
    outputs = {output.name for output in graph.output}
    for relu in graph.node:
        if relu.op_type == "Relu" and (relu.output[0] in outputs) == exposed:
            yield from ((relu, node) for node in graph.node if relu.output[0] in node.input)


def _skip_relu(graph, *, exposed):
    for relu, node in list(_after_relu(graph, exposed=exposed)):
        node.input[:] = [relu.input[0] if name == relu.output[0] else name for name in node.input]


def loses_fused_relu(model, feeds):
    return _run_spoilt(model, feeds, lambda graph: _skip_relu(graph, exposed=False))


def loses_exposed_relu(model, feeds):
    return _run_spoilt(model, feeds, lambda graph: _skip_relu(graph, exposed=True))


# Wrong as a whole


def zeros(model, feeds):
    return [np.zeros_like(output) for output in right(model, feeds)]


def nan(model, feeds):
    return [np.full_like(output, np.nan) for output in right(model, feeds)]


def drops_last_row(model, feeds):
    first, *others = right(model, feeds)
    return [first[:, :, :-1], *others]


def returns_only_the_first(model, feeds):
    return right(model, feeds)[:1]


def returns_no_integers(model, feeds):
    outputs = right(model, feeds)
    if any(output.dtype.kind == "i" for output in outputs):
        raise TypeError("a shape is no tensor")
    return outputs


def refuses(model, feeds):
    raise RuntimeError("index out of range")


def refuses_tanh(model, feeds):
    if any(node.op_type == "Tanh" for node in onnx.load_from_string(model).graph.node):
        raise RuntimeError("no converter for Tanh")
    return right(model, feeds)


# Right, but with other rounding


def _rounding_to(dtype):
    def run(model, feeds):
        parsed = onnx.shape_inference.infer_shapes(onnx.load_from_string(model))
        graph = parsed.graph
        values = (*graph.value_info, *graph.output)
        floats = {value.name for value in values if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
        nodes = []
        for node in graph.node:
            nodes.append(node)
            for position, name in enumerate(node.output):
                if name in floats:
                    node.output[position] = f"{name} wide"
                    nodes.append(onnx.helper.make_node("Cast", [f"{name} wide"], [f"{name} narrow"], to=dtype))
                    nodes.append(onnx.helper.make_node("Cast", [f"{name} narrow"], [name], to=onnx.TensorProto.FLOAT))
        graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
        return _by_onnx_reference(parsed, feeds)

    return run


def _by_onnx_reference(parsed, feeds):
    """ONNX Runtime would drop the pairs of casts."""
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(parsed).run(None, feeds)


secretly_float16 = _rounding_to(onnx.TensorProto.FLOAT16)
openly_bfloat16 = _rounding_to(onnx.TensorProto.BFLOAT16)
openly_bfloat16.info = gscheck.Info("narrow", "1", precision="bfloat16", position_precision="bfloat16")


def rounds_sums_up(model, feeds):
    """Each Add is a few roundings too high, which a correct kernel may be."""

    def spoil(graph):
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(1 + 2**-21, np.float32), "slightly more"))
        for position, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "Add":
                name, node.output[0] = node.output[0], f"{node.output[0]} exact"
                graph.node.insert(
                    position + 1, onnx.helper.make_node("Mul", [f"{name} exact", "slightly more"], [name])
                )

    return _run_spoilt(model, feeds, spoil)
