#include "kernels/cpu/cpu.h"
#include "kernels/stages/cfar/cfar.h"

#define STRIP 32      /* columns of a tile, whose sums stay in registers */
#define LEAST_BAND 64 /* rows of output in a tile */

/* A tile's rows, with `reach` more above and below. */
struct tile {
    const struct cfar *cfar;
    int height, first_column, width;
    struct cfar_row *rows;
    float *side, *full; /* [height][STRIP] */
};

/* total[j] += from[j] + from[j + step] + ..., `count` terms in all */
static inline void add_terms(float *restrict total, const float *restrict from, int64_t step, int count)
{
    for (; count > 0; count -= CFAR_RUN) {
        float run[STRIP] = {0};
        for (int64_t left = min64(count, CFAR_RUN); left > 0; left--, from += step)
            for (int j = 0; j < STRIP; j++)
                run[j] += from[j];
        for (int j = 0; j < STRIP; j++)
            total[j] += run[j];
    }
}

/* `count` consecutive cells of a row from index `first`: in place if they lie so, or else copied to `spare`.
 */
static inline const float *read_row(const float *row, struct line line, int first, int count, float *spare)
{
    if (line.stride == 1 && first >= 0 && first + count <= line.length)
        return row + first;
    for (int done = 0, run; done < count; done += run) {
        int index = line_wrap(line, first + done);
        run = (int)min64(count - done, index < 0             ? -index
                                       : index < line.length ? line.length - index
                                                             : count);
        if (line_holds(line, index))
            for (int64_t i = 0; i < run; i++)
                spare[done + i] = row[(index + i) * line.stride];
        else
            memset(spare + done, 0, (size_t)run * sizeof *spare);
    }
    return spare;
}

CPU_VECTORIZED static void sum_along_rows(const struct tile *tile, const float *in)
{
    struct cfar_axis axis = tile->cfar->columns;
    int reach = cfar_reach(axis);
    float spare[STRIP + 2 * CFAR_MOST_REACH];
    for (int64_t r = 0; r < tile->height; r++) {
        float side[STRIP] = {0}, full[STRIP] = {0};
        if (tile->rows[r].cell >= 0) {
            const float *from = read_row(in + tile->rows[r].cell, axis.line, tile->first_column - reach,
                                         STRIP + 2 * reach, spare);
            add_terms(side, from, 1, axis.train);
            add_terms(side, from + reach + axis.guard + 1, 1, axis.train);
            memcpy(full, side, sizeof full);
            add_terms(full, from + axis.train, 1, 2 * axis.guard + 1);
        }
        memcpy(tile->side + r * STRIP, side, sizeof side);
        memcpy(tile->full + r * STRIP, full, sizeof full);
    }
}

CPU_VECTORIZED static void finish_rows(const struct tile *tile, const float *restrict in, float *restrict out)
{
    struct cfar_axis axis = tile->cfar->rows;
    int64_t reach = cfar_reach(axis), stride = tile->cfar->columns.line.stride;
    struct cfar_extent columns[STRIP];
    for (int j = 0; j < tile->width; j++)
        columns[j] = cfar_extent_at(tile->cfar->columns, tile->first_column + j);
    for (int64_t r = reach; r < tile->height - reach; r++) {
        struct cfar_row row = tile->rows[r];
        if (row.extent.box == 0)
            continue;
        float sum[STRIP] = {0};
        add_terms(sum, tile->full + (r - reach) * STRIP, STRIP, axis.train);
        add_terms(sum, tile->side + (r - axis.guard) * STRIP, STRIP, 2 * axis.guard + 1);
        add_terms(sum, tile->full + (r + axis.guard + 1) * STRIP, STRIP, axis.train);
        int64_t cell = row.cell + tile->first_column * stride;
        for (int j = 0; j < tile->width; j++)
            out[cell + j * stride] = cfar_ratio(in[cell + j * stride], sum[j], row.extent, columns[j]);
    }
}

int cfar_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct tile tile = {.cfar = cfar_of(call->stage)};
    int halo = 2 * cfar_reach(tile.cfar->rows), columns = tile.cfar->columns.line.length;
    int64_t band = max64(LEAST_BAND, 8 * halo), most = band + halo, stack = cfar_stack_height(call);
    tile.rows =
        cpu_area_reserve(&cpu->scratch, most * (int64_t)(sizeof *tile.rows + sizeof(float[2][STRIP])));
    if (!tile.rows)
        return -ENOMEM;
    tile.side = (float *)(tile.rows + most);
    tile.full = tile.side + most * STRIP;
    const float *in = cpu_input(call, 0, call->out_range.first);
    for (int64_t top = 0; top + halo < stack; top += band) {
        tile.height = (int)min64(most, stack - top);
        for (int r = 0; r < tile.height; r++)
            tile.rows[r] = cfar_row_at(tile.cfar, call->stage->in.cells, top + r);
        for (tile.first_column = 0; tile.first_column < columns; tile.first_column += STRIP) {
            tile.width = (int)min64(STRIP, columns - tile.first_column);
            sum_along_rows(&tile, in);
            finish_rows(&tile, in, call->out);
        }
    }
    return 0;
}
