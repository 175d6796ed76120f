/* A stage is one of the few computations that operators lower to. It is plain data with no pointers, so
 * a compiled plan passes from the daemon to its workers as it is. */
#pragma once

#include "kernels/graph/format.h"
#include "kernels/graph/kinds.h"
#include "kernels/graph/reach.h"

#define MOST_STAGES 192 /* an index of one fits a byte */
#define MOST_SOURCES 16
#define STAGE_PARAMETER_BYTES 192

/* One time step as it lies in memory. */
struct item {
    int64_t cells;
    struct format format;
};

/* A stage that undoes a cutting into padded blocks would give the padding too. So it gives no more than
 * ceil(N * per / step) items, where N is the length of the signal `stages_back` before it. */
struct length_limit {
    int stages_back; /* through first sources; 0 if there is no limit */
    int64_t step, per;
};

struct stage {
    enum stage_kind kind;
    /* The earlier stages whose outputs it reads. A *join* has several, and applies its reach to each. */
    uint8_t sources[MOST_SOURCES];
    int source_count;
    struct item in, out; /* `in` is what its first source gives */
    struct reach reach;
    struct length_limit limit;
    bool holds_edges; /* before and after the signal, it reads the first and the last item, and not zeros */
    double pace;      /* items a second, counting an input whose rate is not known as 1 */
    int64_t fft_size; /* of the transforms that it runs, or 0 */
    double flops;     /* a rough cost of one output cell, by which shards are sized */
    int owner;        /* the operator that it comes from, counted through the chain; or NO_OWNER */
    char note[72];    /* what `gpudsp explain` says of it */
    uint64_t parameters[STAGE_PARAMETER_BYTES / sizeof(uint64_t)]; /* the struct in the kind's header */
};

#define NO_OWNER (-1)

/* What a shard met on its way. The flags are 0 or 1. */
struct tally {
    unsigned long long clipped; /* samples that an integer format could not hold */
    unsigned int non_finite;    /* an input holds NaN or infinity */
    unsigned int underflow;     /* a value was too small for float32, or for the floor of `db` */
    unsigned int overflow;      /* a product is infinite */
};

/* Some of a stage's output in a device's memory, as [record][item][cell]. */
struct array {
    void *data;
    struct range range; /* of each record */
    struct item item;
    const struct stage *pending_map; /* has yet to be applied, by the kernel that reads this; or NULL */
};

#define MOST_FUSED_AFTER 3

/* The neighbours' work that a call is to do too. A device that fuses nothing never sees any. */
struct fused_work {
    int steps_done; /* of a map, by the kernel before it */
    const struct stage *after[MOST_FUSED_AFTER];
    int after_count;
    struct range after_range; /* of the last of those */
};

/* One run of a stage. Input outside an array's range reads as zero: the range holds all that `out_range`
 * reaches within the signal. It holds no more than that, unless the stage is a map or a formula, or the
 * array has a pending map. For a stage that holds edges, it goes on past the signal's ends. */
struct stage_call {
    const struct stage *stage;
    const struct stage *stages; /* all of the plan's, */
    const int64_t *lengths;     /* and the items that each gives for a whole record */
    const char *tables;         /* the plan's coefficients, at the offsets that the parameters hold */
    const void *fft;            /* the device's transform of the stage's fft_size, if it needs one */
    const struct array *sources;
    const void *in; /* the data and range of sources[0] */
    struct range in_range;
    void *out;
    struct range out_range;
    int64_t records;
    struct tally *tally;
    struct fused_work fused;
};

static inline int64_t item_bytes(struct item item)
{
    return item.cells * format_sample_bytes(item.format);
}

static inline double stage_bytes_a_second(const struct stage *stage)
{
    return stage->pace * (double)item_bytes(stage->out);
}

static inline int64_t item_floats(struct item item)
{
    return item.cells * format_parts(item.format);
}

/* Of the whole record that enters the stage. */
static inline int64_t stage_call_length(const struct stage_call *call)
{
    return call->lengths[call->stage->sources[0]];
}
