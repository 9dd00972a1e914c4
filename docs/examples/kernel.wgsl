// A first kernel: bilinear GridSample of an image, with zeros outside.
// gscheck: rank=4 mode=linear padding_mode=zeros

struct Params { count: u32, batch: u32, channels: u32, points: u32, in_size: vec4<u32>, out_size: vec4<u32> }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> grid: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

fn pixel(image: u32, at: vec2<i32>) -> f32 {
    let size = params.in_size.xy;
    if any(vec2<u32>(at) >= size) { // A negative index becomes a huge one, so this tests both ends.
        return 0.0;
    }
    return x[(image * size.y + u32(at.y)) * size.x + u32(at.x)];
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let i = id.y * groups.x * 64u + id.x;
    if i >= params.count {
        return;
    }
    let image = i / params.points; // An image is one channel of one batch item.
    let point = image / params.channels * params.points + i % params.points;
    // The clamp keeps the pixel position within an i32.
    let g = clamp(vec2(grid[2u * point], grid[2u * point + 1u]), vec2(-8.0), vec2(8.0));
    let size = vec2<f32>(params.in_size.xy);
    // p is the position in pixels, `at` is the top left of the four pixels around it, and t is the offset from there.
    let p = (g * (size - f32(GS_ALIGN_CORNERS)) + size - 1.0) * 0.5;
    let at = vec2<i32>(floor(p));
    let t = p - floor(p);
    let top = (1.0 - t.x) * pixel(image, at) + t.x * pixel(image, at + vec2(1, 0));
    let bottom = (1.0 - t.x) * pixel(image, at + vec2(0, 1)) + t.x * pixel(image, at + vec2(1, 1));
    y[i] = (1.0 - t.y) * top + t.y * bottom;
}
