#include "kernels/stages/spectrum.h"
#include "kernels/cpu/cpu.h"

CPU_VECTORIZED static void add_weighted(float *restrict sum, const float *restrict x, const float *restrict w,
                                        bool complex_weights, int64_t count)
{
    for (int64_t i = 0; !complex_weights && i < count; i++) {
        sum[2 * i] += w[i] * x[2 * i];
        sum[2 * i + 1] += w[i] * x[2 * i + 1];
    }
    for (int64_t i = 0; complex_weights && i < count; i++) {
        sum[2 * i] += w[2 * i] * x[2 * i] - w[2 * i + 1] * x[2 * i + 1];
        sum[2 * i + 1] += w[2 * i] * x[2 * i + 1] + w[2 * i + 1] * x[2 * i];
    }
}

static void wrap(const struct stage_call *call, const float *frame, int64_t start, float *line)
{
    const struct spectrum *spectrum = spectrum_of(call->stage);
    const float *weights = (const float *)(call->tables + spectrum->weights);
    int64_t size = spectrum->bins.size, point = spectrum->anchored ? modulo(start, size) : 0;
    memset(line, 0, (size_t)size * 2 * sizeof *line);
    for (int64_t t = 0, count; t < spectrum->length; t += count, point = 0) {
        count = min64(size - point, spectrum->length - t);
        add_weighted(line + 2 * point, frame + 2 * t, weights + t * (spectrum->complex_weights ? 2 : 1),
                     spectrum->complex_weights, count);
    }
}

static void write_bins(const struct spectrum *spectrum, float *line, float *out)
{
    struct bins bins = spectrum->bins;
    for (int part = 0; part < 2; part++) {
        line[part] *= spectrum->edge_gain;
        if (bins.size % 2 == 0)
            line[bins.size + part] *= spectrum->edge_gain;
    }
    size_t before_wrap = (size_t)min64(bins.count, bins.size - bins.rotation);
    memcpy(out, line + 2 * (size_t)bins.rotation, 2 * sizeof *out * before_wrap);
    memcpy(out + 2 * before_wrap, line, 2 * sizeof *out * ((size_t)bins.count - before_wrap));
}

int spectrum_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    const struct spectrum *spectrum = spectrum_of(stage);
    struct cpu_transform transform;
    float *frame = cpu_area_reserve(&cpu->scratch, spectrum->length * (int64_t)sizeof(fftwf_complex));
    if (!cpu_transform_of(cpu, call, &transform) || !frame)
        return -ENOMEM;

    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t m = call->out_range.first; m < call->out_range.end; m++) {
            struct range items = {frame_start(stage->reach, m),
                                  frame_start(stage->reach, m) + spectrum->length};
            for (int64_t cell = 0; cell < stage->in.cells && cpu_goes_on(cpu);
                 cell++, out += 2 * (int64_t)spectrum->bins.count) {
                cpu_read_cells(call, record, cell, items, spectrum->weighted ? frame : transform.line);
                if (spectrum->weighted)
                    wrap(call, frame, items.first, transform.line);
                cpu_transform_run(&transform, false);
                write_bins(spectrum, transform.result, out);
            }
        }
    }
    return 0;
}
