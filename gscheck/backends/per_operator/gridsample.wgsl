// GridSample with 1 to 4 spatial axes, one invocation for each output element.
// It follows the binding contract in docs/kernels.md, which also supplies the GS_ constants and the Gs types.

struct Params {
    count: u32,
    batch: u32,
    channels: u32,
    points: u32,
    in_size: vec4<u32>,
    out_size: vec4<u32>,
}

@group(0) @binding(0) var<storage, read> x: array<GsX>;
@group(0) @binding(1) var<storage, read> grid: array<GsGrid>;
@group(0) @binding(2) var<storage, read_write> y: array<GsX>;
@group(0) @binding(3) var<uniform> params: Params;

const LINEAR = 0u;
const NEAREST = 1u;
const ZEROS = 0u;
const REFLECTION = 2u;
// A tap is one pixel that the interpolation reads. Along each axis, nearest has 1, linear 2 and cubic 4.
const TAPS = select(select(4u, 2u, GS_MODE == LINEAR), 1u, GS_MODE == NEAREST);
// Beyond this grid value, no tap lies inside any image.
const FAR = 16.0;
// The exponent bits of an f32. With no other bit set, they are positive infinity.
const EXPONENT_BITS = 0x7f800000u;

// The taps along one axis. A tap's pixel is -1 if it falls in the zero padding.
struct Taps {
    pixel: vec4<i32>,
    weight: vec4<f32>,
}

// Returns a grid coordinate that gives the same result as g, but whose pixel position fits an i32.
fn reduce_range(g: f32) -> f32 {
    // A compiler may assume that there is no NaN or infinity, so they are detected by their bits.
    let bits = bitcast<u32>(g);
    if (bits & EXPONENT_BITS) == EXPONENT_BITS {
        return select(-FAR, FAR, bits == EXPONENT_BITS);
    }
    if GS_PADDING != REFLECTION {
        return clamp(g, -FAR, FAR);
    }
    // The reflected image repeats every 4 grid units, and this subtraction is exact.
    return select(g, g - 4.0 * trunc(g * 0.25), abs(g) > FAR);
}

// Converts a grid coordinate, in which the image spans -1 to 1, to a position in pixels.
fn position(g: f32, size: f32) -> f32 {
    if GS_ALIGN_CORNERS == 1u {
        return (g + 1.0) * 0.5 * (size - 1.0);
    }
    return ((g + 1.0) * size - 1.0) * 0.5;
}

// Applies the padding mode to four pixel indices.
fn pad(index: vec4<i32>, size: i32) -> vec4<i32> {
    if GS_PADDING == ZEROS {
        return select(vec4(-1), index, vec4<u32>(index) < vec4(u32(size)));
    }
    var inside = index;
    if GS_PADDING == REFLECTION {
        let edge = 1 - i32(GS_ALIGN_CORNERS);
        let period = max(2 * (size - 1 + edge), 2);
        // Some drivers get % wrong for a negative operand, so a negative index is first mirrored at the image's edge.
        let phase = select(index, -index - edge, index < vec4(0)) % period;
        inside = min(phase, period - phase - edge);
    }
    return clamp(inside, vec4(0), vec4(size - 1));
}

// Keys' cubic convolution weights with a = -0.75. The inner is for distances up to 1, and the outer from 1 to 2.
fn keys_inner(d: f32) -> f32 {
    return (1.25 * d - 2.25) * d * d + 1.0;
}

fn keys_outer(d: f32) -> f32 {
    return -0.75 * (d - 1.0) * (d - 2.0) * (d - 2.0);
}

fn axis_taps(g: f32, size: u32) -> Taps {
    let p = position(reduce_range(g), f32(size));
    let t = p - floor(p);
    var first = floor(p) - 1.0;
    var weight = vec4(keys_outer(1.0 + t), keys_inner(t), keys_inner(1.0 - t), keys_outer(2.0 - t));
    if GS_MODE == NEAREST {
        first = round(p); // WGSL rounds ties to even, as ONNX requires.
        weight = vec4(1.0, 0.0, 0.0, 0.0);
    } else if GS_MODE == LINEAR {
        first = floor(p);
        weight = vec4(1.0 - t, t, 0.0, 0.0);
    }
    return Taps(pad(i32(first) + vec4(0, 1, 2, 3), i32(size)), weight);
}

// Interpolates along the innermost axis, within the row that starts at x[row].
fn blend_row(row: u32, taps: Taps) -> f32 {
    var total = 0.0;
    for (var k = 0u; k < TAPS; k++) {
        // A tap in the zero padding is skipped. Weighting a real pixel by zero would turn an infinity into NaN.
        if taps.pixel[k] >= 0 {
            total += taps.weight[k] * f32(x[row + u32(taps.pixel[k])]);
        }
    }
    return total;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let element = id.y * groups.x * 64u + id.x;
    if element >= params.count {
        return;
    }
    // An image here is one channel of one batch item, and `plane` is its number of pixels.
    let image = element / params.points;
    let point = image / params.channels * params.points + element % params.points;
    let plane = params.in_size.x * params.in_size.y * params.in_size.z * params.in_size.w;

    var taps: array<Taps, GS_AXES>;
    // `rows` counts the rows of the image that this element reads. An empty image has none.
    var rows = u32(plane > 0u);
    for (var axis = 0u; axis < GS_AXES; axis++) {
        taps[axis] = axis_taps(f32(grid[point * GS_AXES + axis]), params.in_size[axis]);
        rows *= select(TAPS, 1u, axis == 0u);
    }

    // Each digit of `combination`, in base TAPS, picks the tap along one of the outer axes.
    var total = 0.0;
    for (var combination = 0u; combination < rows; combination++) {
        var digits = combination;
        var row = image * plane;
        var stride = 1u;
        var weight = 1.0;
        var inside = true;
        for (var axis = 1u; axis < GS_AXES; axis++) {
            let pixel = taps[axis].pixel[digits % TAPS];
            stride *= params.in_size[axis - 1u];
            row += u32(pixel) * stride;
            weight *= taps[axis].weight[digits % TAPS];
            inside = inside && pixel >= 0;
            digits /= TAPS;
        }
        if inside {
            total += weight * blend_row(row, taps[0]);
        }
    }
    y[element] = GsX(total);
}
