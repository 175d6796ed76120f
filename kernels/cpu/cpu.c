#include "kernels/cpu/cpu.h"

#include <stdlib.h>

#include "kernels/passes/passes.h"

#define AREA_ALIGNMENT 64

#define RUNNER_ROW(kind, name) [kind] = name##_cpu,
static int (*const runners[STAGE_KINDS])(struct cpu *, const struct stage_call *) = {EVERY_STAGE(RUNNER_ROW)};

void *cpu_area_reserve(struct cpu_area *area, int64_t bytes)
{
    if (bytes > area->bytes || !area->data) {
        free(area->data);
        area->data = aligned_alloc(AREA_ALIGNMENT, (size_t)round_up(max64(bytes, 1), AREA_ALIGNMENT));
        area->bytes = area->data ? bytes : 0;
    }
    return area->data;
}

void cpu_area_release(struct cpu_area *area)
{
    free(area->data);
    *area = (struct cpu_area){0};
}

void cpu_release(struct cpu *cpu)
{
    for (size_t i = 0; i < ARRAY_LENGTH(cpu->between); i++)
        cpu_area_release(&cpu->between[i]);
    cpu_area_release(&cpu->scratch);
    cpu_area_release(&cpu->lines);
    cpu_area_release(&cpu->sums);
}

static void *walk_area(void *device, int index, int64_t bytes)
{
    return cpu_area_reserve(&((struct cpu *)device)->between[index], bytes);
}

static int walk_run(void *device, const struct stage_call *call)
{
    int status = runners[call->stage->kind](device, call);
    return cpu_goes_on(device) ? status : -ECANCELED;
}

int cpu_walk(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard)
{
    struct walker walker = {.device = cpu, .fusions = fusions, .area = walk_area, .run = walk_run};
    return walk_shard(&walker, shard);
}

static unsigned traits_of(const struct stage *stage)
{
    return stage->kind == STAGE_POLYPHASE && stage->in.cells == 1 ? TAKES_PACKED | TAKES_SHIFT : 0;
}

/* No kernel here does the work of the stages after it. */
void cpu_fuse_kernels(const struct graph *graph, uint8_t *fusions)
{
    passes_fuse_kernels(graph, traits_of, fusions);
    for (int k = 0; k < graph->count; k++)
        if (fusions[k] != FUSED_INTO_READER)
            fusions[k] = FUSED_NOWHERE;
}
