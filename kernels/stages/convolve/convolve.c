#include "kernels/stages/convolve/convolve.h"

#include <complex.h>
#include <inttypes.h>

#include "kernels/design/dft.h"
#include "kernels/stages/program.h"

#define GRID_ALIGNMENT 32 /* blocks, and so shards, start on whole cache lines */

/* A block of four times the taps wastes a quarter of its work on overlap, and one of eight an eighth. The
 * larger is taken where it is still short, in samples and in time. Even twice the taps is better than a
 * block that a GPU cannot keep in shared memory. */
static int64_t choose_size(int64_t taps, double rate)
{
    int64_t times = taps > (1 << 20) || (taps > 4097 && taps <= 8193) ? 2 : 4;
    if (taps <= 512 && (rate == 0 || rate >= 1e6))
        times = 8;
    int64_t size = 1 << CONVOLVE_LEAST_LOG2;
    while (size < times * (taps - 1))
        size *= 2;
    return size;
}

int convolve_append(struct program *program, const struct coefficients *taps, int64_t offset, double rate)
{
    int64_t size = choose_size(taps->count, rate), overlap = round_up(taps->count - 1, GRID_ALIGNMENT);
    struct reach reach = {
        .step = 1, .per = 1, .first = offset - overlap, .last = offset, .grid = size - overlap};
    struct stage *stage = program_append(program, STAGE_CONVOLVE, reach, program->item.cells,
                                         program->item.format.is_complex || taps->is_complex);
    struct coefficients response, twiddles;
    if (!stage || program_coefficients(program, size, &response) < 0 ||
        program_coefficients(program, size / 2, &twiddles) < 0)
        return program->error->code;

    for (int64_t k = 0; k < taps->count; k++)
        response.values[k] = taps->values[k] / (double)size;
    dft_forward(response.values, size, twiddles.values);
    response.is_complex = true;

    struct convolve *convolve = (struct convolve *)stage->parameters;
    convolve->overlap = (int)overlap;
    stage->fft_size = size;
    stage->flops = (10 * log2((double)size) + 20) * (double)size / (double)reach.grid;
    stage_note(stage, "%" PRId64 " taps, by FFTs of %" PRId64, taps->count, size);
    return program_table_of(program, &response, &convolve->response);
}
