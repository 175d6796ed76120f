#include "kernels/stages/convolve.h"
#include "kernels/cpu/cpu.h"

CPU_VECTORIZED static void multiply(float *restrict line, const float *restrict spectrum,
                                    const float *restrict response, int64_t size)
{
    for (int64_t k = 0; k < 2 * size; k += 2) {
        float re = spectrum[k], im = spectrum[k + 1];
        line[k] = re * response[k] - im * response[k + 1];
        line[k + 1] = re * response[k + 1] + im * response[k];
    }
}

/* Writes the outputs that are wanted of the block from `start`. */
static void write_block(const struct stage_call *call, const float *line, int64_t record, int64_t start,
                        int64_t cell)
{
    const struct stage *stage = call->stage;
    int64_t first = max64(start, call->out_range.first), stride = item_floats(stage->out);
    int64_t count = min64(start + stage->reach.grid, call->out_range.end) - first;
    bool is_complex = stage->out.format.is_complex;
    const float *from = line + 2 * (convolve_of(stage)->overlap + first - start);
    float *to = cpu_output(call, record, first) + cell * format_parts(stage->out.format);
    for (int64_t i = 0; i < count; i++) {
        to[i * stride] = from[2 * i];
        if (is_complex)
            to[i * stride + 1] = from[2 * i + 1];
    }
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
    cpu_read_cells(call, record, source, (struct range){input, input + transform->size}, transform->line);
    cpu_transform_run(transform, false);
    memcpy(spectrum, transform->result, (size_t)transform->size * sizeof(fftwf_complex));
    for (int cell = source * routing.fan_out; cell < (source + 1) * routing.fan_out && cpu_goes_on(cpu);
         cell++) {
        multiply(transform->line, spectrum, responses + 2 * transform->size * routing_row(routing, cell),
                 transform->size);
        cpu_transform_run(transform, true);
        if (convolve->sum.frames)
            write_sum(call, transform->result,
                      cpu_output(call, record, block) + (int64_t)cell * convolve->sum.size);
        else
            write_block(call, transform->result, record, start, cell);
    }
}

int convolve_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct cpu_transform transform;
    float *spectrum = cpu_area_reserve(&cpu->scratch, call->stage->fft_size * (int64_t)sizeof(fftwf_complex));
    if (!cpu_transform_of(cpu, call, &transform) || !spectrum)
        return -ENOMEM;
    struct range blocks = convolve_blocks(call);
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t block = blocks.first; block < blocks.end; block++)
            for (int cell = 0; cell < call->stage->in.cells && cpu_goes_on(cpu); cell++)
                convolve_block(cpu, call, &transform, spectrum, record, block, cell);
    return 0;
}
