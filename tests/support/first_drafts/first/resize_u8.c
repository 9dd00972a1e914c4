/* ONNX Resize of the last two axes of a uint8 NCHW tensor. Build with -DSLIP=NAME to switch on one mistake.
 *
 * Linear and cubic run in fixed point: a horizontal pass fills a ring of signed rows with 8 fractional bits, and a
 * vertical pass blends these, rounds and saturates. The tables of the last call are kept, because a stream of frames
 * asks for the same ones again and again. Calls must therefore not overlap.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    NONE,
    CLAMPED_ROWS,
    TRUNCATED_WEIGHTS,
    CACHE_KEY,
    NEAREST_STEP,
    SAME_SIZE_COPY,
    STALE_RING,
    DOUBLE_AVERAGE,
    MIXED_ANTIALIAS,
    TAIL_WRAPS
};
#ifndef SLIP
#define SLIP NONE
#endif

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC };
enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL };
enum { WEIGHT_BITS = 24, ROW_BITS = 8, LANES = 8 };

/* The scale is num / den. Keeping both lets a coordinate be found with one division, so that ties stay exact. */
typedef struct {
    int64_t in, out;
    double num, den;
} Axis;

typedef struct {
    int mode, transform, rounding, antialias, exclude;
    double a;
} Options;

/* Output i is the sum over k < taps of weights[i * taps + k] * input[first[i] + k], all of it inside the input. */
typedef struct {
    Axis axis;
    Options options;
    int64_t taps, *first;
    int32_t *weights;
} Table;

static int64_t clamp(int64_t v, int64_t low, int64_t high)
{
    return v < low ? low : v > high ? high : v;
}

/* Ties go to the even neighbour. They are common at simple ratios, where rounding them up would brighten images. */
static inline int64_t round_shift(int64_t v, int bits)
{
    return (v + ((int64_t)1 << (bits - 1)) - 1 + ((v >> bits) & 1)) >> bits;
}

static double source(const Axis *axis, int transform, int64_t i)
{
    if (transform == ASYMMETRIC)
        return i * axis->den / axis->num;
    if (axis->out == 1 && transform != HALF_PIXEL)
        return 0.0;
    if (transform == ALIGN_CORNERS)
        return (double)(i * (axis->in - 1)) / (axis->out - 1);
    return ((2 * i + 1) * axis->den - axis->num) / (2.0 * axis->num);
}

static void nearest_indices(const Axis *axis, const Options *o, int64_t *index)
{
    double origin = source(axis, o->transform, 0);
    int64_t start = llround(origin * 65536.0), step = llround((source(axis, o->transform, 1) - origin) * 65536.0);
    for (int64_t i = 0; i < axis->out; i++) {
        double p = SLIP == NEAREST_STEP ? (start + i * step) / 65536.0 : source(axis, o->transform, i);
        double base = floor(p), t = p - base;
        int up = o->rounding == ROUND_PREFER_FLOOR ? t > 0.5
               : o->rounding == ROUND_PREFER_CEIL  ? t >= 0.5
                                                   : o->rounding == CEIL && t > 0.0;
        index[i] = clamp((int64_t)base + up, 0, axis->in - 1);
    }
}

static int resize_nearest(const uint8_t *x, uint8_t *y, int64_t planes, const Axis *v, const Axis *h, const Options *o)
{
    int64_t *rows = malloc((v->out + h->out) * sizeof *rows);
    if (!rows)
        return 1;
    int64_t *columns = rows + v->out;
    nearest_indices(v, o, rows);
    nearest_indices(h, o, columns);
    for (int64_t p = 0; p < planes; p++) {
        for (int64_t i = 0; i < v->out; i++, y += h->out) {
            const uint8_t *line = x + (p * v->in + rows[i]) * h->in;
            if (i > 0 && rows[i] == rows[i - 1])
                memcpy(y, y - h->out, h->out);
            else
                for (int64_t j = 0; j < h->out; j++)
                    y[j] = line[columns[j]];
        }
    }
    free(rows);
    return 0;
}

