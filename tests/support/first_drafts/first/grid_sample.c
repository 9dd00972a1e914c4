/* ONNX GridSample for 4-D float32 NCHW tensors. Build with -DSLIP=NAME to switch on one first-draft mistake.
 *
 * The output points are cut into tiles. Each tile is planned once (offsets and weights), and the plan is then
 * applied to every channel, and to every following image of the batch that has the same grid there.
 *
 * Where the specification is silent: padding applies to each tap, as in PyTorch; a tap of weight zero is not
 * touched; a NaN coordinate, or an infinite one under reflection, gives NaN; an image without pixels gives zeros.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    NONE,
    CUBIC_INTERIOR_MARGIN,
    TAIL_BATCH_OFFSET,
    MASK_BY_WEIGHT,
    CAST_BEFORE_CLAMP,
    REFLECT_ONCE,
    NEAREST_TIES_UP,
    GRID_CACHE_BYTES,
    RUN_ENDPOINTS,
    OUTSIDE_REACH,
    FLOAT_OFFSET,
    BORDER_EPSILON
};
#ifndef SLIP
#define SLIP NONE
#endif

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { EDGE, INTERIOR, RUN, OUTSIDE };
enum { TILE = 32, BLOCK = 4, MAX_TAPS = 4 };

typedef struct {
    int64_t height, width;
    int mode, padding, align, taps;
} Setup;

typedef struct {
    int kind, count;
    float wx[TILE][MAX_TAPS], wy[TILE][MAX_TAPS];
    int64_t corner[TILE];                                /* The first tap, in INTERIOR and RUN tiles. */
    int64_t column[TILE][MAX_TAPS], row[TILE][MAX_TAPS]; /* Padded offsets, in EDGE tiles; -1 is a zero. */
} Plan;

/* Turns a grid value into a pixel coordinate that is either NaN or small enough to convert to an integer. */
static double locate(const Setup *s, float value, int64_t size)
{
    double g = value;
    if (isnan(g))
        return g;
    if (s->align && size == 1)
        return 0.0;
    /* Reflection has period 4 in grid units, and remainder() is exact however large its argument is. */
    if (s->padding == REFLECTION && fabs(g) > 2.0)
        g = remainder(g, 4.0);
    double p = s->align ? (g + 1.0) * 0.5 * (size - 1) : ((g + 1.0) * size - 1.0) * 0.5;
    if (s->padding == REFLECTION)
        return p;
    /* This spells out what x86 makes of an overflowing conversion, so that the slip is the same everywhere. */
    if (SLIP == CAST_BEFORE_CLAMP && fabs(p) >= 2147483648.0)
        p = INT32_MIN;
    double low = -3.0, high = size + 2.0;
    if (s->padding == BORDER && s->mode == LINEAR) {
        low = 0.0;
        high = size - 1.0;
        if (SLIP == BORDER_EPSILON && size > 1)
            high -= 1e-3;
    }
    return p < low ? low : p > high ? high : p;
}

/* Fills in the weights along one axis, and returns the index of the first tap. */
static int64_t weigh(int mode, double p, float *w)
{
    if (isnan(p)) {
        w[0] = w[1] = w[2] = w[3] = NAN;
        return 0;
    }
    if (mode == NEAREST) {
        w[0] = 1.0f;
        return (int64_t)rint(p);
    }
    double base = floor(p), t = p - base, u = 1.0 - t;
    if (mode == LINEAR) {
        w[0] = (float)u;
        w[1] = (float)t;
        return (int64_t)base;
    }
    const double a = -0.75;
    w[0] = (float)(a * t * u * u);
    w[1] = (float)(((a + 2.0) * t - (a + 3.0)) * t * t + 1.0);
    w[2] = (float)(((a + 2.0) * u - (a + 3.0)) * u * u + 1.0);
    w[3] = (float)(a * u * t * t);
    return (int64_t)base - 1;
}

