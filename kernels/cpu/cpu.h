/* Runs stages on one core. */
#pragma once

#include <fftw3.h>

#include "kernels/graph/walk.h"
#include "kernels/stages/map.h"

/* A second copy of a function for AVX2, chosen when the program loads. Nothing is contracted into fused
 * multiply-adds, so both copies, and the body and tail of every loop, give the same bits. */
#if defined(__x86_64__)
#define CPU_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define CPU_VECTORIZED
#endif

/* Memory that grows on demand, and does not keep its contents when it does. */
struct cpu_area {
    void *data;
    int64_t bytes;
};

/* FFTW's plans for one size. Any number of threads may run them at once. */
struct cpu_fft {
    fftwf_plan forward, backward;
};

/* A call's transform from `line` to `result`, which FFTW does faster than in place. Real and imaginary parts
 * alternate. */
struct cpu_transform {
    const struct cpu_fft *fft;
    int64_t size;
    float *line, *result;
};

/* What one thread works in. Start with {0}. */
struct cpu {
    struct cpu_area between[MOST_STAGES + 1]; /* the areas of a walk */
    struct cpu_area scratch;                  /* for use within a stage */
    struct cpu_area lines;                    /* of a transform */
    bool (*goes_on)(struct cpu *cpu);         /* asked often while a shard runs; may be NULL */
};

void cpu_release(struct cpu *cpu);

/* The subgraph's first output sets the size of its tiles. Returns 0, -ENOMEM, or -ECANCELED once `goes_on`
 * has said no. */
int cpu_run(struct cpu *cpu, const struct shard_call *shard);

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

/* Returns false when out of memory. */
bool cpu_transform_of(struct cpu *cpu, const struct stage_call *call, struct cpu_transform *transform);
void cpu_transform_run(const struct cpu_transform *transform, bool inverse);

/* Copy `items` of one record's input, with zeros outside what the call holds: one float of each item, or
 * one cell as a complex value. */
void cpu_read_floats(const struct stage_call *call, int64_t record, int64_t float_index, struct range items,
                     float *to);
void cpu_read_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *to);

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

/* Shifts one signal, whose parts are in two arrays, in place. */
void map_cpu_shift(float *re, float *im, struct range items, struct oscillator oscillator);

/* Each runs a call whose output is not empty. 0 or -ENOMEM. */
#define CPU_RUNNER(kind, name) int name##_cpu(struct cpu *cpu, const struct stage_call *call);
EVERY_STAGE(CPU_RUNNER)
