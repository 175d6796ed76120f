/* Runs stages on one core. */
#pragma once

#include <fftw3.h>

#include "kernels/cpu/vector.h"
#include "kernels/graph/walk.h"
#include "kernels/stages/map.h"

/* Memory that grows on demand, and does not keep its contents when it does. */
struct cpu_area {
    void *data;
    int64_t bytes;
};

/* FFTW's plans for one size. Any number of threads may run them at once. */
struct cpu_fft;

/* A call's transform, and two lines to run it between. Real and imaginary parts alternate. */
struct cpu_transform {
    const struct cpu_fft *fft;
    int64_t size;
    int parts; /* of a sample. If 1, a spectrum is only its first size/2 + 1 bins */
    float *line, *result;
};

/* What one thread works in. Start with {0}. */
struct cpu {
    struct cpu_area between[MOST_STAGES + 1]; /* the areas of a walk */
    struct cpu_area scratch;                  /* for use within a stage */
    struct cpu_area lines;                    /* of a transform */
    struct cpu_area sums;                     /* between the two halves of a shard that ends in a long sum */
    bool (*goes_on)(struct cpu *cpu);         /* asked often while a shard runs; may be NULL */
};

void cpu_release(struct cpu *cpu);

/* Fills in an enum fusion for each stage. */
void cpu_fuse_kernels(const struct graph *graph, uint8_t *fusions);

/* Returns 0, -ENOMEM, or -ECANCELED once `goes_on` has said no. */
int cpu_run(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard);

/* What that does with each tile. */
int cpu_walk(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard);

/* A stage whose call may be long asks this as it goes, and may then leave its output unfinished. */
static inline bool cpu_goes_on(struct cpu *cpu)
{
    return !cpu->goes_on || cpu->goes_on(cpu);
}

/* NULL when out of memory. */
void *cpu_area_reserve(struct cpu_area *area, int64_t bytes);
void cpu_area_release(struct cpu_area *area);

/* FFTW lets only one thread at a time do either of these. The first gives NULL when out of memory. */
struct cpu_fft *cpu_fft_make(int64_t size);
void cpu_fft_destroy(struct cpu_fft *fft);

/* `is_real` allows a transform of real samples, which is less work. Returns false when out of memory.
 */
bool cpu_transform_of(struct cpu *cpu, const struct stage_call *call, bool is_real,
                      struct cpu_transform *transform);

/* From samples anywhere to a spectrum in `result`, or in other memory that starts an area. May use `line`. */
void cpu_transform_forward(const struct cpu_transform *transform, const float *samples, float *spectrum);

/* From a spectrum in `line` to samples in `result`. */
void cpu_transform_backward(const struct cpu_transform *transform);

/* Copy `items` of one record's input, with zeros outside what the call holds: one float of each item, or
 * one cell as a complex value. */
void cpu_read_floats(const struct stage_call *call, int64_t record, int64_t float_index, struct range items,
                     float *to);
void cpu_read_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *to);

/* Either of those, as `parts` is 1 or 2, but with no copy if the input holds the signal in one run. `room` is
 * for a copy. */
const float *cpu_view_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                            int parts, float *room);

/* Copy a cell's real and imaginary parts to two arrays, through the input's pending map if it has one; and
 * from two arrays to the output. Where a cell is real, `im` means nothing. */
void cpu_read_parts(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *re, float *im);
void cpu_write_parts(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                     const float *re, const float *im);

/* Copies cells of `parts` floats. Strides are in floats. */
void cpu_copy_cells(const float *from, int64_t from_stride, int parts, int64_t count, float *to,
                    int64_t to_stride);

static inline const float *cpu_input(const struct stage_call *call, int64_t record, int64_t item)
{
    int64_t row = record * range_count(call->in_range) + item - call->in_range.first;
    return (const float *)call->in + row * item_floats(call->stage->in);
}

static inline float *cpu_output(const struct stage_call *call, int64_t record, int64_t item)
{
    int64_t row = record * range_count(call->out_range) + item - call->out_range.first;
    return (float *)call->out + row * item_floats(call->stage->out);
}

/* Applies the pending map of a call's input to `items`, which that holds. An item must be one cell. */
void map_cpu_read(const struct stage_call *call, int64_t record, struct range items, float *re, float *im);

/* Each runs a call whose output is not empty. 0 or -ENOMEM. */
#define CPU_RUNNER(kind, name) int name##_cpu(struct cpu *cpu, const struct stage_call *call);
EVERY_STAGE(CPU_RUNNER)