/* Returns the pixel that stands for index i, or -1 where the padding is zero. */
static int64_t pad(const Setup *s, int64_t i, int64_t size)
{
    if (i >= 0 && i < size)
        return i;
    if (s->padding == ZEROS)
        return -1;
    if (s->padding == REFLECTION && size > 1) {
        int64_t period = s->align ? 2 * (size - 1) : 2 * size, shift = s->align ? 0 : 1;
        if (SLIP == REFLECT_ONCE) {
            i = i < 0 ? -i - shift : period - shift - i;
        } else {
            i = (i % period + period) % period;
            if (i >= size)
                i = period - shift - i;
        }
    }
    return i < 0 ? 0 : i >= size ? size - 1 : i;
}

static int is_run(const Plan *plan)
{
    int last = plan->count - 1;
    if (SLIP == RUN_ENDPOINTS)
        return plan->corner[last] - plan->corner[0] == last;
    for (int i = 1; i <= last; i++)
        if (plan->corner[i] != plan->corner[0] + i)
            return 0;
    return 1;
}

static void plan_tile(const Setup *s, const float *grid, int count, Plan *plan)
{
    double px[TILE], py[TILE];
    int64_t x0[TILE], y0[TILE];
    int taps = s->taps, inside = 1, outside = s->padding == ZEROS;
    int span = SLIP == CUBIC_INTERIOR_MARGIN && s->mode == CUBIC ? 3 : taps;
    double reach = s->mode == CUBIC && SLIP != OUTSIDE_REACH ? 2.0 : 1.0;

    plan->count = count;
    for (int i = 0; i < count; i++) {
        double x = px[i] = locate(s, grid[2 * i], s->width);
        double y = py[i] = locate(s, grid[2 * i + 1], s->height);
        x0[i] = weigh(s->mode, x, plan->wx[i]);
        y0[i] = weigh(s->mode, y, plan->wy[i]);
        if (isnan(x) || isnan(y))
            inside = outside = 0;
        inside &= x0[i] >= 0 && x0[i] + span <= s->width && y0[i] >= 0 && y0[i] + span <= s->height;
        outside &= x <= -reach || x >= s->width - 1 + reach || y <= -reach || y >= s->height - 1 + reach;
    }
    if (outside) {
        plan->kind = OUTSIDE;
    } else if (inside) {
        for (int i = 0; i < count; i++) {
            if (SLIP == NEAREST_TIES_UP && s->mode == NEAREST) {
                x0[i] = (int64_t)(px[i] + 0.5);
                y0[i] = (int64_t)(py[i] + 0.5);
            }
            plan->corner[i] = y0[i] * s->width + x0[i];
            if (SLIP == FLOAT_OFFSET)
                plan->corner[i] = (int64_t)((float)y0[i] * (float)s->width + (float)x0[i]);
        }
        plan->kind = s->mode == NEAREST && is_run(plan) ? RUN : INTERIOR;
    } else {
        plan->kind = EDGE;
        for (int i = 0; i < count; i++) {
            /* A NaN point keeps all of its taps, so that its NaN weights reach the output. */
            int lost = isnan(px[i]) || isnan(py[i]);
            for (int k = 0; k < taps; k++) {
                int64_t x = lost ? 0 : pad(s, x0[i] + k, s->width);
                int64_t y = lost ? 0 : pad(s, y0[i] + k, s->height);
                plan->column[i][k] = x;
                plan->row[i][k] = y < 0 ? -1 : y * s->width;
            }
            if (lost)
                for (int k = 0; k < taps; k++)
                    plan->wx[i][k] = plan->wy[i][k] = NAN;
        }
    }
}

static float edge_point(const float *image, const Plan *plan, int i, int taps)
{
    float sum = 0.0f;
    for (int j = 0; j < taps; j++) {
        for (int k = 0; k < taps; k++) {
            int64_t row = plan->row[i][j], column = plan->column[i][k];
            float wy = plan->wy[i][j], wx = plan->wx[i][k];
            if (row < 0 || column < 0) {
                if (SLIP == MASK_BY_WEIGHT)
                    sum += 0.0f * image[0];
            } else if (wx != 0.0f && wy != 0.0f) {
                sum += wy * (wx * image[row + column]);
            }
        }
    }
    return sum;
}

