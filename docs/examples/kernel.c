/* An exec harness around a C kernel: 4-D float32 GridSample, linear, with zeros or border.
 *
 *   cc -O2 kernel.c -lm -o kernel && gscheck run -b exec:./kernel
 *
 * It finds the few keys that it needs by searching the line. A larger harness should use a JSON library.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long shape[4], count;
    char path[4096];
    float *values;
} Tensor;

/* The kernel */

static float position(float g, long size, int aligned) {
    g = fminf(fmaxf(g, -8), 8); /* so that the pixel number fits an integer; this takes care of NaN too */
    return aligned ? (g + 1) / 2 * (size - 1) : ((g + 1) * size - 1) / 2;
}

static float pixel(const float *image, long height, long width, long row, long column, int border) {
    long r = row < 0 ? 0 : row < height ? row : height - 1;
    long c = column < 0 ? 0 : column < width ? column : width - 1;
    return height && width && (border || (r == row && c == column)) ? image[r * width + c] : 0;
}

static void grid_sample(const Tensor *x, const Tensor *grid, Tensor *y, int border, int aligned) {
    long channels = x->shape[1], height = x->shape[2], width = x->shape[3], points = y->shape[2] * y->shape[3];
    for (long i = 0; i < y->count; i++) {
        const float *image = x->values + i / points * height * width;
        const float *g = grid->values + 2 * (i / points / channels * points + i % points);
        float px = position(g[0], width, aligned), py = position(g[1], height, aligned);
        float tx = px - floorf(px), ty = py - floorf(py);
        y->values[i] = 0;
        for (int dy = 0; dy < 2; dy++)
            for (int dx = 0; dx < 2; dx++)
                y->values[i] += (dy ? ty : 1 - ty) * (dx ? tx : 1 - tx) *
                                pixel(image, height, width, (long)floorf(py) + dy, (long)floorf(px) + dx, border);
    }
}

/* The harness */

/* Reads the next tensor's description. Returns the text after it, or NULL if it is not 4-D float32. */
static const char *describe(const char *text, Tensor *t) {
    long *s = t->shape;
    int end = 0;
    text = text ? strstr(text, "\"dtype\"") : NULL;
    if (!text || sscanf(text, "\"dtype\": \"float32\", \"shape\": [%ld, %ld, %ld, %ld], \"path\": \"%4095[^\"]%n",
                        s, s + 1, s + 2, s + 3, t->path, &end) != 5)
        return NULL;
    t->count = s[0] * s[1] * s[2] * s[3];
    t->values = malloc(sizeof(float) * (t->count + 1));
    return t->values ? text + end : NULL;
}

static int transfer(Tensor *t, int writing) {
    FILE *file = fopen(t->path, writing ? "wb" : "rb");
    if (!file) return 0;
    long done = writing ? fwrite(t->values, sizeof(float), t->count, file) : fread(t->values, sizeof(float), t->count, file);
    return fclose(file) == 0 && done == t->count;
}

static const char *run(const char *line, Tensor *x, Tensor *grid, Tensor *y) {
    if (!strstr(line, "\"op\": \"GridSample\"") || !strstr(line, "\"mode\": \"linear\"") ||
        strstr(line, "\"padding_mode\": \"reflection\"") || !describe(describe(describe(line, x), grid), y))
        return "\"unsupported\", \"message\": \"only float32 linear GridSample with zeros or border\"";
    if (!transfer(x, 0) || !transfer(grid, 0)) return "\"error\", \"message\": \"cannot read the inputs\"";
    grid_sample(x, grid, y, !!strstr(line, "\"padding_mode\": \"border\""), !!strstr(line, "\"align_corners\": 1"));
    return transfer(y, 1) ? "\"ok\"" : "\"error\", \"message\": \"cannot write the output\"";
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        Tensor x = {0}, grid = {0}, y = {0};
        if (strstr(line, "\"type\": \"hello\""))
            puts("{\"type\": \"hello\", \"protocol\": 1, \"name\": \"C example\", \"version\": \"1\", "
                 "\"ranks\": [4, 4], \"checksInputs\": false}");
        else
            printf("{\"type\": \"result\", \"id\": %ld, \"status\": %s}\n", atol(strstr(line, "\"id\":") + 5),
                   run(line, &x, &grid, &y));
        fflush(stdout);
        free(x.values), free(grid.values), free(y.values);
    }
    free(line);
    return 0;
}
