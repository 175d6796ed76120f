#include "kernels/stages/fold.h"
#include "kernels/cpu/cpu.h"

/* `sums` is [bin][float]. */
static void add_part(const struct stage_call *call, int64_t record, int64_t part, int64_t floats,
                     double *sums)
{
    struct fold_call fold = fold_call_of(call);
    const struct fold *shape = &fold.shape;
    int64_t item = fold_part_start(&fold, part), end = fold_part_start(&fold, part + 1);
    int128 first_bin = fold_bin_of(shape, item);
    struct fold_time next = fold_bin_start(shape, first_bin + 1), bin_length = fold_bin_start(shape, 1);
    for (int bin = (int)(first_bin % shape->bins); item < end; bin = bin + 1 < shape->bins ? bin + 1 : 0) {
        double *sum = sums + bin * floats;
        for (int64_t bin_end = min64(fold_item_from(next), end); item < bin_end; item++) {
            const float *in = cpu_input(call, record, item);
            for (int64_t i = 0; i < floats; i++)
                sum[i] += shape->only_counts ? 1 : in[i];
        }
        next = fold_add(shape, next, bin_length);
    }
}

int fold_cpu(struct cpu *cpu, const struct stage_call *call)
{
    int bins = fold_call_of(call).shape.bins, parts = format_parts(call->stage->out.format);
    int64_t floats = item_floats(call->stage->out) / bins, bytes = bins * floats * (int64_t)sizeof(double);
    double *sums = cpu_area_reserve(&cpu->scratch, bytes);
    if (!sums)
        return -ENOMEM;
    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t part = call->out_range.first; part < call->out_range.end; part++) {
            add_part(call, record, part, floats, memset(sums, 0, (size_t)bytes));
            for (int64_t cell = 0; cell < floats; cell += parts)
                for (int bin = 0; bin < bins; bin++)
                    for (int i = 0; i < parts; i++)
                        *out++ = (float)sums[bin * floats + cell + i];
        }
    }
    return 0;
}
