/* ONNX GridSample for float32 NCHW, tiled over output points and blocked over channels.
 * Compile with -DSLIP=NAME to switch on one first-draft mistake; NONE is the mended kernel. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    NONE, INSIDE_MARGIN, OUTSIDE_MARGIN, INSIDE_NEAREST_TIES, ZERO_WEIGHT_TAPS, REFLECT_ONE_BOUNCE,
    CUBIC_CLAMPS_CENTRE, TAIL_FORGETS_BATCH, CAST_BEFORE_CLAMP, BIASED_FLOOR, NARROW_ROW_OFFSETS
};
#ifndef SLIP
#define SLIP NONE
#endif

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { TILE = 32, BLOCK = 4 };

typedef struct { int mode, padding, align, taps; int64_t h, w; } Params;
/* The taps of one point along one axis. A tap of weight zero takes no part in the result. */
typedef struct { int64_t offset[4]; float weight[4]; } Taps;

/* Maps a grid value to pixels. The result is NaN where the specification gives no location. */
static double to_pixels(const Params *p, double g, int64_t size)
{
    if (p->padding == REFLECTION) {
        /* Reflection has period 4 in grid units, and reducing here is exact even for 1e30. */
        if (fabs(g) > 4 && SLIP != REFLECT_ONE_BOUNCE) g = fmod(g, 4);
    }
    if (isinf(g)) g = copysign(FLT_MAX, g);
    return p->align ? (g + 1) * 0.5 * (size - 1) : ((g + 1) * size - 1) * 0.5;
}

static double clamp(double v, double low, double high) { return v < low ? low : v > high ? high : v; }

static double reflect(const Params *p, double v, int64_t size)
{
    double low = p->align ? 0 : -0.5, span = p->align ? size - 1 : size;
    if (span == 0) return 0;
    v = fabs(v - low);
    if (SLIP != REFLECT_ONE_BOUNCE && v > 2 * span) v = fmod(v, 2 * span);
    if (v > span) v = 2 * span - v;
    return clamp(v + low, 0, size - 1);
}

static void fill_weights(int mode, double t, float *weight)
{
    const double a = -0.75, s = 1 - t;
    if (mode == NEAREST) {
        weight[0] = 1;
    } else if (mode == LINEAR) {
        weight[0] = (float)s;
        weight[1] = (float)t;
    } else {
        weight[0] = (float)(a * t * s * s);
        weight[1] = (float)(s * (1 + t - (a + 2) * t * t));
        weight[2] = (float)(t * (1 + s - (a + 2) * s * s));
        weight[3] = (float)(a * s * t * t);
    }
}

/* No padding is needed here and v is not negative, so a cast serves as floor. */
static void inside_taps(const Params *p, double v, int64_t stride, Taps *taps)
{
    int64_t first = (int64_t)v;
    fill_weights(p->mode, v - first, taps->weight);
    if (p->mode == NEAREST) first = SLIP == INSIDE_NEAREST_TIES ? (int64_t)(v + 0.5) : (int64_t)nearbyint(v);
    if (p->mode == CUBIC) first--;
    for (int k = 0; k < p->taps; k++) taps->offset[k] = (first + k) * stride;
}

static void padded_taps(const Params *p, double v, int64_t size, int64_t stride, Taps *taps)
{
    if (isnan(v)) {
        for (int k = 0; k < p->taps; k++) { taps->offset[k] = 0; taps->weight[k] = NAN; }
        return;
    }
    /* This spells out what a 32-bit conversion does on x86, so that the slip is free of undefined behaviour. */
    if (SLIP == CAST_BEFORE_CLAMP && p->padding == BORDER && fabs(v) >= 2147483648.0) v = INT32_MIN;
    if (p->padding == REFLECTION) {
        if (p->mode != CUBIC) v = reflect(p, v, size);
        else if (SLIP == REFLECT_ONE_BOUNCE) v = clamp(v, -1e9, 1e9);
    } else if (p->padding == BORDER && (p->mode != CUBIC || SLIP == CUBIC_CLAMPS_CENTRE)) {
        v = clamp(v, 0, size - 1);
    } else {
        v = clamp(v, -4, size + 3); /* Beyond this range every tap is padding. */
    }
    int64_t first = SLIP == BIASED_FLOOR ? (int64_t)(v + 1) - 1 : (int64_t)floor(v);
    fill_weights(p->mode, v - first, taps->weight);
    if (p->mode == NEAREST) first = (int64_t)nearbyint(v);
    if (p->mode == CUBIC) first--;
    for (int k = 0; k < p->taps; k++) {
        int64_t i = first + k;
        if (i < 0 || i >= size) {
            if (p->padding == ZEROS) taps->weight[k] = 0;
            i = p->padding == REFLECTION ? (int64_t)reflect(p, i, size) : i < 0 ? 0 : size - 1;
        }
        taps->offset[k] = SLIP == NARROW_ROW_OFFSETS ? (uint16_t)(i * stride) : i * stride;
    }
}

