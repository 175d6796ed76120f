#include "kernels/stages/convolve.h"

#include <complex.h>
#include <inttypes.h>

#include "kernels/design/dft.h"
#include "kernels/graph/program.h"

#define GRID_ALIGNMENT 32 /* blocks, and so shards, start on whole cache lines */
#define LEAST_SIZE (1 << CONVOLVE_LEAST_LOG2)
#define SHARED_SIZE (1 << 14)       /* the largest block that a GPU with 68 KB keeps in shared memory */
#define MOST_TABLE_POINTS (1 << 24) /* before blocks give way to the size of the responses */
#define SLOW_RATE 250e3
#define LONGEST_WAIT_S 0.01
#define MOST_EXTRA_WAIT_S 0.02

struct blocks {
    int64_t size, grid;
};

/* A block of four times the taps wastes a quarter of its work on overlap, and one of eight an eighth. The
 * larger is taken where it is still short, in samples and in time. Even a block that is three quarters
 * overlap is better than one that a GPU cannot keep in shared memory. */
static struct blocks fastest_blocks(int64_t taps, int64_t filters, double rate)
{
    int64_t times = taps > (1 << 18) ? 2 : 4;
    if (taps <= 512 && (rate == 0 || rate >= 1e6))
        times = 8;
    if (filters * times * taps > MOST_TABLE_POINTS)
        times = 2;
    int64_t size = LEAST_SIZE;
    while (size < times * (taps - 1))
        size *= 2;
    if (taps - 1 <= SHARED_SIZE / 4 * 3)
        size = min64(size, SHARED_SIZE);
    return (struct blocks){size, size - round_up(taps - 1, GRID_ALIGNMENT)};
}

/* A causal filter needs no look-ahead but for its blocks. A slow signal can afford short ones, down to where
 * a quarter of each transform is output. */
static struct blocks prompt_blocks(struct blocks blocks, double rate)
{
    int64_t wanted = round_up((int64_t)(rate * LONGEST_WAIT_S), GRID_ALIGNMENT);
    int64_t overlap = blocks.size - blocks.grid, size = blocks.size;
    while (size > LEAST_SIZE && size / 2 - overlap >= max64(wanted, size / 8))
        size /= 2;
    return (struct blocks){size, min64(size - overlap, max64(wanted, size / 4))};
}

/* An output waits for the rest of its block, which should not be much longer than the filter itself. */
static struct blocks bounded_blocks(struct blocks blocks, int64_t taps, int64_t offset, double rate)
{
    int64_t most = 2 * taps - offset + (int64_t)fmin(rate * MOST_EXTRA_WAIT_S, 0x1p40);
    most = max64(most - most % GRID_ALIGNMENT, GRID_ALIGNMENT);
    if (blocks.grid <= most)
        return blocks;
    int64_t size = blocks.size, overlap = round_up(taps - 1, GRID_ALIGNMENT);
    while (size > LEAST_SIZE && size / 2 - overlap >= most / 2)
        size /= 2;
    return (struct blocks){size, min64(size - overlap, most)};
}

static int fill_responses(struct program *program, struct stage *stage, const struct coefficients *taps)
{
    struct convolve *convolve = (struct convolve *)stage->parameters;
    int64_t size = stage->fft_size, length = taps->count / convolve->routing.rows;
    struct coefficients response, twiddles;
    float *table = program_table_room(program, 2 * size * convolve->routing.rows, &convolve->responses);
    if (!table || program_coefficients(program, size, &response) < 0 ||
        program_coefficients(program, size / 2, &twiddles) < 0)
        return program->error->code;
    if (program_is_draft(program))
        return 0;

    dft_twiddles(twiddles.values, size);
    for (const double complex *h = taps->values; h < taps->values + taps->count; h += length) {
        if (program_check_cancelled(program) < 0)
            return program->error->code;
        for (int64_t k = 0; k < size; k++)
            response.values[k] = k < length ? h[k] / (double)size : 0;
        dft_forward(response.values, size, twiddles.values);
        for (int64_t k = 0; k < size; k++) {
            *table++ = (float)creal(response.values[k]);
            *table++ = (float)cimag(response.values[k]);
        }
    }
    return 0;
}

void convolve_set_grid(struct stage *stage, int64_t grid)
{
    struct convolve *convolve = (struct convolve *)stage->parameters;
    double size = (double)stage->fft_size, transforms = 1 + 1.0 / convolve->routing.fan_out;
    convolve->overlap = (int)(stage->fft_size - grid);
    stage->reach.grid = grid;
    stage->reach.first = stage->reach.last - convolve->overlap;
    stage->flops = (transforms * 5 * log2(size) + 20) * size / (double)grid;
}

int convolve_append(struct program *program, const struct coefficients *taps, struct routing routing,
                    int64_t offset, double rate)
{
    int64_t length = taps->count / routing.rows;
    struct blocks blocks = fastest_blocks(length, routing.rows, rate);
    if (offset == 0 && rate > 0 && rate <= SLOW_RATE)
        blocks = prompt_blocks(blocks, rate);
    if (rate > 0)
        blocks = bounded_blocks(blocks, length, offset, rate);

    struct stage *stage = program_append(
        program, STAGE_CONVOLVE, (struct reach){.step = 1, .per = 1, .last = offset},
        program->item.cells * routing.fan_out, program->item.format.is_complex || taps->is_complex);
    if (!stage)
        return program->error->code;
    ((struct convolve *)stage->parameters)->routing = routing;
    stage->fft_size = blocks.size;
    convolve_set_grid(stage, blocks.grid);
    stage_note(stage, "%" PRId64 " taps, by FFTs of %" PRId64, length, blocks.size);
    return fill_responses(program, stage, taps);
}

void convolve_sum_frames(struct stage *stage, int64_t frames, int64_t size, double scale)
{
    int64_t grid = frames * size;
    convolve_set_grid(stage, grid);
    ((struct convolve *)stage->parameters)->sum =
        (struct power_sum){(int)frames, (int)size, (float)scale, stage->out.format.is_complex};
    stage->reach = (struct reach){
        .step = grid, .per = 1, .first = stage->reach.first, .last = stage->reach.last + grid - 1, .grid = 1};
    stage->out = (struct item){stage->out.cells * size, format_native(false)};
    stage->flops *= (double)frames;
    stage_note(stage, "FFTs of %" PRId64 ", each adding the power of %" PRId64 " frames", stage->fft_size,
               frames);
}
