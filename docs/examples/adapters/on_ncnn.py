"""ncnn's GridSample layer, on the CPU.

pip install ncnn onnx
gscheck run -b ncnn=onnx:on_ncnn.py:run

ncnn does not read ONNX, so this adapter translates a model of one GridSample node, and declines any other model.
"""

import ncnn
import numpy as np
import onnx

import gscheck

MODES = {b"linear": 1, b"bilinear": 1, b"nearest": 2, b"cubic": 3, b"bicubic": 3}
PADDING_MODES = {b"zeros": 1, b"border": 2, b"reflection": 3}
#: ncnn's text format: a magic number, the numbers of layers and of tensors, and a line for each layer.
NETWORK = """7767517
3 3
Input x 0 1 x
Input grid 0 1 grid
GridSample y 2 1 x grid y 0={mode} 1={padding_mode} 2={align_corners}
"""


def load(node):
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    network = ncnn.Net()
    # Where the processor allows it, ncnn would hold float32 tensors in 16 bits.
    options = network.opt
    options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = options.use_bf16_storage = False
    network.load_param_mem(
        NETWORK.format(
            mode=MODES[attributes.get("mode", b"linear")],
            padding_mode=PADDING_MODES[attributes.get("padding_mode", b"zeros")],
            align_corners=attributes.get("align_corners", 0),
        )
    )
    network.load_model(ncnn.DataReaderFromEmpty())  # The layer has no weights.
    return network


def sample(network, image, points):
    with network.create_extractor() as extractor:
        # A clone has the padding between channels that ncnn's layers count on.
        extractor.input("x", ncnn.Mat(image).clone())
        extractor.input("grid", ncnn.Mat(points).clone())
        status, output = extractor.extract("y")
        if status != 0:
            raise NotImplementedError(f"the layer refuses the case, with the status {status}")
        return np.array(output)


def run(model, feeds):
    graph = onnx.load_from_string(model).graph
    if [node.op_type for node in graph.node] != ["GridSample"] or len(graph.output) != 1:
        raise NotImplementedError("the adapter translates only a model of one GridSample node")
    node = graph.node[0]
    tensors = {tensor.name: np.array(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer} | feeds
    x, grid = (tensors[name] for name in node.input)
    if x.dtype != np.float32 or grid.dtype != np.float32:
        raise NotImplementedError("the adapter takes only float32")
    if x.ndim not in (4, 5):
        raise NotImplementedError("the adapter takes only 2 or 3 spatial axes")
    if x.size == 0 or grid.size == 0:
        raise NotImplementedError("the adapter takes no empty tensor")

    network = load(node)
    # The layer has no batch axis, so each item is sampled by itself.
    return np.stack([sample(network, image, points) for image, points in zip(x, grid, strict=True)])


# It is the adapter that would refuse an invalid model, which would say nothing about ncnn.
run.info = gscheck.Info("ncnn", ncnn.__version__, "CPU", checks_inputs=False)
