"""Pretrained ONNX models with realistic feeds, for tests and benchmarks.

The weights come from Hugging Face, which takes the packages huggingface_hub and safetensors:

- "resnet" is timm/resnet18.a1_in1k.
- "minilm" is Xenova/all-MiniLM-L6-v2, as published.
- "piper" is the voice en_US-ljspeech-medium of rhasspy/piper-voices, as published. Its output is random.
- "piper_quiet" is the same voice, fed so that its random nodes have no effect.
- "unet" has timm/resnet18.a1_in1k for an encoder. Its decoder is seeded, not trained.
- "detector" is facebook/detr-resnet-50, followed by TopK and NonMaxSuppression.

Results are kept in the folder that GSCHECK_MODEL_CACHE names. They are not rebuilt when this file changes, so empty
that folder after a change to a model or to its feeds.
"""

import contextlib
import importlib
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

NAMES = ("resnet", "minilm", "piper", "piper_quiet", "unet", "detector")
#: "int7" is int8 with weights of 7 bits, for the models that are quantised statically.
PRECISIONS = ("float32", "float16", "int8", "int7")

RESNET = "timm/resnet18.a1_in1k"
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "rhasspy/piper-voices"
DETR = "facebook/detr-resnet-50"

IMAGE_SIDES = {"resnet": 224, "unet": 128, "detector": 256}

#: "The quick brown fox jumps over the lazy dog near the river bank.", between [CLS] and [SEP].
TOKEN_IDS = (101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 2379, 1996, 2314, 2924, 1012, 102)

#: "Hello", between Piper's start and end marks, with the padding that Piper puts after each phoneme.
PHONEME_IDS = (1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 3, 0, 2)


class Unavailable(Exception):  # noqa: N818
    """A model could not be downloaded or converted. The message says why."""


def build(name: str, precision: str = "float32") -> tuple[Path, Path]:
    """Return the paths of a model and of an .npz file of its feeds, making them if they are not cached yet.

    The inputs and outputs have the same types at every precision.
    """
    if name not in NAMES or precision not in PRECISIONS:
        raise ValueError(f"expected one of {NAMES} and one of {PRECISIONS}, got {name!r} and {precision!r}")
    cache = Path(os.environ.get("GSCHECK_MODEL_CACHE", "~/.cache/gscheck-test-models")).expanduser()
    model_path, feeds_path = cache / f"{name}_{precision}.onnx", cache / f"{name}_{precision}.npz"
    if model_path.exists() and feeds_path.exists():
        return model_path, feeds_path

    cache.mkdir(parents=True, exist_ok=True)
    # Only finished files are renamed into place, so parallel test workers never see half of one.
    with tempfile.TemporaryDirectory(dir=cache, prefix=".building-") as scratch:
        new_model, new_feeds = Path(scratch, model_path.name), Path(scratch, feeds_path.name)
        feeds = _feeds(name)
        _write_model(name, precision, new_model)
        _check_runs(new_model, feeds)
        np.savez(new_feeds, **feeds)
        new_feeds.replace(feeds_path)
        new_model.replace(model_path)
    return model_path, feeds_path


