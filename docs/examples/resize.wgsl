// Resize with nearest or linear sampling, for any rank, axes and coordinate transformation.
// gscheck: op=Resize mode=nearest,linear antialias=0 exclude_outside=0

@group(0) @binding(0) var<storage, read> x: array<GsX>;
@group(0) @binding(1) var<storage, read> roi: array<GsRoi>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read> sizes: array<i32>;
@group(0) @binding(4) var<storage, read_write> y: array<GsY>;
@group(0) @binding(5) var<storage, read> params: GsParams;

// The number of axes that roi, scales and sizes describe.
fn listed_count() -> u32 {
    return select(params.axes.size, GS_RANK, params.axes.size == 0u);
}

// The axis that entry k of scales or sizes describes.
fn listed_axis(k: u32) -> u32 {
    return select(u32(params.axes.values[k] + i32(GS_RANK)) % GS_RANK, k, params.axes.size == 0u);
}

// The scale of entry k as a fraction, output over input, so that a ratio of sizes is not rounded early.
fn scale_of(k: u32) -> vec2<f32> {
    if params.scales.size > 0u {
        return vec2(scales[k], 1.0);
    }
    var scale = vec2(f32(sizes[k]), f32(params.X.shape[listed_axis(k)]));
    if params.keep_aspect_ratio_policy != GS_STRETCH {
        for (var j = 0u; j < listed_count(); j++) {
            let other = vec2(f32(sizes[j]), f32(params.X.shape[listed_axis(j)]));
            if (other.x * scale.y < scale.x * other.y) == (params.keep_aspect_ratio_policy == GS_NOT_LARGER) {
                scale = other;
            }
        }
    }
    return scale;
}

// Where output pixel i samples the axis of entry k, in input pixels.
fn position_of(k: u32, i: f32) -> f32 {
    let size = f32(params.X.shape[listed_axis(k)]);
    let out_size = f32(params.Y.shape[listed_axis(k)]);
    let scale = scale_of(k);
    let transformation = params.coordinate_transformation_mode;
    var region = vec2(0.0, 1.0);
    if transformation == GS_TF_CROP_AND_RESIZE {
        region = vec2(f32(roi[k]), f32(roi[listed_count() + k]));
    }
    if scale.x == scale.y && size == out_size && all(region == vec2(0.0, 1.0)) {
        return i; // The axis is not resized.
    }
    let centred = (i + 0.5) * scale.y / scale.x;
    let spread = i * (region.y - region.x) * (size - 1.0) / max(out_size - 1.0, 1.0);
    switch transformation {
        case GS_ASYMMETRIC: { return i * scale.y / scale.x; }
        case GS_ALIGN_CORNERS: { return spread; }
        case GS_TF_HALF_PIXEL_FOR_NN: { return centred; }
        case GS_PYTORCH_HALF_PIXEL: { return select(0.0, centred - 0.5, out_size > 1.0); }
        case GS_HALF_PIXEL_SYMMETRIC: { return centred - 0.5 + (size - out_size * scale.y / scale.x) * 0.5; }
        case GS_TF_CROP_AND_RESIZE: {
            return select((region.x + region.y) * 0.5 * (size - 1.0), region.x * (size - 1.0) + spread, out_size > 1.0);
        }
        default: { return centred - 0.5; }
    }
}

fn nearest(p: f32) -> f32 {
    let low = floor(p);
    switch params.nearest_mode {
        case GS_FLOOR: { return low; }
        case GS_CEIL: { return ceil(p); }
        case GS_ROUND_PREFER_CEIL: { return low + f32(p - low >= 0.5); }
        default: { return low + f32(p - low > 0.5); }
    }
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let i = id.y * groups.x * 64u + id.x;
    if i >= params.count {
        return;
    }
    // p starts as the output element's index, and becomes the position in the input.
    var p: array<f32, GS_RANK>;
    var rest = i;
    for (var axis = i32(GS_RANK) - 1; axis >= 0; axis--) {
        p[axis] = f32(rest % params.Y.shape[axis]);
        rest /= params.Y.shape[axis];
    }
    for (var k = 0u; k < listed_count(); k++) {
        let axis = listed_axis(k);
        let position = position_of(k, p[axis]);
        let last = f32(params.X.shape[axis] - 1u);
        if params.coordinate_transformation_mode == GS_TF_CROP_AND_RESIZE && (position < 0.0 || position > last) {
            y[i] = GsY(params.extrapolation_value);
            return;
        }
        p[axis] = clamp(select(position, nearest(position), GS_MODE == GS_NEAREST), 0.0, last);
    }
    // Only an axis whose position lies between two pixels has two taps. Each such axis takes one bit of `corner`.
    var corners = 1u;
    for (var axis = 0u; axis < GS_RANK; axis++) {
        corners <<= u32(fract(p[axis]) > 0.0);
    }
    var sum = 0.0;
    for (var corner = 0u; corner < corners; corner++) {
        var bits = corner;
        var at = 0u;
        var weight = 1.0;
        for (var axis = 0u; axis < GS_RANK; axis++) {
            at = at * params.X.shape[axis] + u32(p[axis]);
            let t = fract(p[axis]);
            if t > 0.0 {
                at += bits & 1u;
                weight *= select(1.0 - t, t, (bits & 1u) == 1u);
                bits >>= 1u;
            }
        }
        sum += weight * f32(x[at]);
    }
    y[i] = GsY(sum);
}
