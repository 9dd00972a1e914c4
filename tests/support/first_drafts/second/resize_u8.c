/* ONNX Resize of the last two axes of uint8 NCHW, as a fixed-point separable pipeline with a ring of filtered rows.
 * Compile with -DSLIP=NAME to switch on one first-draft mistake; NONE is the mended kernel. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    NONE, COARSE_WEIGHTS, TAP_CAP, ROW_BUFFER_OVERFLOW, SAME_SIZE_SKIP, STALE_ROW_CACHE, NEAREST_STEP_DRIFT,
    NEAREST_REPEAT, ANTIALIAS_BOTH_AXES, EXCLUDE_FAR_EDGE, TAIL_NO_SATURATE
};
#ifndef SLIP
#define SLIP NONE
#endif

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { WEIGHT_BITS = 22, ROW_BITS = 7, LANES = 8 };

typedef struct { int mode, transform, rounding, antialias, exclude; double a; } Params;
/* The scale is num / den. Keeping it as a fraction makes the ties of nearest exact when sizes are given. */
typedef struct { int64_t in, out; double num, den; } Axis;
/* Each output has a window of `taps` inputs from `first`, and padding is folded into the weights. */
typedef struct { int64_t taps, *first; int32_t *weight; } Table;

static int64_t clamp(int64_t v, int64_t low, int64_t high) { return v < low ? low : v > high ? high : v; }

static double source(const Params *p, const Axis *ax, int64_t i)
{
    if (p->transform == ASYMMETRIC) return i * ax->den / ax->num;
    if (p->transform == ALIGN_CORNERS) {
        /* As in ONNX's own test cases, the length here is scale * input before it is rounded down. */
        double length = ax->in * ax->num / ax->den;
        return length > 1 ? (double)i * (ax->in - 1) / (length - 1) : 0;
    }
    if (p->transform == PYTORCH_HALF_PIXEL && ax->out == 1) return 0;
    return (i + 0.5) * ax->den / ax->num - 0.5;
}

static void nearest_indices(const Params *p, const Axis *ax, int64_t *index)
{
    const double origin = source(p, ax, 0);
    const int64_t start = llround(origin * 65536), step = llround((source(p, ax, 1) - origin) * 65536);
    /* A whole-number enlargement repeats each pixel, but only under these conventions. */
    const int64_t factor = ax->out / ax->in;
    int repeats = factor * ax->in == ax->out && ax->num == factor * ax->den && p->transform != ALIGN_CORNERS;
    if (SLIP != NEAREST_REPEAT) repeats &= p->transform == ASYMMETRIC ? p->rounding == FLOOR : p->rounding < FLOOR;
    for (int64_t i = 0; i < ax->out; i++) {
        if (repeats) { index[i] = i / factor; continue; }
        double v = SLIP == NEAREST_STEP_DRIFT ? (start + i * step) / 65536.0 : source(p, ax, i);
        v = p->rounding == PREFER_FLOOR ? ceil(v - 0.5) : p->rounding == PREFER_CEIL ? floor(v + 0.5)
          : p->rounding == FLOOR ? floor(v) : ceil(v);
        index[i] = clamp((int64_t)v, 0, ax->in - 1);
    }
}

static int resize_nearest(const Params *p, const Axis *ay, const Axis *ax, const uint8_t *x, uint8_t *y, int64_t planes)
{
    int64_t *rows = malloc(sizeof(int64_t) * (ay->out + ax->out));
    if (!rows) return 1;
    int64_t *columns = rows + ay->out;
    nearest_indices(p, ay, rows);
    nearest_indices(p, ax, columns);
    for (int64_t n = 0; n < planes; n++)
        for (int64_t j = 0; j < ay->out; j++, y += ax->out) {
            const uint8_t *line = x + (n * ay->in + rows[j]) * ax->in;
            if (j > 0 && rows[j] == rows[j - 1]) memcpy(y, y - ax->out, ax->out);
            else for (int64_t i = 0; i < ax->out; i++) y[i] = line[columns[i]];
        }
    free(rows);
    return 0;
}

static double filter(const Params *p, double d)
{
    d = fabs(d);
    if (p->mode == LINEAR) return d < 1 ? 1 - d : 0;
    if (d < 1) return ((p->a + 2) * d - (p->a + 3)) * d * d + 1;
    return d < 2 ? p->a * (d - 1) * (d - 2) * (d - 2) : 0;
}

static int make_table(const Params *p, const Axis *ax, int any_shrinks, Table *t)
{
    const int shrinks = SLIP == ANTIALIAS_BOTH_AXES ? any_shrinks : ax->num < ax->den;
    const double stretch = p->antialias && shrinks ? ax->den / ax->num : 1;
    int64_t radius = (int64_t)ceil((p->mode == CUBIC ? 2 : 1) * stretch);
    if (SLIP == TAP_CAP && radius > 16) radius = 16;
    t->taps = 2 * radius < ax->in ? 2 * radius : ax->in;
    t->first = malloc(sizeof(int64_t) * ax->out);
    t->weight = malloc(sizeof(int32_t) * ax->out * t->taps);
    double *real = malloc(sizeof(double) * t->taps);
    if (!t->first || !t->weight || !real) { free(real); return 1; }
    const int64_t last = SLIP == EXCLUDE_FAR_EDGE ? ax->in : ax->in - 1;
    for (int64_t i = 0; i < ax->out; i++) {
        const double centre = source(p, ax, i);
        const int64_t low = (int64_t)floor(centre) - radius + 1;
        const int64_t first = t->first[i] = clamp(low, 0, ax->in - t->taps);
        double total = 0, running = 0;
        memset(real, 0, sizeof(double) * t->taps);
        for (int64_t k = low; k < low + 2 * radius; k++) {
            if (p->exclude && (k < 0 || k > last)) continue;
            double weight = filter(p, (k - centre) / stretch);
            real[clamp(k, 0, ax->in - 1) - first] += weight;
            total += weight;
        }
        if (total == 0) total = real[clamp(llround(centre), 0, ax->in - 1) - first] = 1;
        /* Rounding the running sum makes the integer weights add up to exactly one. */
        int64_t given = 0;
        for (int64_t k = 0; k < t->taps; k++) {
            running += real[k] / total;
            int64_t weight = llround(running * (1 << WEIGHT_BITS)) - given;
            given += weight;
            if (SLIP == COARSE_WEIGHTS) weight = llround(real[k] / total * 256) * (1 << (WEIGHT_BITS - 8));
            t->weight[i * t->taps + k] = (int32_t)weight;
        }
    }
    free(real);
    return 0;
}