def _write_model(name, precision, target):
    if precision == "int7" and name not in IMAGE_SIDES:
        raise Unavailable(f"{name} is quantised dynamically")
    if name == "piper_quiet":
        shutil.copyfile(build("piper", precision)[0], target)
    elif (name, precision) == ("minilm", "int8"):
        shutil.copyfile(_download(MINILM, "onnx/model_quantized.onnx"), target)
    elif precision != "float32":
        source, _ = build(name)
        convert = _to_float16 if precision == "float16" else partial(_to_int8, reduce_range=precision == "int7")
        with _or_unavailable(f"{name} does not convert to {precision}"):
            convert(name, source, target)
    elif name == "minilm":
        shutil.copyfile(_download(MINILM, "onnx/model.onnx"), target)
    elif name == "piper":
        shutil.copyfile(_download(PIPER, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"), target)
    else:
        onnx.save({"resnet": _resnet, "unet": _unet, "detector": _detector}[name](), target)


def _check_runs(path, feeds):
    """A converter can write a broken model without complaint, and such a model must not be cached."""
    with _or_unavailable(f"{path.stem} does not run on onnxruntime"):
        outputs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)
    if not all(output.size and np.isfinite(output).all() for output in outputs):
        raise Unavailable(f"{path.stem} gives an empty or non-finite output on onnxruntime")


@contextlib.contextmanager
def _or_unavailable(what_failed):
    # The hub's client, the converters and onnxruntime share no narrower base class for their errors.
    try:
        yield
    except Exception as error:
        raise Unavailable(f"{what_failed}: {type(error).__name__}: {error}") from error


def _download(repository, filename):
    with _or_unavailable(f"cannot download {filename} from {repository}"):
        return importlib.import_module("huggingface_hub").hf_hub_download(repository, filename)


def _weights(repository):
    path = _download(repository, "model.safetensors")
    with _or_unavailable(f"cannot read the weights of {repository}"):
        return importlib.import_module("safetensors.numpy").load_file(path)


# Feeds


def _feeds(name, seed=0):
    if name in IMAGE_SIDES:
        return {"image": _image(IMAGE_SIDES[name], seed)}
    if name == "minilm":
        ids = np.array([TOKEN_IDS], np.int64)
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    # The scales are those of the noise in the sound, of the durations, and of the noise in the durations.
    scales = [0, 1, 0] if name == "piper_quiet" else [0.667, 1, 0.8]
    return {
        "input": np.array([PHONEME_IDS], np.int64),
        "input_lengths": np.array([len(PHONEME_IDS)], np.int64),
        "scales": np.array(scales, np.float32),
    }


def _image(side, seed):
    """Shaded shapes on a smooth background, with mild noise, normalised as for ImageNet."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side

    def colour():
        return rng.uniform(0.1, 0.9, (3, 1, 1))

    image = colour() * (1 - y) + colour() * y
    for shape in range(12):
        centre_x, centre_y = rng.uniform(0.1, 0.9, 2)
        # The large shapes come first, so that they do not hide the small ones.
        radius_x, radius_y = rng.uniform(0.15, 0.3, 2) / (1 + shape / 6)
        u, v = (x - centre_x) / radius_x, (y - centre_y) / radius_y
        blob, ellipse, rectangle = np.exp(-(u**2) - v**2), u**2 + v**2 < 1, (abs(u) < 1) & (abs(v) < 1)
        cover = (blob, ellipse, rectangle)[shape % 3]
        image += cover * (colour() * (1 - 0.15 * (u + v)) - image)
    image = np.clip(image + rng.normal(0, 0.02, image.shape), 0, 1)
    mean, deviation = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    return ((image - mean) / deviation)[None].astype(np.float32)


# Conversions


def _to_float16(name, source, target):
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    # The converter appends its casts to the graph, but ONNX requires that each node follow its producers.
    model.topological_sort(is_deterministic=True)
    onnx.save(model.model, target)


def _to_int8(name, source, target, *, reduce_range):
    from onnxruntime import quantization

    if name not in IMAGE_SIDES:
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
        return

    class Images(quantization.CalibrationDataReader):
        # The seed of the real feed is left out, since a deployed model was not calibrated on its input either.
        feeds = (_feeds(name, seed) for seed in range(1, 5))

        def get_next(self):
            return next(self.feeds, None)

    # As is usual, the detector's transformer and each model's post-processing stay in float32.
    layers = [node.name for node in onnx.load(source).graph.node if node.name.startswith("cnn/")]
    quantization.quantize_static(
        source,
        target,
        Images(),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=reduce_range,
        nodes_to_quantize=layers,
    )


# Graphs


class _Graph:
    """Collects the nodes of a model that takes one image. Each node's name starts with the current `scope`."""

    def __init__(self, name, weights):
        self.name = name
        self.weights = weights
        self.scope = "cnn"
        self.nodes = []
        self.initializers = []

    def op(self, op_type, *inputs, outputs=1, **attributes):
        """Add a node and return the name of its output, or a list if it has several.

        An input is either a name or the values of a constant.
        """
        name = f"{self.scope}/{op_type}_{len(self.nodes)}"
        sources = [source if isinstance(source, str) else self.constant(source) for source in inputs]
        results = [f"{name}_output_{index}" for index in range(outputs)]
        self.nodes.append(onnx.helper.make_node(op_type, sources, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, values):
        values = np.asarray(values)
        name = f"{self.scope}/constant_{len(self.initializers)}"
        dtype = np.float32 if values.dtype.kind == "f" else np.int64
        self.initializers.append(onnx.numpy_helper.from_array(values.astype(dtype), name))
        return name

    def parameters(self, layer):
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def conv(self, x, weight, bias, stride=1):
        size = weight.shape[-1]
        return self.op("Conv", x, weight, bias, kernel_shape=[size] * 2, pads=[size // 2] * 4, strides=[stride] * 2)

    def conv_norm(self, x, conv, norm, stride=1):
        """A convolution with the batch norm after it folded in, as PyTorch's export does."""
        gain, bias = self.parameters(norm)
        gain = gain / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        weight = self.weights[f"{conv}.weight"] * gain[:, None, None, None]
        return self.conv(x, weight, bias - gain * self.weights[f"{norm}.running_mean"], stride)

    def linear(self, x, layer):
        weight, bias = self.parameters(layer)
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def layer_norm(self, x, layer):
        return self.op("LayerNormalization", x, *self.parameters(layer))

    def model(self, **outputs):
        """Finish the model. Each keyword names an output and gives its value, element type and shape."""
        renamed = {value: name for name, (value, _, _) in outputs.items()}
        for node in self.nodes:
            node.input[:] = [renamed.get(value, value) for value in node.input]
            node.output[:] = [renamed.get(value, value) for value in node.output]
        describe, side = onnx.helper.make_tensor_value_info, IMAGE_SIDES[self.name]
        graph = onnx.helper.make_graph(
            self.nodes,
            self.name,
            [describe("image", onnx.TensorProto.FLOAT, [1, 3, side, side])],
            [describe(name, element_type, shape) for name, (_, element_type, shape) in outputs.items()],
            self.initializers,
        )
        return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


def _resnet_features(graph, prefix="", depths=(2, 2, 2, 2)):
    """Return the outputs of a ResNet's stem and of its four stages, each half as wide as the one before."""
    x = graph.op("Relu", graph.conv_norm("image", f"{prefix}conv1", f"{prefix}bn1", stride=2))
    features = [x]
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for stage, depth in enumerate(depths, start=1):
        for index in range(depth):
            x = _residual_block(graph, x, f"{prefix}layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
        features.append(x)
    return features


def _residual_block(graph, x, block, stride):
    # A bottleneck block has three convolutions and a basic block has two. Both stride in their first 3x3 one.
    strides = (1, stride, 1) if f"{block}.conv3.weight" in graph.weights else (stride, 1)
    y = x
    for number, step in enumerate(strides, start=1):
        y = graph.conv_norm(y, f"{block}.conv{number}", f"{block}.bn{number}", step)
        if number < len(strides):
            y = graph.op("Relu", y)
    if f"{block}.downsample.0.weight" in graph.weights:
        x = graph.conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
    return graph.op("Relu", graph.op("Add", y, x))


def _resnet():
    graph = _Graph("resnet", _weights(RESNET))
    pooled = graph.op("Flatten", graph.op("GlobalAveragePool", _resnet_features(graph)[-1]))
    logits = graph.op("Gemm", pooled, *graph.parameters("fc"), transB=1)
    return graph.model(logits=(logits, onnx.TensorProto.FLOAT, [1, 1000]))


def _unet():
    graph = _Graph("unet", _weights(RESNET))
    rng = np.random.default_rng(0)
    side, classes = IMAGE_SIDES["unet"], 4

    def seeded_conv(x, channels_in, channels_out):
        weight = rng.normal(0, np.sqrt(2 / (9 * channels_in)), (channels_out, channels_in, 3, 3))
        # A filter that sums to zero ignores the mean of its positive inputs, so no one class wins everywhere.
        weight -= weight.mean(axis=(1, 2, 3), keepdims=True)
        return graph.conv(x, weight, rng.normal(0, 0.05, channels_out))

    *skips, x = _resnet_features(graph)
    channels = 512
    for skip, skip_channels in zip(reversed(skips), (256, 128, 64, 64), strict=True):
        x = graph.op("Resize", x, "", [1.0, 1.0, 2.0, 2.0], mode="linear")
        x = graph.op("Concat", x, skip, axis=1)
        x = graph.op("Relu", seeded_conv(x, channels + skip_channels, channels // 2))
        channels //= 2
        x = graph.op("Relu", seeded_conv(x, channels, channels))
    weight = rng.normal(0, np.sqrt(2 / channels), (channels, 16, 2, 2))
    x = graph.op("ConvTranspose", x, weight, rng.normal(0, 0.05, 16), kernel_shape=[2, 2], strides=[2, 2])
    logits = seeded_conv(graph.op("Relu", x), 16, classes)

    graph.scope = "post"
    return graph.model(
        mask=(graph.op("Sigmoid", logits), onnx.TensorProto.FLOAT, [1, classes, side, side]),
        labels=(graph.op("ArgMax", logits, axis=1, keepdims=0), onnx.TensorProto.INT64, [1, side, side]),
    )


def _detector():
    graph = _Graph("detector", _weights(DETR))
    features = _resnet_features(graph, "model.backbone.conv_encoder.model.", depths=(3, 4, 6, 3))[-1]
    features = graph.conv(features, *graph.parameters("model.input_projection"))

    graph.scope = "transformer"
    decoded = _detr_transformer(graph, features)
    logits = graph.linear(decoded, "class_labels_classifier")
    hidden = graph.op("Relu", graph.linear(decoded, "bbox_predictor.layers.0"))
    hidden = graph.op("Relu", graph.linear(hidden, "bbox_predictor.layers.1"))
    boxes = graph.op("Sigmoid", graph.linear(hidden, "bbox_predictor.layers.2"))

    graph.scope = "post"
    found_boxes, scores, labels = _detections(graph, logits, boxes)
    return graph.model(
        boxes=(found_boxes, onnx.TensorProto.FLOAT, [1, "detections", 4]),
        scores=(scores, onnx.TensorProto.FLOAT, [1, "detections"]),
        labels=(labels, onnx.TensorProto.INT64, [1, "detections"]),
    )


def _detr_transformer(graph, features):
    """Turn the backbone's 256 feature maps into a vector for each of DETR's 100 queries."""
    positions = graph.constant(_sine_positions(IMAGE_SIDES["detector"] // 32))
    memory = graph.op("Transpose", graph.op("Reshape", features, [1, 256, -1]), perm=[0, 2, 1])
    for index in range(6):
        layer = f"model.encoder.layers.{index}"
        placed = graph.op("Add", memory, positions)
        memory = _attention(graph, memory, f"{layer}.self_attn", query=placed, key=placed, value=memory)
        memory = _feed_forward(graph, memory, layer)

    placed_memory = graph.op("Add", memory, positions)
    queries = graph.constant(graph.weights["model.query_position_embeddings.weight"])
    x = graph.constant(np.zeros((1, 100, 256)))
    for index in range(6):
        layer = f"model.decoder.layers.{index}"
        placed = graph.op("Add", x, queries)
        x = _attention(graph, x, f"{layer}.self_attn", query=placed, key=placed, value=x)
        placed = graph.op("Add", x, queries)
        x = _attention(graph, x, f"{layer}.encoder_attn", query=placed, key=placed_memory, value=memory)
        x = _feed_forward(graph, x, layer)
    return graph.layer_norm(x, "model.decoder.layernorm")


def _sine_positions(side):
    """DETR's embedding of each cell of a square grid: 128 values for its row, then 128 for its column."""
    angles = 2 * np.pi * np.arange(1, side + 1)[:, None] / side / 10000 ** (np.arange(64) / 64)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(side, 128)
    return np.hstack([np.repeat(waves, side, axis=0), np.tile(waves, (side, 1))])


def _attention(graph, x, layer, *, query, key, value):
    """Attention with 8 heads of 32 channels, added to `x` and normalised."""

    def heads(source, projection, order):
        split = graph.op("Reshape", graph.linear(source, f"{layer}.{projection}"), [1, -1, 8, 32])
        return graph.op("Transpose", split, perm=order)

    scaled = graph.op("Mul", heads(query, "q_proj", [0, 2, 1, 3]), 32**-0.5)
    shares = graph.op("Softmax", graph.op("MatMul", scaled, heads(key, "k_proj", [0, 2, 3, 1])), axis=-1)
    mixed = graph.op("MatMul", shares, heads(value, "v_proj", [0, 2, 1, 3]))
    merged = graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, 256])
    return graph.layer_norm(graph.op("Add", x, graph.linear(merged, f"{layer}.out_proj")), f"{layer}_layer_norm")


def _feed_forward(graph, x, layer):
    y = graph.linear(graph.op("Relu", graph.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
    return graph.layer_norm(graph.op("Add", x, y), f"{layer}.final_layer_norm")


def _detections(graph, logits, boxes):
    """Return the boxes, scores and labels of those of the 30 best queries that overlap no better one."""
    # The last class stands for "no object".
    chances = graph.op("Slice", graph.op("Softmax", logits, axis=-1), [0], [-1], [2])
    scores = graph.op("ReduceMax", chances, axes=[2], keepdims=0)
    labels = graph.op("ArgMax", chances, axis=2, keepdims=0)

    scores, best = graph.op("TopK", scores, [30], outputs=2)
    best = graph.op("Squeeze", best, [0])
    boxes, labels = (graph.op("Gather", values, best, axis=1) for values in (boxes, labels))

    # All classes compete as one. The score threshold is low because the image holds no real objects.
    limit, overlap, threshold = [30], [0.5], [0.01]
    as_one_class = graph.op("Unsqueeze", scores, [1])
    selected = graph.op("NonMaxSuppression", boxes, as_one_class, limit, overlap, threshold, center_point_box=1)
    # Each selected row holds a batch, a class and a box.
    kept = graph.op("Gather", selected, 2, axis=1)
    return [graph.op("Gather", values, kept, axis=1) for values in (boxes, scores, labels)]
