/* Gives a walk of a shard the GPU's memory and kernels. */
#include "kernels/cuda/cuda.h"
#include "kernels/stages/frame.h"

#define STAGE_ROW(kind, name) [kind] = &name##_cuda,
static const struct cuda_stage *const cuda_stages[STAGE_KINDS] = {EVERY_STAGE(STAGE_ROW)};

unsigned cuda_traits(const struct stage *stage)
{
    return cuda_stages[stage->kind]->traits ? cuda_stages[stage->kind]->traits(stage) : 0;
}

struct cuda_source cuda_source_of(const struct array *array)
{
    struct cuda_source source = {.data = array->data,
                                 .first = array->range.first,
                                 .count = (int)range_count(array->range),
                                 .cells = (int)array->item.cells,
                                 .format = array->item.format};
    if (array->pending_map) {
        const struct map *map = map_of(array->pending_map);
        source.shifts = map->count > 0;
        source.oscillator = map->steps->oscillator;
        source.watched = map->reads_input && source.format.kind == FORMAT_FLOAT;
    }
    return source;
}

static void *area(void *device, int index, int64_t bytes)
{
    const struct cuda_lane *lane = device;
    int64_t stride = round_up(bytes, CUDA_AREA_ALIGNMENT);
    assert((index + 1) * stride <= cuda_between_bytes(lane->array_bytes));
    return lane->between + index * stride;
}

static int run(void *device, const struct stage_call *call)
{
    struct cuda_call fused = {
        .call = *call, .lane = device, .source = cuda_source_of(call->sources), .frame_size = 1};
    struct stage_call partial = {.in_range = call->out_range, .out_range = call->fused.after_range};
    for (int i = 0; i < call->fused.after_count; i++) {
        const struct stage *stage = call->fused.after[i];
        if (map_starts_with(stage, MAP_POWER)) {
            fused.finish = FINISH_POWER;
        } else if (map_starts_with(stage, MAP_MAGNITUDE)) {
            fused.finish = FINISH_MAGNITUDE;
        } else if (stage->kind == STAGE_FRAME) {
            fused.frame_size = (int)frame_size(stage->reach);
        } else if (stage->kind == STAGE_PARTIAL) {
            partial.stage = stage;
            fused.partial = &partial;
        }
    }
    return cuda_stages[call->stage->kind]->launch(&fused) ? 0 : -EIO;
}

bool cuda_run(struct cuda_lane *lane, const uint8_t *fusions, const struct shard_call *shard)
{
    return walk_shard(&(struct walker){lane, fusions, area, run}, shard) == 0;
}

bool cuda_needs_fft(const struct stage *stage)
{
    return stage->fft_size && cuda_traits(stage) & NEEDS_CUFFT;
}
