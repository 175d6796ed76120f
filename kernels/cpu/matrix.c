/* Both stages work on LANES columns at once, copied so that each has a lane of a vector. */
#include "kernels/stages/matrix.h"
#include "kernels/cpu/cpu.h"
#include "kernels/stages/reduce.h"

#define LANES 8

struct lanes {
    float re[LANES], im[LANES];
};

/* Copies the column that starts at `cell` of `item` into one lane. */
static void read_column(struct columns columns, const float *item, bool is_complex, int64_t cell, int lane,
                        struct lanes *to)
{
    for (int a = 0; a < columns.length; a++, cell += columns.inner) {
        to[a].re[lane] = item[is_complex ? 2 * cell : cell];
        to[a].im[lane] = is_complex ? item[2 * cell + 1] : 0;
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

/* total += sum_a w[a * stride + sets[lane]] x[a] */
CPU_VECTORIZED static void add_run(const struct mixing *mixing, const float *w, const int *sets,
                                   const struct lanes *x, int count, struct lanes *total)
{
    int parts = mixing->complex_weights ? 2 : 1;
    struct lanes sum = {0};
    for (int a = 0; a < count; a++, w += (int64_t)mixing->outputs * mixing->sets * parts) {
        if (mixing->sets == 1 && parts == 1) {
            for (int lane = 0; lane < LANES; lane++) {
                sum.re[lane] += *w * x[a].re[lane];
                sum.im[lane] += *w * x[a].im[lane];
            }
            continue;
        }
        for (int lane = 0; lane < LANES; lane++) {
            const float *weight = w + (int64_t)sets[lane] * parts;
            float re = weight[0], im = parts == 2 ? weight[1] : 0;
            sum.re[lane] += re * x[a].re[lane] - im * x[a].im[lane];
            sum.im[lane] += re * x[a].im[lane] + im * x[a].re[lane];
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        total->re[lane] += sum.re[lane];
        total->im[lane] += sum.im[lane];
    }
}

static struct lanes mix_output(const struct stage_call *call, int b, const int *sets, const struct lanes *x)
{
    const struct mixing *mixing = mixing_of(call->stage);
    const float *weights = (const float *)(call->tables + mixing->weights);
    struct mix_span span = ((const struct mix_span *)(call->tables + mixing->spans))[b / MATRIX_TILE];
    struct lanes total = {0};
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
    struct lanes *x = cpu_area_reserve(&cpu->scratch, mixing->in.length * (int64_t)sizeof *x);
    if (!x)
        return -ENOMEM;

    int64_t columns = stage->in.cells / mixing->in.length, items = range_count(call->out_range);
    int64_t count = call->records * items * columns;
    for (int64_t first = 0; first < count; first += LANES) {
        int64_t cells[LANES];
        int sets[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            struct column at = column_at(min64(first + lane, count - 1), columns);
            read_column(mixing->in, cpu_input(call, at.item / items, call->out_range.first + at.item % items),
                        stage->in.format.is_complex,
                        column_start(at.index, mixing->in.length, mixing->in.inner), lane, x);
            sets[lane] = mixing_set(mixing, at.index);
            cells[lane] =
                at.item * stage->out.cells + column_start(at.index, mixing->outputs, mixing->in.inner);
        }
        for (int b = 0; b < mixing->outputs; b++) {
            struct lanes y = mix_output(call, b, sets, x);
            for (int lane = 0; lane < LANES; lane++)
                write_cell(call, cells[lane] + (int64_t)b * mixing->in.inner, y.re[lane], y.im[lane]);
        }
    }
    return 0;
}

/* ---- Covariance ---- */

/* sum_n a[n * pitch] conj(b[n * pitch]) */
CPU_VECTORIZED static void correlate(const struct lanes *a, const struct lanes *b, int64_t rows,
                                     int64_t pitch, struct lanes *result)
{
    struct lanes sum = {0};
    for (int64_t n = 0; n < rows; n++, a += pitch, b += pitch) {
        for (int lane = 0; lane < LANES; lane++) {
            sum.re[lane] += a->re[lane] * b->re[lane] + a->im[lane] * b->im[lane];
            sum.im[lane] += a->im[lane] * b->re[lane] - a->re[lane] * b->im[lane];
        }
    }
    *result = sum;
}

/* Copies an output's rows of one column into a lane. */
static void read_rows(const struct stage_call *call, struct reduce_rows rows, struct column at, int lane,
                      struct lanes *to, int64_t pitch)
{
    struct columns shape = *covariance_of(call->stage);
    int64_t record = at.item / range_count(call->out_range), m = at.item % range_count(call->out_range);
    for (int64_t n = reduce_first_row(rows, m), end = reduce_first_row(rows, m + 1); n < end;
         n++, to += pitch)
        read_column(shape, cpu_input(call, record, call->in_range.first + n),
                    call->stage->in.format.is_complex, column_start(at.index, shape.length, shape.inner),
                    lane, to);
}

/* Computes the lower triangle, and mirrors it. */
static void write_matrices(const struct stage_call *call, const struct lanes *x, int64_t rows, int64_t pitch,
                           const int64_t *cells)
{
    struct columns shape = *covariance_of(call->stage);
    for (int64_t i = 0; i < shape.length; i++) {
        for (int64_t j = 0; j <= i; j++) {
            struct lanes y;
            correlate(x + i, x + j, rows, pitch, &y);
            for (int lane = 0; lane < LANES; lane++) {
                write_cell(call, cells[lane] + (j * shape.length + i) * shape.inner, y.re[lane], -y.im[lane]);
                write_cell(call, cells[lane] + (i * shape.length + j) * shape.inner, y.re[lane], y.im[lane]);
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
    int64_t bytes = most_rows * pitch * (int64_t)sizeof(struct lanes);
    struct lanes *x = cpu_area_reserve(&cpu->scratch, bytes);
    if (!x)
        return -ENOMEM;

    int64_t columns = stage->in.cells / shape.length,
            count = call->records * range_count(call->out_range) * columns;
    for (int64_t first = 0; first < count; first += LANES) {
        int64_t cells[LANES];
        memset(x, 0, (size_t)bytes); /* for outputs with fewer rows */
        for (int lane = 0; lane < LANES; lane++) {
            struct column at = column_at(min64(first + lane, count - 1), columns);
            read_rows(call, rows, at, lane, x, pitch);
            cells[lane] =
                at.item * stage->out.cells + column_start(at.index, shape.length * shape.length, shape.inner);
        }
        write_matrices(call, x, most_rows, pitch, cells);
    }
    return 0;
}
