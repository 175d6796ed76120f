#include "kernels/stages/convolve.h"
#include "kernels/cpu/cpu.h"

CPU_VECTORIZED static void multiply(float *restrict line, const float *restrict spectrum,
                                    const float *restrict response, int64_t bins)
{
    const float8 signs = {-1, 1, -1, 1, -1, 1, -1, 1};
    int64_t k = 0;
    for (; k + VECTOR_FLOATS <= 2 * bins; k += VECTOR_FLOATS) {
        float8 x = FLOATS_AT(spectrum + k), h = FLOATS_AT(response + k);
        FLOATS_AT(line + k) = REAL_PARTS(x) * h + IMAGINARY_PARTS(x) * SWAP_PARTS(h) * signs;
    }
    for (; k < 2 * bins; k += 2) {
        float re = spectrum[k], im = spectrum[k + 1];
        line[k] = re * response[k] - im * response[k + 1];
        line[k + 1] = re * response[k + 1] + im * response[k];
    }
}

/* Writes the outputs that are wanted of the block from `start`. */
static void write_block(const struct stage_call *call, const struct cpu_transform *transform, int64_t record,
                        int64_t start, int64_t cell)
{
    const struct stage *stage = call->stage;
    int64_t first = max64(start, call->out_range.first), stride = item_floats(stage->out);
    int64_t count = min64(start + stage->reach.grid, call->out_range.end) - first;
    int parts = format_parts(stage->out.format);
    const float *from = transform->result + transform->parts * (convolve_of(stage)->overlap + first - start);
    cpu_copy_cells(from, transform->parts, parts, count, cpu_output(call, record, first) + cell * parts,
                   stride);
}

CPU_VECTORIZED static void write_sum(const struct stage_call *call, const float *restrict line,
                                     float *restrict to)
{
    struct power_sum sum = convolve_of(call->stage)->sum;
    const float *frame = line + 2 * (int64_t)convolve_of(call->stage)->overlap;
    unsigned underflow = 0, overflow = 0;
    memset(to, 0, (size_t)sum.size * sizeof *to);
    for (int k = 0; k < sum.frames; k++, frame += 2 * (int64_t)sum.size) {
        for (int64_t j = 0; j < sum.size; j++) {
            float re = frame[2 * j], im = sum.of_complex ? frame[2 * j + 1] : 0, power = re * re + im * im;
            underflow |= map_underflows(power, re, im);
            to[j] += power;
        }
    }
    for (int j = 0; j < sum.size; j++) {
        to[j] *= sum.scale;
        overflow |= map_overflows(to[j]);
    }
    call->tally->overflow |= overflow;
    call->tally->underflow |= underflow;
}

/* One block of one input cell, through every filter that serves it. */
static void convolve_block(struct cpu *cpu, const struct stage_call *call,
                           const struct cpu_transform *transform, float *spectrum, int64_t record,
                           int64_t block, int source)
{
    const struct convolve *convolve = convolve_of(call->stage);
    const float *responses = (const float *)(call->tables + convolve->responses);
    struct routing routing = convolve->routing;
    int64_t start = block * convolve_grid(call->stage), input = start + call->stage->reach.first;
    struct range items = {input, input + transform->size};
    int64_t bins = transform->parts == 1 ? transform->size / 2 + 1 : transform->size;
    cpu_transform_forward(
        transform, cpu_view_cells(call, record, source, items, transform->parts, transform->line), spectrum);
    for (int cell = source * routing.fan_out; cell < (source + 1) * routing.fan_out && cpu_goes_on(cpu);
         cell++) {
        multiply(transform->line, spectrum, responses + 2 * transform->size * routing_row(routing, cell),
                 bins);
        cpu_transform_backward(transform);
        if (convolve->sum.frames)
            write_sum(call, transform->result,
                      cpu_output(call, record, block) + (int64_t)cell * convolve->sum.size);
        else
            write_block(call, transform, record, start, cell);
    }
}

int convolve_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct cpu_transform transform;
    float *spectrum = cpu_area_reserve(&cpu->scratch, call->stage->fft_size * (int64_t)sizeof(fftwf_complex));
    bool is_real = !call->stage->out.format.is_complex && !convolve_of(call->stage)->sum.frames;
    if (!cpu_transform_of(cpu, call, is_real, &transform) || !spectrum)
        return -ENOMEM;
    struct range blocks = convolve_blocks(call);
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t block = blocks.first; block < blocks.end; block++)
            for (int cell = 0; cell < call->stage->in.cells && cpu_goes_on(cpu); cell++)
                convolve_block(cpu, call, &transform, spectrum, record, block, cell);
    return 0;
}
