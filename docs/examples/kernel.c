/* An exec harness around a C kernel: 4-D float32 GridSample, linear, with zeros or border.
 *
 *   cc -O2 kernel.c -lm -o kernel && gscheck run -b exec:./kernel
 *
 * It finds the few keys that it needs by searching the line. A larger harness should use a JSON library.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long shape[4];
    long count;
    char path[4096];
    float *values;
} Tensor;

/* The kernel */

/* Converts a grid coordinate to a position in pixels. */
static float position(float g, long size, bool aligned) {
    g = fminf(fmaxf(g, -8), 8); /* This keeps the pixel's index within a long, and replaces NaN. */
    return aligned ? (g + 1) / 2 * (size - 1) : ((g + 1) * size - 1) / 2;
}

static long clamp_index(long index, long size) {
    if (index < 0) return 0;
    return index < size ? index : size - 1;
}

static float pixel(const float *image, long height, long width, long row, long column, bool border) {
    if (height == 0 || width == 0) return 0;
    bool inside = row >= 0 && row < height && column >= 0 && column < width;
    if (!inside && !border) return 0;
    return image[clamp_index(row, height) * width + clamp_index(column, width)];
}

static void grid_sample(const Tensor *x, const Tensor *grid, Tensor *y, bool border, bool aligned) {
    long channels = x->shape[1], height = x->shape[2], width = x->shape[3];
    long points = y->shape[2] * y->shape[3];
    for (long i = 0; i < y->count; i++) {
        long plane = i / points; /* A plane is one channel of one batch item. */
        long point = plane / channels * points + i % points;
        const float *image = x->values + plane * height * width;
        float px = position(grid->values[2 * point], width, aligned);
        float py = position(grid->values[2 * point + 1], height, aligned);
        long left = (long)floorf(px), top = (long)floorf(py);
        float tx = px - floorf(px), ty = py - floorf(py);
        float sum = 0;
        for (int dy = 0; dy < 2; dy++) {
            for (int dx = 0; dx < 2; dx++) {
                float weight = (dy ? ty : 1 - ty) * (dx ? tx : 1 - tx);
                sum += weight * pixel(image, height, width, top + dy, left + dx, border);
            }
        }
        y->values[i] = sum;
    }
}

/* The harness */

/* Reads the next tensor's description, and moves *text past it. Fails if the tensor is not 4-D float32. */
static bool parse_tensor(const char **text, Tensor *t) {
    const char *start = strstr(*text, "\"dtype\"");
    if (!start) return false;
    long *shape = t->shape;
    int length = 0;
    int fields = sscanf(start, "\"dtype\": \"float32\", \"shape\": [%ld, %ld, %ld, %ld], \"path\": \"%4095[^\"]%n",
                        &shape[0], &shape[1], &shape[2], &shape[3], t->path, &length);
    if (fields != 5) return false;
    *text = start + length;
    t->count = shape[0] * shape[1] * shape[2] * shape[3];
    t->values = malloc(sizeof(float) * (t->count + 1)); /* malloc(0) may return NULL. */
    return t->values != NULL;
}

static bool read_tensor(Tensor *t) {
    FILE *file = fopen(t->path, "rb");
    if (!file) return false;
    long count = fread(t->values, sizeof(float), t->count, file);
    return fclose(file) == 0 && count == t->count;
}

static bool write_tensor(const Tensor *t) {
    FILE *file = fopen(t->path, "wb");
    if (!file) return false;
    long count = fwrite(t->values, sizeof(float), t->count, file);
    return fclose(file) == 0 && count == t->count;
}

/* Runs one case. Returns the part of the reply that follows "status":. */
static const char *run(const char *line, Tensor *x, Tensor *grid, Tensor *y) {
    const char *unsupported = "\"unsupported\", \"message\": \"only float32 linear GridSample with zeros or border\"";
    if (!strstr(line, "\"op\": \"GridSample\"") || !strstr(line, "\"mode\": \"linear\"")) return unsupported;
    if (strstr(line, "\"padding_mode\": \"reflection\"")) return unsupported;
    const char *rest = line;
    if (!parse_tensor(&rest, x) || !parse_tensor(&rest, grid) || !parse_tensor(&rest, y)) return unsupported;
    bool border = strstr(line, "\"padding_mode\": \"border\"") != NULL;
    bool aligned = strstr(line, "\"align_corners\": 1") != NULL;

    if (!read_tensor(x) || !read_tensor(grid)) return "\"error\", \"message\": \"cannot read the inputs\"";
    grid_sample(x, grid, y, border, aligned);
    if (!write_tensor(y)) return "\"error\", \"message\": \"cannot write the output\"";
    return "\"ok\"";
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        if (strstr(line, "\"type\": \"hello\"")) {
            puts("{\"type\": \"hello\", \"protocol\": 1, \"name\": \"C example\", \"version\": \"1\", "
                 "\"ranks\": [4, 4], \"checksInputs\": false}");
        } else {
            Tensor x = {0}, grid = {0}, y = {0};
            long id = atol(strstr(line, "\"id\":") + strlen("\"id\":"));
            printf("{\"type\": \"result\", \"id\": %ld, \"status\": %s}\n", id, run(line, &x, &grid, &y));
            free(x.values);
            free(grid.values);
            free(y.values);
        }
        fflush(stdout);
    }
    free(line);
    return 0;
}