/* Taps of weight zero are skipped, because zero times an infinite pixel would be NaN. */
static float careful_point(const float *plane, const Taps *tx, const Taps *ty, int taps)
{
    float sum = 0;
    if (isnan(tx->weight[0]) || isnan(ty->weight[0])) return NAN;
    for (int j = 0; j < taps; j++) {
        if (ty->weight[j] == 0) continue;
        float row = 0;
        for (int i = 0; i < taps; i++)
            if (tx->weight[i] != 0) row += tx->weight[i] * plane[ty->offset[j] + tx->offset[i]];
        sum += ty->weight[j] * row;
    }
    return sum;
}

static inline void run_block(const Params *p, const float *src, float *dst, int64_t points, const Taps *tx,
                             const Taps *ty, int count, int inside, const int channels)
{
    const int64_t plane = p->h * p->w;
    const int taps = p->taps;
    for (int q = 0; q < count; q++) {
        float sum[BLOCK] = {0};
        if (inside && taps == 1) {
            for (int c = 0; c < channels; c++) dst[c * points + q] = src[c * plane + ty[q].offset[0] + tx[q].offset[0]];
            continue;
        }
        for (int j = 0; j < taps; j++) {
            const float *line = src + ty[q].offset[j];
            float row[BLOCK] = {0};
            if (inside) {
                line += tx[q].offset[0];
                for (int i = 0; i < taps; i++)
                    for (int c = 0; c < channels; c++) row[c] += tx[q].weight[i] * line[c * plane + i];
            } else {
                for (int i = 0; i < taps; i++)
                    for (int c = 0; c < channels; c++) row[c] += tx[q].weight[i] * line[c * plane + tx[q].offset[i]];
            }
            for (int c = 0; c < channels; c++) sum[c] += ty[q].weight[j] * row[c];
        }
        for (int c = 0; c < channels; c++) {
            /* NaN is rare, so the branch-free sum goes first and is redone only when it may be polluted. */
            if (isnan(sum[c]) && SLIP != ZERO_WEIGHT_TAPS)
                sum[c] = careful_point(src + c * plane, tx + q, ty + q, taps);
            dst[c * points + q] = sum[c];
        }
    }
}

void grid_sample_f32(const float *x, const float *grid, float *y, int64_t batch, int64_t channels, int64_t h,
                     int64_t w, int64_t points, int mode, int padding, int align)
{
    const Params p = {mode, padding, align, mode == NEAREST ? 1 : mode == LINEAR ? 2 : 4, h, w};
    if (batch == 0 || channels == 0 || points == 0) return;
    if (h == 0 || w == 0) {
        memset(y, 0, sizeof(float) * batch * channels * points);
        return;
    }
    const double margin = mode == CUBIC;
    const double x_end = w - 1 - (SLIP == INSIDE_MARGIN ? 0 : margin), y_end = h - 1 - margin;
    const double reach = mode == CUBIC && SLIP != OUTSIDE_MARGIN ? 2 : 1;

    for (int64_t n = 0; n < batch; n++) {
        const float *image = x + n * channels * h * w;
        for (int64_t start = 0; start < points; start += TILE) {
            const int count = points - start < TILE ? (int)(points - start) : TILE;
            const float *g = grid + 2 * (n * points + start);
            float *out = y + n * channels * points + start;
            double px[TILE], py[TILE];
            Taps tx[TILE], ty[TILE];
            int inside = 1, outside = padding == ZEROS;
            for (int q = 0; q < count; q++) {
                double u = px[q] = to_pixels(&p, g[2 * q], w), v = py[q] = to_pixels(&p, g[2 * q + 1], h);
                inside &= u >= margin && u < x_end && v >= margin && v < y_end;
                outside &= !isnan(u + v) && (u <= -reach || u >= w - 1 + reach || v <= -reach || v >= h - 1 + reach);
            }
            if (outside) {
                for (int64_t c = 0; c < channels; c++) memset(out + c * points, 0, sizeof(float) * count);
                continue;
            }
            for (int q = 0; q < count; q++) {
                if (inside) {
                    inside_taps(&p, px[q], 1, tx + q);
                    inside_taps(&p, py[q], w, ty + q);
                } else {
                    padded_taps(&p, px[q], w, 1, tx + q);
                    padded_taps(&p, py[q], h, w, ty + q);
                }
            }
            int64_t c = 0;
            for (; c + BLOCK <= channels; c += BLOCK)
                run_block(&p, image + c * h * w, out + c * points, points, tx, ty, count, inside, BLOCK);
            if (c + 2 <= channels) {
                const float *base = SLIP == TAIL_FORGETS_BATCH ? x : image;
                run_block(&p, base + c * h * w, out + c * points, points, tx, ty, count, inside, 2);
                c += 2;
            }
            if (c < channels) run_block(&p, image + c * h * w, out + c * points, points, tx, ty, count, inside, 1);
        }
    }
}
