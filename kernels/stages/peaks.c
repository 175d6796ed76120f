#include "kernels/stages/peaks.h"

#include "kernels/graph/program.h"

_Static_assert(sizeof(struct peaks) <= STAGE_PARAMETER_BYTES, "a stage holds its parameters");

#define COMPARISON_FLOPS 10
#define SORTING_FLOPS 200 /* for each key */

/* Adds a stage that takes `entries` from each search, and costs `flops` for each of those. */
static struct stage *append(struct program *program, enum stage_kind kind, struct peaks *peaks, int entries,
                            double flops)
{
    peaks->entries = entries;
    peaks->tiles = (int)divide_up(entries, PEAKS_TILE);
    peaks->tile = (int)divide_up(entries, peaks->tiles);
    bool is_last = kind == STAGE_MERGE && peaks->tiles == 1;
    peaks->kept = is_last ? peaks->count : (int)min64(peaks->count, peaks->tile);
    int64_t cells = (int64_t)peaks->kept * (is_last ? 1 + peaks->rank : peaks->tiles);
    struct stage *stage =
        program_append(program, kind, reach_identity(), cells * peaks->searches.count, !is_last);
    if (stage) {
        *(struct peaks *)stage->parameters = *peaks;
        stage->flops = COMPARISON_FLOPS + flops * entries / (double)cells;
    }
    return stage;
}

static double cell_flops(const struct peaks *peaks)
{
    double comparisons = 1 + pow(3, peaks->rank) * log2(1 + peaks->radius);
    return COMPARISON_FLOPS * comparisons + (peaks->count > 1 ? SORTING_FLOPS : 0);
}

int peaks_append(struct program *program, struct peaks peaks)
{
    /* The first of the largest cells is the first maximum of any box around it. */
    if (peaks.count == 1)
        peaks.radius = 0;
    struct stage *stage = append(program, STAGE_MAXIMA, &peaks, peaks.cells.count, cell_flops(&peaks));
    if (stage && peaks.tiles > 1)
        stage_note(stage, "the best %d of each of %d tiles, then merged", peaks.kept, peaks.tiles);
    while (stage && !peaks_is_last(stage))
        stage = append(program, STAGE_MERGE, &peaks, peaks.tiles * peaks.kept, SORTING_FLOPS);
    return stage ? 0 : program->error->code;
}
