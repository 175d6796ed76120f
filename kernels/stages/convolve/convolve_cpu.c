#include "kernels/cpu/cpu.h"
#include "kernels/stages/convolve/convolve.h"

CPU_VECTORIZED static void multiply(float *restrict line, const float *restrict response, int64_t size)
{
    for (int64_t k = 0; k < 2 * size; k += 2) {
        float re = line[k], im = line[k + 1];
        line[k] = re * response[k] - im * response[k + 1];
        line[k + 1] = re * response[k + 1] + im * response[k];
    }
}

static void convolve_block(const struct stage_call *call, const struct cpu_fft *fft, int64_t record,
                           int64_t block, int64_t cell)
{
    const struct stage *stage = call->stage;
    const struct convolve *convolve = convolve_of(stage);
    int64_t start = block * stage->reach.grid, input = start + stage->reach.first;
    cpu_read_cells(call, record, cell, (struct range){input, input + fft->size}, fft->line);
    fftwf_execute(fft->forward);
    multiply(fft->line, (const float *)(call->tables + convolve->response), fft->size);
    fftwf_execute(fft->backward);

    int64_t first = max64(start, call->out_range.first), stride = item_floats(stage->out);
    int64_t count = min64(start + stage->reach.grid, call->out_range.end) - first;
    bool is_complex = stage->out.format.is_complex;
    const float *from = fft->line + 2 * (convolve->overlap + first - start);
    float *to = cpu_output(call, record, first) + cell * format_parts(stage->out.format);
    for (int64_t i = 0; i < count; i++) {
        to[i * stride] = from[2 * i];
        if (is_complex)
            to[i * stride + 1] = from[2 * i + 1];
    }
}

int convolve_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct cpu_fft *fft = cpu_fft_get(cpu, call->stage->fft_size);
    if (!fft)
        return -ENOMEM;
    struct range blocks = convolve_blocks(call);
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t block = blocks.first; block < blocks.end; block++)
            for (int64_t cell = 0; cell < call->stage->in.cells; cell++)
                convolve_block(call, fft, record, block, cell);
    return 0;
}
