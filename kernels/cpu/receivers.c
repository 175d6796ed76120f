#include "kernels/stages/receivers.h"
#include "kernels/cpu/cpu.h"

#define GROUP 8 /* receivers, whose outputs fill a line of the cache */

/* A group's blocks at the lower rate, and the phasors that they are yet to be multiplied by. Those go on by
 * multiplication, in float64, and always from the start of the block. */
struct group {
    int count;
    float *blocks; /* [receiver][point][part] */
    double re[GROUP], im[GROUP];
    double step_re[GROUP], step_im[GROUP];
};

/* A receiver's bins in order: in the spectrum itself, if they lie so there, or else in `room`. */
static const float *find_bins(const struct receivers *shape, const float *spectrum, int bin, float *room)
{
    if (bin + shape->size <= shape->spectrum.count)
        return spectrum + 2 * (int64_t)bin;
    for (int64_t i = 0; i < shape->size; i++, bin = bin + 1 < shape->spectrum.size ? bin + 1 : 0) {
        bool is_mirrored = bin >= shape->spectrum.count;
        const float *from = spectrum + 2 * (int64_t)(is_mirrored ? shape->spectrum.size - bin : bin);
        room[2 * i] = from[0];
        room[2 * i + 1] = is_mirrored ? -from[1] : from[1];
    }
    return room;
}

CPU_VECTORIZED static void weigh(const float *restrict bins, const float *restrict terms, int64_t size,
                                 float offset, float *restrict line)
{
    for (int64_t i = 0; i < size; i++) {
        float weight = terms[(RECEIVER_TERMS - 1) * size + i];
        for (int term = RECEIVER_TERMS - 2; term >= 0; term--)
            weight = weight * offset + terms[term * size + i];
        line[2 * i] = weight * bins[2 * i];
        line[2 * i + 1] = weight * bins[2 * i + 1];
    }
}

/* The bins went into the transform from point 0 on, which has moved them down by the first one's number. */
static void start_phasor(const struct receivers *shape, const struct receiver *receiver, int64_t block,
                         struct group *group, int member)
{
    struct oscillator oscillator = receiver->oscillator;
    int64_t bin = receiver->first_bin;
    double turns = receivers_phase(shape, oscillator, block * receivers_kept(shape)) * 0x1p-32 +
                   (double)(bin * shape->margin % shape->size) / shape->size;
    double step =
        oscillator.high * 0x1p-32 + oscillator.middle * 0x1p-64 + (double)(bin % shape->size) / shape->size;
    sincos(2 * M_PI * turns, &group->im[member], &group->re[member]);
    sincos(2 * M_PI * step, &group->step_im[member], &group->step_re[member]);
}

/* `out` is the group's first cell of the call's first item. */
CPU_VECTORIZED static void write_group(const struct stage_call *call, int64_t block, struct group group,
                                       float *out)
{
    const struct receivers *shape = receivers_of(call->stage);
    int64_t first = block * receivers_kept(shape),
            end = min64(first + receivers_kept(shape), call->out_range.end);
    const float *points = group.blocks + 2 * (int64_t)shape->margin;
    for (int64_t m = first; m < end; m++, points += 2) {
        float *to = out + (m - call->out_range.first) * item_floats(call->stage->out);
        for (int64_t i = 0; m >= call->out_range.first && i < group.count; i++) {
            float re = points[2 * i * shape->size], im = points[2 * i * shape->size + 1];
            to[2 * i] = re * (float)group.re[i] - im * (float)group.im[i];
            to[2 * i + 1] = re * (float)group.im[i] + im * (float)group.re[i];
        }
        for (int i = 0; i < GROUP; i++) {
            double re = group.re[i] * group.step_re[i] - group.im[i] * group.step_im[i];
            group.im[i] = group.re[i] * group.step_im[i] + group.im[i] * group.step_re[i];
            group.re[i] = re;
        }
    }
}

static void receive_group(const struct stage_call *call, const struct cpu_transform *transform,
                          int64_t record, int64_t block, int64_t first_cell, float *blocks)
{
    const struct receivers *shape = receivers_of(call->stage);
    struct group group = {.count = (int)min64(GROUP, call->stage->out.cells - first_cell), .blocks = blocks};
    for (int i = 0; i < group.count; i++, blocks += 2 * (int64_t)shape->size) {
        int64_t cell = first_cell + i;
        const struct receiver *receiver =
            (const struct receiver *)(call->tables + shape->list) + cell % shape->count;
        const float *spectrum =
            cpu_input(call, record, block) + cell / shape->count * 2 * shape->spectrum.count;
        weigh(find_bins(shape, spectrum, (int)modulo(receiver->first_bin, shape->spectrum.size), blocks),
              (const float *)(call->tables + shape->weights), shape->size, receiver->offset, transform->line);
        cpu_transform_backward(transform);
        memcpy(blocks, transform->result, (size_t)shape->size * sizeof(fftwf_complex));
        start_phasor(shape, receiver, block, &group, i);
    }
    write_group(call, block, group, cpu_output(call, record, call->out_range.first) + 2 * first_cell);
}

int receivers_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct cpu_transform transform;
    int64_t points = min64(GROUP, call->stage->out.cells) * receivers_of(call->stage)->size;
    float *blocks = cpu_area_reserve(&cpu->scratch, points * (int64_t)sizeof(fftwf_complex));
    if (!blocks || !cpu_transform_of(cpu, call, false, &transform))
        return -ENOMEM;
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t block = call->in_range.first; block < call->in_range.end; block++)
            for (int64_t cell = 0; cell < call->stage->out.cells && cpu_goes_on(cpu); cell += GROUP)
                receive_group(call, &transform, record, block, cell, blocks);
    return 0;
}
