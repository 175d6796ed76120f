#include "kernels/stages/peaks.h"
#include "kernels/cpu/cpu.h"

/* The best keys so far, in descending order. */
struct best {
    int count, most;
    uint64_t *keys;
};

static void best_offer(struct best *best, uint64_t key)
{
    if (best->count == best->most && key < best->keys[best->most - 1])
        return;
    best->count += best->count < best->most;
    int at = best->count - 1;
    for (; at > 0 && best->keys[at - 1] < key; at--)
        best->keys[at] = best->keys[at - 1];
    best->keys[at] = key;
}

/* Writes the list as keys, or as the table if `table` describes one, and empties it. Returns the end. */
static float *best_flush(struct best *best, const struct peaks *table, float *out)
{
    for (int i = 0; i < best->most; i++) {
        uint64_t key = i < best->count ? best->keys[i] : 0;
        if (table)
            for (int field = 0; field <= table->rank; field++)
                *out++ = peaks_field(table, key, field);
        else
            out = mempcpy(out, &key, sizeof key);
    }
    best->count = 0;
    return out;
}

/* Once the list is full, only a cell that beats its last needs its neighbours looked at. */
static void search_tile(const struct peaks *peaks, const float *search, int tile, struct best *best)
{
    struct lattice cells = peaks->cells;
    float bar = peaks->threshold;
    for (int index = tile * peaks->tile, end = peaks_tile_end(peaks, tile), run; index < end; index += run) {
        run = (int)min64(end - index, cells.run - index % cells.run);
        for (int i = 0, cell = lattice_cell(cells, index); i < run; i++, cell += cells.step) {
            if (!(search[cell] > bar && peaks_is_maximum(peaks, search, cell)))
                continue;
            best_offer(best, peaks_key(search[cell], cell));
            if (best->count == best->most)
                bar = peaks_key_value(best->keys[best->most - 1]);
        }
    }
}

int maxima_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct peaks *peaks = peaks_of(call->stage);
    const float *in = cpu_input(call, 0, call->out_range.first);
    float *out = call->out;
    struct best best = {0, peaks->kept, cpu_area_reserve(&cpu->scratch, sizeof(uint64_t[PEAKS_MOST]))};
    if (!best.keys)
        return -ENOMEM;
    for (int64_t i = 0, searches = peaks_searches(call); i < searches; i++) {
        const float *search = in + lattice_cell_of_items(peaks->searches, call->stage->in.cells, i);
        for (int tile = 0; tile < peaks->tiles && cpu_goes_on(cpu); tile++) {
            search_tile(peaks, search, tile, &best);
            out = best_flush(&best, NULL, out);
        }
    }
    return 0;
}

int merge_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct peaks *peaks = peaks_of(call->stage);
    const uint64_t *keys = (const uint64_t *)cpu_input(call, 0, call->out_range.first);
    float *out = call->out;
    struct best best = {0, peaks->kept, cpu_area_reserve(&cpu->scratch, sizeof(uint64_t[PEAKS_MOST]))};
    if (!best.keys)
        return -ENOMEM;
    for (int64_t left = peaks_searches(call); left > 0; left--, keys += peaks->entries) {
        for (int tile = 0; tile < peaks->tiles; tile++) {
            for (int i = tile * peaks->tile; i < peaks_tile_end(peaks, tile); i++)
                if (keys[i])
                    best_offer(&best, keys[i]);
            out = best_flush(&best, peaks_is_last(call->stage) ? peaks : NULL, out);
        }
    }
    return 0;
}