static int is_identity(const Axis *ax) { return ax->in == ax->out && (SLIP == SAME_SIZE_SKIP || ax->num == ax->den); }

/* The filtered row keeps its fraction and its overshoot, so the result is rounded and saturated only once. */
static void filter_row(const Table *t, const Axis *ax, const uint8_t *line, int32_t *row)
{
    const int shift = WEIGHT_BITS - ROW_BITS;
    if (is_identity(ax)) {
        for (int64_t i = 0; i < ax->out; i++) row[i] = line[i] << ROW_BITS;
        return;
    }
    for (int64_t i = 0; i < ax->out; i++) {
        const uint8_t *s = line + t->first[i];
        const int32_t *weight = t->weight + i * t->taps;
        int64_t sum = 1 << (shift - 1);
        for (int64_t k = 0; k < t->taps; k++) sum += (int64_t)weight[k] * s[k];
        row[i] = SLIP == ROW_BUFFER_OVERFLOW ? (int16_t)(sum >> shift) : (int32_t)(sum >> shift);
    }
}

static void blend_rows(int32_t *const *rows, const int32_t *weight, int64_t taps, uint8_t *y, int64_t width)
{
    const int shift = WEIGHT_BITS + ROW_BITS;
    const int64_t half = (int64_t)1 << (shift - 1);
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        int64_t sum[LANES] = {0};
        for (int64_t k = 0; k < taps; k++)
            for (int l = 0; l < LANES; l++) sum[l] += (int64_t)weight[k] * rows[k][i + l];
        for (int l = 0; l < LANES; l++) y[i + l] = (uint8_t)clamp((sum[l] + half) >> shift, 0, 255);
    }
    for (; i < width; i++) {
        int64_t sum = half;
        for (int64_t k = 0; k < taps; k++) sum += (int64_t)weight[k] * rows[k][i];
        y[i] = (uint8_t)(SLIP == TAIL_NO_SATURATE ? sum >> shift : clamp(sum >> shift, 0, 255));
    }
}

/* A scale of zero means that sizes were given. The result is nonzero when memory ran out. */
int resize_u8(const uint8_t *x, uint8_t *y, int64_t planes, int64_t h, int64_t w, int64_t out_h, int64_t out_w,
              double scale_h, double scale_w, int mode, int transform, int rounding, int antialias, int exclude,
              double a)
{
    const Params p = {mode, transform, rounding, antialias, exclude, a};
    const Axis ay = {h, out_h, scale_h > 0 ? scale_h : out_h, scale_h > 0 ? 1 : h};
    const Axis ax = {w, out_w, scale_w > 0 ? scale_w : out_w, scale_w > 0 ? 1 : w};
    if (planes == 0 || h == 0 || w == 0 || out_h == 0 || out_w == 0) return 0;
    if (is_identity(&ay) && is_identity(&ax)) {
        memcpy(y, x, planes * h * w);
        return 0;
    }
    if (mode == NEAREST) return resize_nearest(&p, &ay, &ax, x, y, planes);

    Table tx = {0, NULL, NULL}, ty = {0, NULL, NULL};
    int32_t *ring = NULL, **rows = NULL;
    int64_t *held = NULL;
    const int any_shrinks = ay.num < ay.den || ax.num < ax.den;
    int failed = make_table(&p, &ax, any_shrinks, &tx) || make_table(&p, &ay, any_shrinks, &ty);
    if (!failed) {
        ring = malloc(sizeof(int32_t) * ty.taps * out_w);
        rows = malloc(sizeof(int32_t *) * ty.taps);
        held = malloc(sizeof(int64_t) * ty.taps);
        failed = !ring || !rows || !held;
    }
    for (int64_t n = 0; n < planes && !failed; n++) {
        if (n == 0 || SLIP != STALE_ROW_CACHE)
            for (int64_t k = 0; k < ty.taps; k++) held[k] = -1;
        for (int64_t j = 0; j < out_h; j++, y += out_w) {
            for (int64_t k = 0; k < ty.taps; k++) {
                const int64_t r = ty.first[j] + k, slot = r % ty.taps;
                rows[k] = ring + slot * out_w;
                if (held[slot] != r) filter_row(&tx, &ax, x + (n * h + r) * w, rows[k]);
                held[slot] = r;
            }
            blend_rows(rows, ty.weight + j * ty.taps, ty.taps, y, out_w);
        }
    }
    free(tx.first); free(tx.weight); free(ty.first); free(ty.weight);
    free(ring); free(rows); free(held);
    return failed;
}
