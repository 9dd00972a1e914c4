"""Write docs/findings.md, and the minimal cases behind it, from real runs.

Each minimal case is pinned by exact fractions, not by the reference, and is listed only if a runtime gets it wrong.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gscheck.files import write_file
from gscheck.report.formatting import describe_backend
from gscheck.runner.lane import Lane
from gscheck.text import all_of
from scripts.findings import models, resize
from scripts.findings.bug_cases import write_bug_fixture
from scripts.findings.bug_table import HEADINGS, Answer, answers_of, bug_rows
from scripts.findings.runtimes import BUILT_IN, THROUGH_ADAPTERS, Runtime
from scripts.findings.support import FEATURES, MAX_OUTPUT_SIZE, POOL_FEATURES, SAMPLE_SEED, pool_column, support_column

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
TEMPLATE = """\
# Findings

What real runtimes support and get wrong in GridSample, [Resize](#resize),
[RoiAlign and DeformConv](#roialign-and-deformconv), [gradients](#gradients) and [whole models](#whole-models).
`make findings` writes this page from real runs.

{versions}

`ort:webgpu` ran on SwiftShader, and `webgpu` on lavapipe. The runtimes from `opencv` on ran through the
[example adapters](runtimes.md#any-onnx-runtime).

## Support

The counts are of the default suites' cases whose output has up to {max_output_size} elements.
The rows for 2 and 3 axes count float32 cases, those for 1 and 4 axes count every type, and those for a type
count cases with 2 axes. An `error` counts as wrong.
A runtime that reads outside the image or has a race can get a few more or fewer cases wrong in another run.

### Built-in backends

{built_in_support}

### Through adapters

The slow runtimes get a random sample of each row's cases, drawn with the seed {seed}: at most
{sample_sizes}.

{adapter_support}

## Bugs

Each case but `cubic_race` samples one point of one image, and its right value comes from exact fractions.
What a runtime did instead is in bold. A runtime that a row does not name got it right.
Attributes that are not named have their defaults. A list is one row of pixels, and "aligned" means `align_corners=1`.
`gscheck run docs/examples/bugs.json -b BACKEND` replays the cases. The race needs two idle cores and `--repeat 200`.

{bugs}

## Resize

The counts are of the `resize` suite's 4-D float32 cases with the channels first and an output of up to
{resize_output_size} elements, sampled as above. `webgpu` and the adapter for `ncnn` run only GridSample.

{resize_support}

The cases below are in that suite, and their right values come from exact fractions. A list is the whole tensor.

{resize_bugs}

## RoiAlign and DeformConv

The counts are of their suites' 4-D float32 cases with up to {max_output_size} output elements, sampled as above.
`torch` needs torchvision for these, and is left out. The list has the bugs of torchvision 0.28 on the CPU too.
An error counts as wrong, as where IREE's compiler fails.

{pool_support}

- **`stand_in_times_zero`:** for a sample outside the image, RoiAlign reads the first pixel with a weight of 0,
  so one Inf or NaN there spoils bins far from it. ONNX Runtime, OpenVINO and torchvision all do so, and so does
  ONNX Runtime's DeformConv.
- **`adaptive_sampling_missing`:** OpenVINO takes one sample in each bin if `sampling_ratio` is left out.
- **`empty_bin_is_nan`:** OpenVINO gives NaN for an empty box if `sampling_ratio` is 0, where the other two give 0.
- **`max_starts_at_zero`:** under `max`, OpenVINO gives 0 for a bin whose samples are all negative.
- torchvision works in float16 on float16 inputs, positions included. Both options of
  [working precision](verdicts.md#working-precision) together accept that.

## Gradients

These are PyTorch 2.13's, on the CPU. `gscheck run --suite gradients -b torch` shows all but the last, which `fuzz`
finds. torchvision's two image gradients are right in float32 and float64.

- **A crash:** a NaN coordinate under `border` or `reflection` makes the backward pass of a 4-D `grid_sample` end in a
  segmentation fault, and so does an infinite one under `reflection`. One point on a 2 by 2 image is enough.
- Under `zeros`, a coordinate of 3e38 gives a `dGrid` of NaN in place of 0.
- **`axis_copied` and `pixels_doubled`:** `interpolate` ignores a `scale_factor` near 1 or 2 that leaves a size as it
  is, or doubles it.
- `grid_sample` works in float16 on float16 tensors, positions included. torchvision's sums are in float16 too.
- In a volume under `reflection`, a point that is billions of images away gets the gradient of another place.

## Whole models

These show in real models, as the [figures](figures.md#real-models) tell, and each is cut down here to a few nodes whose
right value is whole-number arithmetic. The processor has AVX2 and no VNNI.

{model_bugs}

- **`int8_sum_saturates`:** both runtimes add pairs of products in 16 bits on such a processor, which stops at 32,767.
  Quantise the weights to 7 bits (`reduce_range` in ONNX Runtime's quantiser), or to uint8.
- **`quantising_pair_dropped`:** OpenVINO fuses the Add into the Conv, and leaves out the rounding between them.
- **`pool_counts_overhang`:** the text is unclear, and "right" is what PyTorch trains with. The onnx package and one of
  its tests divide by the whole window too, so gscheck says that [the witnesses split](models.md#every-node).
"""


@dataclass(frozen=True)
class Measured:
    runtime: Runtime
    version: str
    support: list[str]
    answers: list[Answer]
    resize: resize.Column | None
    pools: list[str] | None


def measure(runtime: Runtime, other_python: str) -> Measured:
    with Lane([runtime.spec(other_python)]) as lane:
        (worker,) = lane.workers
        version = describe_backend(worker.backend.info)
        print(version, flush=True)
        support = support_column(worker, runtime.sample_size)
        on_resize = resize.measure(worker, runtime.sample_size) if runtime.runs_resize else None
        on_pools = (
            pool_column(worker, runtime.sample_size) if runtime.runs_resize and runtime.label != "torch" else None
        )
        return Measured(runtime, version, support, answers_of(worker, runtime.race_runs), on_resize, on_pools)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))


def support_table(columns: Sequence[Measured]) -> str:
    rows = [[feature.title, *(column.support[row] for column in columns)] for row, feature in enumerate(FEATURES)]
    return table(["", *(f"`{column.runtime.label}`" for column in columns)], rows)


def page(built_in: Sequence[Measured], through_adapters: Sequence[Measured]) -> str:
    everything = [*built_in, *through_adapters]
    sampled = [each.runtime for each in through_adapters if each.runtime.sample_size]
    versions = [[f"`{each.runtime.label}`", each.version] for each in everything]
    on_resize = {each.runtime.label: each.resize for each in everything if each.resize}
    on_pools = {each.runtime.label: each.pools for each in everything if each.pools}
    return TEMPLATE.format(
        pool_support=table(
            ["", *(f"`{label}`" for label in on_pools)], list(zip(POOL_FEATURES, *on_pools.values(), strict=True))
        ),
        resize_output_size=resize.MAX_OUTPUT_SIZE,
        resize_support=table(["", *(f"`{label}`" for label in on_resize)], resize.support_rows(on_resize)),
        resize_bugs=table(resize.BUG_HEADINGS, resize.bug_rows(on_resize)),
        model_bugs=table(models.HEADINGS, models.bug_rows()),
        versions=table(["Backend", "Version and device"], versions),
        max_output_size=MAX_OUTPUT_SIZE,
        built_in_support=support_table(built_in),
        seed=SAMPLE_SEED,
        sample_sizes=all_of(f"{runtime.sample_size} for `{runtime.label}`" for runtime in sampled),
        adapter_support=support_table(through_adapters),
        bugs=table(HEADINGS, bug_rows({each.runtime.label: each.answers for each in everything})),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.make_findings", description=__doc__)
    parser.add_argument("python", help="the interpreter of an environment that has MNN, ncnn, TVM and IREE")
    other_python = parser.parse_args().python

    write_bug_fixture()
    built_in = [measure(runtime, other_python) for runtime in BUILT_IN]
    through_adapters = [measure(runtime, other_python) for runtime in THROUGH_ADAPTERS]
    write_file(PAGE, page(built_in, through_adapters))


if __name__ == "__main__":
    main()
