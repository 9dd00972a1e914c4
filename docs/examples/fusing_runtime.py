"""A runtime with a bug in one of its fusions: it merges a Mul into the GridSample after it, and loses the factor."""

import onnx
import onnxruntime


def run(model, feeds):
    proto = onnx.load_from_string(model)
    outputs = {output.name for output in proto.graph.output}
    products = {node.output[0]: node for node in proto.graph.node if node.op_type == "Mul"}
    for node in proto.graph.node:
        if node.op_type == "GridSample" and node.input[1] in products.keys() - outputs:
            node.input[1] = products[node.input[1]].input[0]
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feeds)
