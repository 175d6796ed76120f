/* Both stages work on VECTOR_FLOATS columns at once, copied so that each has an element of a vector. The
 * covariance of a long column takes that many of its own cells instead, since a shard may hold only one. */
#include "kernels/stages/matrix.h"
#include "kernels/cpu/cpu.h"
#include "kernels/stages/reduce.h"

#define LONG_COLUMN 32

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
    if (mixing->sets == 1 && parts == 1) {
        float8 re = {0}, im = {0};
        for (int a = 0; a < count; a++, w += mixing->outputs) {
            re += *w * FLOATS_AT(x[a].re);
            im += *w * FLOATS_AT(x[a].im);
        }
        FLOATS_AT(total->re) += re;
        FLOATS_AT(total->im) += im;
        return;
    }
    struct vector sum = {0};
    for (int a = 0; a < count; a++, w += (int64_t)mixing->outputs * mixing->sets * parts) {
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
    for (int64_t first = 0; first < count && cpu_goes_on(cpu); first += VECTOR_FLOATS) {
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

/* Writes a cell of the lower triangle, and its mirror image. The matrix starts at `first`. */
static inline void write_product(const struct stage_call *call, int64_t first, int64_t i, int64_t j, float re,
                                 float im)
{
    struct columns shape = *covariance_of(call->stage);
    write_cell(call, first + (j * shape.length + i) * shape.inner, re, -im);
    write_cell(call, first + (i * shape.length + j) * shape.inner, re, im);
    /* No product is larger than the largest on the diagonal. */
    if (i == j)
        call->tally->overflow |= map_overflows(re);
}

static int64_t matrix_start(const struct stage *stage, struct column at)
{
    struct columns shape = *covariance_of(stage);
    return at.item * stage->out.cells + column_start(at.index, shape.length * shape.length, shape.inner);
}

static void write_matrices(const struct stage_call *call, const struct vector *x, int64_t rows, int64_t pitch,
                           const int64_t *cells)
{
    for (int64_t i = 0; i < covariance_of(call->stage)->length; i++) {
        for (int64_t j = 0; j <= i; j++) {
            struct vector y;
            correlate(x + i, x + j, rows, pitch, &y);
            for (int element = 0; element < VECTOR_FLOATS; element++)
                write_product(call, cells[element], i, j, y.re[element], y.im[element]);
        }
    }
}

static int cover_short_columns(struct cpu *cpu, const struct stage_call *call, int64_t columns, int64_t count)
{
    struct reduce_rows rows = reduce_rows_of(call);
    int64_t most_rows = divide_up(rows.step, rows.per);
    int64_t pitch = covariance_of(call->stage)->length | 1; /* odd, to spread over the cache */
    int64_t bytes = most_rows * pitch * (int64_t)sizeof(struct vector);
    struct vector *x = cpu_area_reserve(&cpu->scratch, bytes);
    if (!x)
        return -ENOMEM;
    for (int64_t first = 0; first < count && cpu_goes_on(cpu); first += VECTOR_FLOATS) {
        int64_t cells[VECTOR_FLOATS];
        memset(x, 0, (size_t)bytes); /* for outputs with fewer rows */
        for (int element = 0; element < VECTOR_FLOATS; element++) {
            struct column at = column_at(min64(first + element, count - 1), columns);
            read_rows(call, rows, at, element, x, pitch);
            cells[element] = matrix_start(call->stage, at);
        }
        write_matrices(call, x, most_rows, pitch, cells);
    }
    return 0;
}

/* Copies an output's rows of one column so that x[group * pitch + n] has VECTOR_FLOATS neighbouring cells of
 * row n. Returns how many rows there are. */
static int64_t read_groups(const struct stage_call *call, struct reduce_rows rows, struct column at,
                           struct vector *x, int64_t pitch)
{
    struct columns shape = *covariance_of(call->stage);
    bool is_complex = call->stage->in.format.is_complex;
    int64_t record = at.item / range_count(call->out_range), m = at.item % range_count(call->out_range);
    int64_t first = reduce_first_row(rows, m), count = reduce_first_row(rows, m + 1) - first;
    for (int64_t n = 0; n < count; n++) {
        const float *item = cpu_input(call, record, call->in_range.first + first + n);
        int64_t cell = column_start(at.index, shape.length, shape.inner);
        for (int a = 0; a < shape.length; a++, cell += shape.inner) {
            struct vector *to = &x[a / VECTOR_FLOATS * pitch + n];
            to->re[a % VECTOR_FLOATS] = item[is_complex ? 2 * cell : cell];
            to->im[a % VECTOR_FLOATS] = is_complex ? item[2 * cell + 1] : 0;
        }
    }
    return count;
}

/* results[k] = sum_n (element k of a[n]) conj(b[n]), for each k. */
CPU_VECTORIZED static void correlate_groups(const struct vector *a, const struct vector *b, int64_t rows,
                                            struct vector *results)
{
    for (int k = 0; k < VECTOR_FLOATS; k++) {
        struct vector sum = {0};
        for (int64_t n = 0; n < rows; n++) {
            float re = a[n].re[k], im = a[n].im[k];
            for (int element = 0; element < VECTOR_FLOATS; element++) {
                sum.re[element] += re * b[n].re[element] + im * b[n].im[element];
                sum.im[element] += im * b[n].re[element] - re * b[n].im[element];
            }
        }
        results[k] = sum;
    }
}

/* Writes the square of the matrix whose corner is at row `top` and column `left`. */
static void write_square(const struct stage_call *call, int64_t first, int64_t top, int64_t left,
                         const struct vector *y)
{
    for (int64_t i = top; i < min64(top + VECTOR_FLOATS, covariance_of(call->stage)->length); i++)
        for (int64_t j = left; j < min64(left + VECTOR_FLOATS, i + 1); j++)
            write_product(call, first, i, j, y[i - top].re[j - left], y[i - top].im[j - left]);
}

static int cover_long_columns(struct cpu *cpu, const struct stage_call *call, int64_t columns, int64_t count)
{
    struct reduce_rows rows = reduce_rows_of(call);
    int64_t groups = divide_up(covariance_of(call->stage)->length, VECTOR_FLOATS);
    int64_t pitch = divide_up(rows.step, rows.per) | 1,
            bytes = groups * pitch * (int64_t)sizeof(struct vector);
    struct vector *x = cpu_area_reserve(&cpu->scratch, bytes);
    if (!x)
        return -ENOMEM;
    memset(x, 0, (size_t)bytes); /* for the elements past the column's end */
    for (int64_t number = 0; number < count; number++) {
        struct column at = column_at(number, columns);
        int64_t row_count = read_groups(call, rows, at, x, pitch), first = matrix_start(call->stage, at);
        for (int64_t down = 0; down < groups && cpu_goes_on(cpu); down++) {
            for (int64_t across = 0; across <= down; across++) {
                struct vector y[VECTOR_FLOATS];
                correlate_groups(x + down * pitch, x + across * pitch, row_count, y);
                write_square(call, first, down * VECTOR_FLOATS, across * VECTOR_FLOATS, y);
            }
        }
    }
    return 0;
}

int covariance_cpu(struct cpu *cpu, const struct stage_call *call)
{
    int length = covariance_of(call->stage)->length;
    int64_t columns = call->stage->in.cells / length;
    int64_t count = call->records * range_count(call->out_range) * columns;
    return (length < LONG_COLUMN ? cover_short_columns : cover_long_columns)(cpu, call, columns, count);
}
