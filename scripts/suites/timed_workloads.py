"""The suite `workloads`, which `gscheck bench` times by default: each sampling operator as real models use it."""

from typing import NamedTuple

from gscheck.core.tensor import Shape
from gscheck.ops import find_operator
from gscheck.ops.sampling.warp import Start, Warp
from scripts.suites.builders import Suite, random, tensor
from scripts.suites.gridsample_builders import OP, KernelPath, Shapes, add_case
from scripts.suites.recipe_data import warp_data
from scripts.suites.workloads import turn

#: Each row has a path, a purpose, a note, the shapes and the grid. How far apart neighbouring points sample decides
#: how well the caches work, so the grid matters to the time as much as the shapes do.
CASES = [
    (
        KernelPath(2, "float32", "linear", "border", aligned=1),
        "frame_warp",
        "A video frame, warped by an optical flow.",
        Shapes(channels=3, image=(360, 640), points=(360, 640)),
        Warp(1, align_corners=True, flow=0.03),
    ),
    (
        KernelPath(2, "float32", "linear", "zeros", aligned=0),
        "feature_warp",
        "A feature map, warped by a flow.",
        Shapes(channels=64, image=(96, 128), points=(96, 128)),
        Warp(2, flow=0.05),
    ),
    (
        KernelPath(2, "float16", "linear", "zeros", aligned=0),
        "feature_warp",
        "The same in half precision.",
        Shapes(channels=64, image=(96, 128), points=(96, 128)),
        Warp(2, flow=0.05),
    ),
    (
        KernelPath(2, "float32", "linear", "zeros", aligned=0),
        "deformable_attention",
        "Eight heads, each with four points around each of 900 queries.",
        Shapes(batch=8, channels=32, image=(64, 64), points=(900, 4)),
        Warp(3, Start.RANDOM_ROWS, noise=0.1),
    ),
    (
        KernelPath(2, "float32", "cubic", "zeros", aligned=0),
        "augmentation",
        "A batch of images, rotated.",
        Shapes(batch=4, channels=3, image=(224, 224), points=(224, 224)),
        Warp(matrix=turn(2, degrees=15)),
    ),
    (
        KernelPath(2, "float32", "nearest", "zeros", aligned=0),
        "label_warp",
        "Segmentation labels, rotated.",
        Shapes(batch=2, image=(512, 512), points=(512, 512)),
        Warp(matrix=turn(2, degrees=15)),
    ),
    (
        KernelPath(3, "float32", "linear", "border", aligned=1),
        "registration",
        "A medical volume, warped by a smooth deformation.",
        Shapes(image=(64, 64, 64), points=(64, 64, 64)),
        Warp(4, align_corners=True, flow=0.08),
    ),
]


class Forward(NamedTuple):
    x: Shape
    y: Shape
    attrs: dict
    other_inputs: dict = {}  # noqa: RUF012 - It is never changed.


def resized(x: Shape, height: int, width: int, **attrs: object) -> Forward:
    y = (*x[:2], height, width)
    return Forward(x, y, {**attrs, "sizes": list(y)})


#: Proposals of several sizes in a picture of 608 by 800 pixels, each as its left, top, right and bottom.
BOXES = [31.5, 40, 290, 410.2, 402, 118.7, 516, 260, 120.3, 300, 780, 590, 640, 22, 701.4, 95, 255, 180, 470.6, 505]
OTHERS = [
    ("Resize", "decoder", "A decoder doubles a feature map.", resized((1, 64, 64, 64), 128, 128, mode="linear")),
    (
        "Resize",
        "pyramid",
        "A feature pyramid doubles one by repeating its pixels.",
        resized((1, 256, 25, 34), 50, 68, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    ),
    (
        "Resize",
        "preprocessing",
        "A photograph is made small enough for a classifier.",
        resized((1, 3, 480, 640), 224, 224, mode="cubic", cubic_coeff_a=-0.5, antialias=1, exclude_outside=1),
    ),
    (
        "RoiAlign",
        "box_head",
        "A detector pools 100 proposals from one level of its pyramid.",
        Forward(
            (1, 256, 38, 50),
            (100, 256, 7, 7),
            {"output_height": 7, "output_width": 7, "sampling_ratio": 2, "spatial_scale": 0.0625},
            {
                "rois": tensor("float32", (100, 4), {"kind": "cycle", "values": BOXES}),
                "batch_indices": tensor("int64", (100,), {"kind": "cycle", "values": [0]}),
            },
        ),
    ),
    (
        "DeformConv",
        "backbone",
        "A modulated 3 by 3 convolution in a backbone.",
        Forward(
            (1, 64, 50, 68),
            (1, 64, 50, 68),
            {"pads": [1, 1, 1, 1]},
            {
                "w": tensor("float32", (64, 64, 3, 3), random("w", -0.1, 0.1)),
                "offset": tensor("float32", (1, 18, 50, 68), random("offset", -2, 2)),
                "mask": tensor("float32", (1, 9, 50, 68), random("mask", 0, 1)),
            },
        ),
    ),
]
WITHOUT_BACKWARD = ("resize_preprocessing",)


def build() -> Suite:
    suite = Suite(OP, "GridSample as real models use it. `gscheck bench` times these by default.")
    for path, purpose, note, shapes, warp in CASES:
        pixels = random(purpose, -2, 2)
        add_case(
            suite, path, purpose, note=note, shapes=shapes, pixels=pixels, grid=warp_data(warp), states_tolerance=False
        )
    suite.revision = 3
    for op, purpose, note, forward in OTHERS:
        add_other(suite, op, purpose, note, forward)
    for case in [suite.cases[1], *suite.cases[len(CASES) :]]:
        if case["name"] not in WITHOUT_BACKWARD:
            add_backward(suite, case)
    suite.without_tolerance.update(case["name"] for case in suite.cases)
    return suite


def add_other(suite: Suite, op: str, purpose: str, note: str, forward: Forward) -> None:
    inputs = {"x": tensor("float32", forward.x, random(purpose, -2, 2)), **forward.other_inputs}
    suite.add(
        f"{op.lower()}_{purpose}", note, attrs=forward.attrs, inputs=inputs, output=tensor("float32", forward.y), op=op
    )


def add_backward(suite: Suite, case: dict) -> None:
    operator = find_operator(f"{case.get('op', 'GridSample')}Grad")
    pairs = zip(operator.versions.newest.outputs, case["inputs"].values(), strict=False)
    outputs = {formal.name: tensor(of["dtype"], of["shape"]) for formal, of in pairs}
    inputs = {"dY": {**case["outputs"]["y"], "data": random("dY", -1, 1)}, **case["inputs"]}
    suite.add(
        f"{case['name']}_backward", "", attrs=case["attrs"], inputs=inputs, output={}, outputs=outputs, op=operator.name
    )
