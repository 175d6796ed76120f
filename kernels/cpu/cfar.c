#include "kernels/stages/cfar.h"
#include "kernels/cpu/cpu.h"

#define VECTOR_FLOATS 8
#define VECTORS 4
#define STRIP (VECTORS * VECTOR_FLOATS) /* columns of a tile */
#define LEAST_BAND 64                   /* rows of output in a tile */

/* Sums for a row of a tile. As plain floats, the compiler would not keep them in registers. */
typedef float vector __attribute__((vector_size(VECTOR_FLOATS * sizeof(float)), aligned(sizeof(float))));

struct strip {
    vector parts[VECTORS];
};

/* A tile's rows, with `reach` more above and below. */
struct tile {
    const struct cfar *cfar;
    int height, first_column, width;
    struct cfar_row *rows;
    struct strip *side, *full;
};

/* total[j] += from[j] + from[j + step] + ..., `count` terms in all */
static inline void add_terms(struct strip *total, const void *first, int64_t step, int count)
{
    for (const float *from = first; count > 0; count -= CFAR_RUN) {
        struct strip run = {0};
        for (int64_t left = min64(count, CFAR_RUN); left > 0; left--, from += step)
            for (int i = 0; i < VECTORS; i++)
                run.parts[i] += ((const vector *)from)[i];
        for (int i = 0; i < VECTORS; i++)
            total->parts[i] += run.parts[i];
    }
}

/* `count` consecutive cells of a row from index `first`: in place if they lie so, or else in `spare`. */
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
        struct strip side = {0}, full = {0};
        if (tile->rows[r].cell >= 0) {
            const float *from = read_row(in + tile->rows[r].cell, axis.line, tile->first_column - reach,
                                         STRIP + 2 * reach, spare);
            add_terms(&side, from, 1, axis.train);
            add_terms(&side, from + reach + axis.guard + 1, 1, axis.train);
            full = side;
            add_terms(&full, from + axis.train, 1, 2 * axis.guard + 1);
        }
        tile->side[r] = side;
        tile->full[r] = full;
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
        struct strip sum = {0};
        add_terms(&sum, tile->full + r - reach, STRIP, axis.train);
        add_terms(&sum, tile->side + r - axis.guard, STRIP, 2 * axis.guard + 1);
        add_terms(&sum, tile->full + r + axis.guard + 1, STRIP, axis.train);
        const float *sums = (const float *)&sum;
        int64_t cell = row.cell + tile->first_column * stride;
        for (int j = 0; j < tile->width; j++) {
            float ratio = in[cell + j * stride] / sums[j] * cfar_training_cells(row.extent, columns[j]);
            out[cell + j * stride] = sums[j] == 0 ? 0 : ratio;
        }
    }
}

int cfar_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct tile tile = {.cfar = cfar_of(call->stage)};
    int halo = 2 * cfar_reach(tile.cfar->rows), columns = tile.cfar->columns.line.length;
    int64_t band = max64(LEAST_BAND, 8 * halo), most = band + halo, stack = cfar_stack_height(call);
    tile.rows = cpu_area_reserve(&cpu->scratch, most * (int64_t)(sizeof *tile.rows + 2 * sizeof *tile.side));
    if (!tile.rows)
        return -ENOMEM;
    tile.side = (struct strip *)(tile.rows + most);
    tile.full = tile.side + most;
    const float *in = cpu_input(call, 0, call->out_range.first);
    for (int64_t top = 0; top + halo < stack; top += band) {
        tile.height = (int)min64(most, stack - top);
        for (int r = 0; r < tile.height; r++)
            tile.rows[r] = cfar_row_at(tile.cfar, call->stage->in.cells, top + r);
        for (tile.first_column = 0; tile.first_column < columns && cpu_goes_on(cpu);
             tile.first_column += STRIP) {
            tile.width = (int)min64(STRIP, columns - tile.first_column);
            sum_along_rows(&tile, in);
            finish_rows(&tile, in, call->out);
        }
    }
    return 0;
}