/* The branch-free sum turns an infinite pixel of weight zero into NaN, so a NaN result is worked out again here. */
static float careful_point(const float *p, int64_t width, const float *wx, const float *wy, int taps)
{
    float sum = 0.0f;
    for (int j = 0; j < taps; j++)
        for (int k = 0; k < taps; k++)
            if (wx[k] != 0.0f && wy[j] != 0.0f)
                sum += wy[j] * (wx[k] * p[j * width + k]);
    return sum;
}

static inline float interior_point(const float *p, int64_t width, const float *wx, const float *wy, int taps)
{
    float sum = 0.0f;
    if (taps == 1)
        return p[0];
    if (taps == 2) {
        sum = wy[0] * (wx[0] * p[0] + wx[1] * p[1]) + wy[1] * (wx[0] * p[width] + wx[1] * p[width + 1]);
    } else {
        for (int j = 0; j < 4; j++) {
            const float *q = p + j * width;
            sum += wy[j] * (wx[0] * q[0] + wx[1] * q[1] + wx[2] * q[2] + wx[3] * q[3]);
        }
    }
    return isfinite(sum) ? sum : careful_point(p, width, wx, wy, taps);
}

/* Applies a plan to all channels of image n. `out` points at the tile's place in that image's first channel. */
static void apply(const Setup *s, const Plan *plan, const float *x, int64_t n, int64_t channels, float *out,
                  int64_t points)
{
    int64_t width = s->width, plane = s->height * width, c = 0;
    const float *image = x + n * channels * plane;
    int count = plan->count, taps = s->taps;

    switch (plan->kind) {
    case OUTSIDE:
        for (; c < channels; c++)
            memset(out + c * points, 0, count * sizeof(float));
        break;
    case RUN:
        for (; c < channels; c++)
            memcpy(out + c * points, image + c * plane + plan->corner[0], count * sizeof(float));
        break;
    case INTERIOR:
        for (; c + BLOCK <= channels; c += BLOCK) {
            for (int i = 0; i < count; i++) {
                const float *p = image + c * plane + plan->corner[i];
                for (int b = 0; b < BLOCK; b++)
                    out[(c + b) * points + i] = interior_point(p + b * plane, width, plan->wx[i], plan->wy[i], taps);
            }
        }
        for (; c < channels; c++) {
            const float *p = (SLIP == TAIL_BATCH_OFFSET ? x : image) + c * plane;
            for (int i = 0; i < count; i++)
                out[c * points + i] = interior_point(p + plan->corner[i], width, plan->wx[i], plan->wy[i], taps);
        }
        break;
    default:
        for (; c < channels; c++)
            for (int i = 0; i < count; i++)
                out[c * points + i] = edge_point(image + c * plane, plan, i, taps);
    }
}

/* `points` is the number of output points in one image, that is, H_out * W_out. */
void grid_sample(const float *x, const float *grid, float *y, int64_t batch, int64_t channels, int64_t height,
                 int64_t width, int64_t points, int mode, int padding, int align)
{
    Setup s = {height, width, mode, padding, align, mode == NEAREST ? 1 : mode == LINEAR ? 2 : 4};
    Plan plan;

    if (batch == 0 || channels == 0 || points == 0)
        return;
    if (height == 0 || width == 0) {
        memset(y, 0, batch * channels * points * sizeof(float));
        return;
    }
    for (int64_t start = 0; start < points; start += TILE) {
        int count = points - start < TILE ? (int)(points - start) : TILE;
        size_t bytes = 2 * count * (SLIP == GRID_CACHE_BYTES ? 1 : sizeof(float));
        const float *planned = NULL;
        for (int64_t n = 0; n < batch; n++) {
            const float *g = grid + 2 * (n * points + start);
            /* One grid is often repeated over the whole batch, and then one plan serves every image. */
            if (!planned || memcmp(planned, g, bytes) != 0) {
                plan_tile(&s, g, count, &plan);
                planned = g;
            }
            apply(&s, &plan, x, n, channels, y + n * channels * points + start, points);
        }
    }
}
