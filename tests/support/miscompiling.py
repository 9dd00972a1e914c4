"""Adapters that run ONNX Runtime on a model which they have spoilt, as a faulty converter would."""

import onnx
import onnxruntime


def _run_spoilt(model, feeds, spoil):
    parsed = onnx.load_from_string(model)
    if len(parsed.graph.node) > 1:
        spoil({node.name: node for node in parsed.graph.node})
    for output in parsed.graph.output:
        output.ClearField("type")
    return onnxruntime.InferenceSession(parsed.SerializeToString()).run(None, feeds)


def _set(node, name, value):
    node.attribute.append(onnx.helper.make_attribute(name, value))


def flips_second(model, feeds):
    return _run_spoilt(model, feeds, lambda nodes: _set(nodes["second"], "align_corners", 1))


def spoils_first_and_both_others(model, feeds):
    def spoil(nodes):
        _set(nodes["first"], "mode", "nearest")
        _set(nodes["second"], "align_corners", 1)
        _set(nodes["third"], "align_corners", 1)

    return _run_spoilt(model, feeds, spoil)


def drops_last_row(model, feeds):
    first, *others = _run_spoilt(model, feeds, lambda nodes: None)
    return [first[:, :, :-1], *others]


def returns_only_the_first(model, feeds):
    return _run_spoilt(model, feeds, lambda nodes: None)[:1]


def refuses(model, feeds):
    raise RuntimeError("index out of range")
