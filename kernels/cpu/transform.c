#include "kernels/stages/transform.h"
#include "kernels/cpu/cpu.h"

static void read_line(const struct stage_call *call, int line, float *to)
{
    struct transform transform = *transform_of(call->stage);
    const float *window = (const float *)(call->tables + transform.window);
    int parts = format_parts(call->stage->in.format);
    const float *first =
        (const float *)call->in + (int64_t)transform_cell(transform, transform.in, line, 0) * parts;
    for (int point = 0; point < transform.in.size; point++, to += 2) {
        int index = bins_index_of(transform.in, point);
        bool mirrored = index >= transform.in.count;
        const float *from =
            first + (int64_t)(mirrored ? transform.in.size - index : index) * transform.inner * parts;
        float weight = transform.windowed ? window[point] : 1;
        to[0] = weight * from[0];
        to[1] = parts == 2 ? (mirrored ? -weight : weight) * from[1] : 0;
    }
}

static void write_line(const struct stage_call *call, int line, const float *from)
{
    struct transform transform = *transform_of(call->stage);
    float scale = transform.inverse ? 1.0F / (float)transform.in.size : 1;
    int parts = format_parts(call->stage->out.format);
    float *first = (float *)call->out + (int64_t)transform_cell(transform, transform.out, line, 0) * parts;
    for (int index = 0; index < transform.out.count; index++)
        for (int part = 0; part < parts; part++)
            first[(int64_t)index * transform.inner * parts + part] =
                scale * from[2 * bins_bin_at(transform.out, index) + part];
}

int transform_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct cpu_transform transform;
    if (!cpu_transform_of(cpu, call, false, &transform))
        return -ENOMEM;
    for (int line = 0, lines = transform_lines(call); line < lines && cpu_goes_on(cpu); line++) {
        read_line(call, line, transform.line);
        if (transform_of(call->stage)->inverse)
            cpu_transform_backward(&transform);
        else
            cpu_transform_forward(&transform, transform.line, transform.result);
        write_line(call, line, transform.result);
    }
    return 0;
}
