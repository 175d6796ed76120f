/* Both stages work on VECTOR_FLOATS columns at once, copied so that each has an element of a vector. */
#include "kernels/stages/matrix.h"
#include "kernels/cpu/cpu.h"
#include "kernels/stages/reduce.h"

#define VECTOR_FLOATS 8

struct vector {
    float re[VECTOR_FLOATS], im[VECTOR_FLOATS];
};

/* Copies the column that starts at `cell` of `item` into one element. */
static void read_column(struct columns columns, const float *item, bool is_complex, int64_t cell, int element,
                        struct vector *to)
{
    for (int a = 0; a < columns.length; a++, cell += columns.inner) {
        to[a].re[element] = item[is_complex ? 2 * cell : cell];
        to[a].im[element] = is_complex ? item[2 * cell + 1] : 0;
    }
}

static void write_cell(const struct stage_call *call, int64_t cell, float re, float im)
{
    float *out = call->out;
    if (call->stage->out.format.is_complex) {
        out[2 * cell] = re;
        out[2 * cell + 1] = im;
    } else {
        out[cell] = re;
    }
}

/* Column `number` of a call's output, where columns count on through items and records. */
struct column {
    int64_t item;
    int index;
};

static struct column column_at(int64_t number, int64_t columns)
{
    return (struct column){number / columns, (int)(number % columns)};
}

/* ---- Mix ---- */

/* total += sum_a w[a * stride + sets[element]] x[a] */
CPU_VECTORIZED static void add_run(const struct mixing *mixing, const float *w, const int *sets,
                                   const struct vector *x, int count, struct vector *total)
{
    int parts = mixing->complex_weights ? 2 : 1;
    struct vector sum = {0};
    for (int a = 0; a < count; a++, w += (int64_t)mixing->outputs * mixing->sets * parts) {
        if (mixing->sets == 1 && parts == 1) {
            for (int element = 0; element < VECTOR_FLOATS; element++) {
                sum.re[element] += *w * x[a].re[element];
                sum.im[element] += *w * x[a].im[element];
            }
            continue;
        }
        for (int element = 0; element < VECTOR_FLOATS; element++) {
            const float *weight = w + (int64_t)sets[element] * parts;
            float re = weight[0], im = parts == 2 ? weight[1] : 0;
            sum.re[element] += re * x[a].re[element] - im * x[a].im[element];
            sum.im[element] += re * x[a].im[element] + im * x[a].re[element];
        }
    }
    for (int element = 0; element < VECTOR_FLOATS; element++) {
        total->re[element] += sum.re[element];
        total->im[element] += sum.im[element];
    }
}

static struct vector mix_output(const struct stage_call *call, int b, const int *sets, const struct vector *x)
{
    const struct mixing *mixing = mixing_of(call->stage);
    const float *weights = (const float *)(call->tables + mixing->weights);
    struct mix_span span = ((const struct mix_span *)(call->tables + mixing->spans))[b / MATRIX_TILE];
    struct vector total = {0};
    for (int a = span.first; a < span.end; a += MATRIX_RUN) {
        int64_t at = ((int64_t)a * mixing->outputs + b) * mixing->sets * (mixing->complex_weights ? 2 : 1);
        add_run(mixing, weights + at, sets, x + a, (int)min64(MATRIX_RUN, span.end - a), &total);
    }
    return total;
}