static double filter(const Options *o, double d)
{
    d = fabs(d);
    if (o->mode == LINEAR)
        return d < 1.0 ? 1.0 - d : 0.0;
    if (d <= 1.0)
        return ((o->a + 2.0) * d - (o->a + 3.0)) * d * d + 1.0;
    return d < 2.0 ? o->a * (d - 1.0) * (d - 2.0) * (d - 2.0) : 0.0;
}

static int is_cached(const Table *t, const Axis *axis, const Options *o)
{
    return t->weights && t->axis.in == axis->in && t->axis.out == axis->out && t->axis.num == axis->num
        && t->axis.den == axis->den && t->options.mode == o->mode && t->options.transform == o->transform
        && t->options.antialias == o->antialias && t->options.exclude == o->exclude
        && (SLIP == CACHE_KEY || t->options.a == o->a);
}

static int prepare(Table *t, const Axis *axis, const Options *o)
{
    if (is_cached(t, axis, o))
        return 0;
    double stretch = o->antialias ? axis->den / axis->num : 1.0;
    if (stretch < 1.0 && SLIP != MIXED_ANTIALIAS)
        stretch = 1.0;
    int64_t half = (int64_t)ceil((o->mode == CUBIC ? 2.0 : 1.0) * stretch);
    int64_t taps = 2 * half < axis->in ? 2 * half : axis->in;

    free(t->first);
    free(t->weights);
    *t = (Table){*axis, *o, taps, malloc(axis->out * sizeof(int64_t)), malloc(axis->out * taps * sizeof(int32_t))};
    double *real = malloc(taps * sizeof *real);
    if (!t->first || !t->weights || !real) {
        free(real);
        free(t->weights);
        t->weights = NULL;
        return 1;
    }
    for (int64_t i = 0; i < axis->out; i++) {
        double p = source(axis, o->transform, i), total = 0.0;
        int64_t low = (int64_t)floor(p) - half + 1, first = clamp(low, 0, axis->in - taps);
        memset(real, 0, taps * sizeof *real);
        /* Taps beyond the edge are folded into the edge pixel here, so that the passes need no bounds checks. */
        for (int64_t k = low; k < low + 2 * half; k++) {
            int64_t pixel = clamp(k, 0, axis->in - 1);
            if (o->exclude && pixel != k)
                continue;
            double w = filter(o, (k - p) / stretch);
            real[pixel - first] += w;
            total += w;
        }
        if (total == 0.0)
            total = 1.0;
        /* Rounding the running sum, and not each weight, makes the integer weights add up to exactly one. */
        double running = 0.0;
        int64_t given = 0;
        for (int64_t k = 0; k < taps; k++) {
            running += real[k] / total;
            int64_t w = llround(running * (1 << WEIGHT_BITS)) - given;
            if (SLIP == TRUNCATED_WEIGHTS)
                w = (int64_t)(real[k] / total * (1 << 14)) * (1 << (WEIGHT_BITS - 14));
            t->weights[i * taps + k] = (int32_t)w;
            given += w;
        }
        t->first[i] = first;
    }
    free(real);
    return 0;
}

static void horizontal(const Table *t, const uint8_t *line, int32_t *row)
{
    const int32_t *w = t->weights;
    for (int64_t j = 0; j < t->axis.out; j++, w += t->taps) {
        const uint8_t *p = line + t->first[j];
        int64_t sum = 0;
        for (int64_t k = 0; k < t->taps; k++)
            sum += (int64_t)w[k] * p[k];
        sum = round_shift(sum, WEIGHT_BITS - ROW_BITS);
        row[j] = (int32_t)(SLIP == CLAMPED_ROWS ? clamp(sum, 0, 255 << ROW_BITS) : sum);
    }
}

