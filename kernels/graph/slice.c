#include "kernels/graph/slice.h"

struct slice slice_make(const struct stage *stages, int count, int64_t length, int64_t *lengths)
{
    lengths[0] = length;
    for (int k = 0; k < count; k++)
        lengths[k + 1] = lengths[k] == ENDLESS ? ENDLESS : reach_length(&stages[k].reach, lengths[k]);
    return (struct slice){stages, lengths, count};
}

struct slice slice_part(struct slice slice, int first, int end)
{
    return (struct slice){slice.stages + first, slice.lengths + first, end - first};
}

void slice_ranges(struct slice slice, struct range output, struct range *ranges)
{
    ranges[slice.count] = output;
    for (int k = slice.count - 1; k >= 0; k--)
        ranges[k] = range_clip(reach_input(&slice.stages[k].reach, ranges[k + 1]), slice.lengths[k]);
}

struct range slice_input(struct slice slice, struct range output)
{
    struct range ranges[MOST_STAGES + 1];
    slice_ranges(slice, output, ranges);
    return ranges[0];
}

int64_t slice_settled(struct slice slice, int64_t inputs)
{
    for (int k = 0; k < slice.count; k++)
        inputs =
            inputs >= slice.lengths[k] ? slice.lengths[k + 1] : reach_settled(&slice.stages[k].reach, inputs);
    return inputs;
}

int64_t slice_block(struct slice slice)
{
    int64_t block = 1;
    for (int k = 0; k < slice.count; k++) {
        const struct reach *reach = &slice.stages[k].reach;
        block = round_up(divide_up(min64(multiply_saturating(block, reach->per), ENDLESS), reach->step),
                         reach->grid);
    }
    return block;
}

int64_t slice_look_ahead(struct slice slice)
{
    double ahead = 0;
    for (int k = slice.count - 1; k >= 0; k--) {
        const struct reach *reach = &slice.stages[k].reach;
        ahead = ((ahead + (double)reach->grid - 1) * (double)reach->step + (double)reach->last) /
                (double)reach->per;
    }
    return (int64_t)fmax(0, fmin(ceil(ahead), (double)ENDLESS));
}

struct shard_cost slice_cost(struct slice slice, int64_t outputs)
{
    int64_t items = min64(outputs, slice.lengths[slice.count]);
    struct shard_cost cost = {.out_bytes =
                                  multiply_saturating(items, item_bytes(slice.stages[slice.count - 1].out))};
    cost.largest_bytes = cost.out_bytes;
    for (int k = slice.count - 1; k >= 0; k--) {
        const struct stage *stage = &slice.stages[k];
        cost.flops += (double)round_up(items, stage->reach.grid) * (double)stage->out.cells * stage->flops;
        items = min64(reach_span(&stage->reach, items), slice.lengths[k]);
        cost.in_bytes = multiply_saturating(items, item_bytes(stage->in));
        cost.largest_bytes = max64(cost.largest_bytes, cost.in_bytes);
    }
    cost.in_items = items;
    return cost;
}

double slice_ratio(struct slice slice)
{
    double ratio = 1;
    for (int k = 0; k < slice.count; k++)
        ratio *= (double)slice.stages[k].reach.per / (double)slice.stages[k].reach.step;
    return ratio;
}