int mix_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    const struct mixing *mixing = mixing_of(stage);
    struct vector *x = cpu_area_reserve(&cpu->scratch, mixing->in.length * (int64_t)sizeof *x);
    if (!x)
        return -ENOMEM;

    int64_t columns = stage->in.cells / mixing->in.length, items = range_count(call->out_range);
    int64_t count = call->records * items * columns;
    for (int64_t first = 0; first < count; first += VECTOR_FLOATS) {
        int64_t cells[VECTOR_FLOATS];
        int sets[VECTOR_FLOATS];
        for (int element = 0; element < VECTOR_FLOATS; element++) {
            struct column at = column_at(min64(first + element, count - 1), columns);
            read_column(mixing->in, cpu_input(call, at.item / items, call->out_range.first + at.item % items),
                        stage->in.format.is_complex,
                        column_start(at.index, mixing->in.length, mixing->in.inner), element, x);
            sets[element] = mixing_set(mixing, at.index);
            cells[element] =
                at.item * stage->out.cells + column_start(at.index, mixing->outputs, mixing->in.inner);
        }
        for (int b = 0; b < mixing->outputs; b++) {
            struct vector y = mix_output(call, b, sets, x);
            for (int element = 0; element < VECTOR_FLOATS; element++)
                write_cell(call, cells[element] + (int64_t)b * mixing->in.inner, y.re[element],
                           y.im[element]);
        }
    }
    return 0;
}

/* ---- Covariance ---- */

/* sum_n a[n * pitch] conj(b[n * pitch]) */
CPU_VECTORIZED static void correlate(const struct vector *a, const struct vector *b, int64_t rows,
                                     int64_t pitch, struct vector *result)
{
    struct vector sum = {0};
    for (int64_t n = 0; n < rows; n++, a += pitch, b += pitch) {
        for (int element = 0; element < VECTOR_FLOATS; element++) {
            sum.re[element] += a->re[element] * b->re[element] + a->im[element] * b->im[element];
            sum.im[element] += a->im[element] * b->re[element] - a->re[element] * b->im[element];
        }
    }
    *result = sum;
}

/* Copies an output's rows of one column into one element. */
static void read_rows(const struct stage_call *call, struct reduce_rows rows, struct column at, int element,
                      struct vector *to, int64_t pitch)
{
    struct columns shape = *covariance_of(call->stage);
    int64_t record = at.item / range_count(call->out_range), m = at.item % range_count(call->out_range);
    for (int64_t n = reduce_first_row(rows, m), end = reduce_first_row(rows, m + 1); n < end;
         n++, to += pitch)
        read_column(shape, cpu_input(call, record, call->in_range.first + n),
                    call->stage->in.format.is_complex, column_start(at.index, shape.length, shape.inner),
                    element, to);
}

/* Computes the lower triangle, and mirrors it. */
static void write_matrices(const struct stage_call *call, const struct vector *x, int64_t rows, int64_t pitch,
                           const int64_t *cells)
{
    struct columns shape = *covariance_of(call->stage);
    for (int64_t i = 0; i < shape.length; i++) {
        for (int64_t j = 0; j <= i; j++) {
            struct vector y;
            correlate(x + i, x + j, rows, pitch, &y);
            for (int element = 0; element < VECTOR_FLOATS; element++) {
                write_cell(call, cells[element] + (j * shape.length + i) * shape.inner, y.re[element],
                           -y.im[element]);
                write_cell(call, cells[element] + (i * shape.length + j) * shape.inner, y.re[element],
                           y.im[element]);
            }
        }
    }
}

int covariance_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    struct columns shape = *covariance_of(stage);
    struct reduce_rows rows = reduce_rows_of(call);
    int64_t most_rows = divide_up(rows.step, rows.per),
            pitch = shape.length | 1; /* odd, to spread over the cache */
    int64_t bytes = most_rows * pitch * (int64_t)sizeof(struct vector);
    struct vector *x = cpu_area_reserve(&cpu->scratch, bytes);
    if (!x)
        return -ENOMEM;

    int64_t columns = stage->in.cells / shape.length,
            count = call->records * range_count(call->out_range) * columns;
    for (int64_t first = 0; first < count; first += VECTOR_FLOATS) {
        int64_t cells[VECTOR_FLOATS];
        memset(x, 0, (size_t)bytes); /* for outputs with fewer rows */
        for (int element = 0; element < VECTOR_FLOATS; element++) {
            struct column at = column_at(min64(first + element, count - 1), columns);
            read_rows(call, rows, at, element, x, pitch);
            cells[element] =
                at.item * stage->out.cells + column_start(at.index, shape.length * shape.length, shape.inner);
        }
        write_matrices(call, x, most_rows, pitch, cells);
    }
    return 0;
}