static void vertical(const int32_t *const *rows, const int32_t *w, int64_t taps, uint8_t *out, int64_t width)
{
    int64_t j = 0;
    for (; j + LANES <= width; j += LANES) {
        int64_t sum[LANES] = {0};
        for (int64_t k = 0; k < taps; k++)
            for (int l = 0; l < LANES; l++)
                sum[l] += (int64_t)w[k] * rows[k][j + l];
        for (int l = 0; l < LANES; l++)
            out[j + l] = (uint8_t)clamp(round_shift(sum[l], WEIGHT_BITS + ROW_BITS), 0, 255);
    }
    for (; j < width; j++) {
        int64_t sum = 0;
        for (int64_t k = 0; k < taps; k++)
            sum += (int64_t)w[k] * rows[k][j];
        sum = round_shift(sum, WEIGHT_BITS + ROW_BITS);
        out[j] = (uint8_t)(SLIP == TAIL_WRAPS ? sum : clamp(sum, 0, 255));
    }
}

static int resize_separable(const uint8_t *x, uint8_t *y, int64_t planes, const Axis *v, const Axis *h,
                            const Options *o)
{
    static Table down, across;
    if (prepare(&down, v, o) || prepare(&across, h, o))
        return 1;
    int64_t taps = down.taps;
    int32_t *ring = malloc(taps * h->out * sizeof *ring);
    int64_t *held = malloc(taps * sizeof *held);
    const int32_t **rows = malloc(taps * sizeof *rows);
    int failed = !ring || !held || !rows;

    for (int64_t p = 0; p < planes && !failed; p++) {
        if (p == 0 || SLIP != STALE_RING)
            for (int64_t k = 0; k < taps; k++)
                held[k] = -1;
        for (int64_t i = 0; i < v->out; i++, y += h->out) {
            for (int64_t k = 0; k < taps; k++) {
                int64_t line = down.first[i] + k, slot = line % taps;
                if (held[slot] != line) {
                    horizontal(&across, x + (p * v->in + line) * h->in, ring + slot * h->out);
                    held[slot] = line;
                }
                rows[k] = ring + slot * h->out;
            }
            vertical(rows, down.weights + i * taps, taps, y, h->out);
        }
    }
    free(ring);
    free(held);
    free(rows);
    return failed;
}

/* Halving with plain linear interpolation at half-pixel centres is the mean of each 2 x 2 block. */
static void halve(const uint8_t *x, uint8_t *y, int64_t lines, int64_t width)
{
    for (int64_t i = 0; i < lines; i++, y += width) {
        const uint8_t *top = x + 4 * i * width, *bottom = top + 2 * width;
        for (int64_t j = 0; j < width; j++) {
            int a = top[2 * j], b = top[2 * j + 1], c = bottom[2 * j], d = bottom[2 * j + 1];
            if (SLIP == DOUBLE_AVERAGE)
                y[j] = (uint8_t)((((a + c + 1) >> 1) + ((b + d + 1) >> 1) + 1) >> 1);
            else
                y[j] = (uint8_t)round_shift(a + b + c + d, 2);
        }
    }
}

static int is_unchanged(const Axis *axis)
{
    return axis->in == axis->out && (SLIP == SAME_SIZE_COPY || axis->num == axis->den);
}

static int is_halved(const Axis *axis, int transform)
{
    return axis->in == 2 * axis->out && axis->den == 2.0 * axis->num
        && (transform == HALF_PIXEL || (transform == PYTORCH_HALF_PIXEL && axis->out > 1));
}

/* Returns 0, or 1 if memory ran out. The input must have pixels unless the output has none. */
int resize_u8(const uint8_t *x, uint8_t *y, int64_t planes, const Axis *v, const Axis *h, const Options *options)
{
    Options o = *options;
    if (planes == 0 || v->out == 0 || h->out == 0)
        return 0;
    if (is_unchanged(v) && is_unchanged(h)) {
        memcpy(y, x, planes * v->in * h->in);
        return 0;
    }
    if (o.mode == NEAREST)
        return resize_nearest(x, y, planes, v, h, &o);
    o.antialias = o.antialias && (v->num < v->den || h->num < h->den);
    if (o.mode == LINEAR && !o.antialias && is_halved(v, o.transform) && is_halved(h, o.transform)) {
        halve(x, y, planes * v->out, h->out);
        return 0;
    }
    return resize_separable(x, y, planes, v, h, &o);
}
