/* What the worker loop asks of a device. Each worker program links one implementation. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "daemon/protocol.h"
#include "kernels/graph/image.h"
#include "kernels/graph/walk.h"

/* The error after which only a new process can use the device. Any other fails one job. */
#define DEVICE_LOST (-EIO)

/* A client's buffer or a job's scratch, mapped here. */
struct memory {
    char *data; /* if it is on the GPU, an address there, once it has been imported */
    int64_t bytes;
    bool is_on_gpu;
    int fd;                     /* if it is, until then; or -1 */
    void *_Atomic device_state; /* NULL while none of it is pinned or imported */
};

/* A worker_span in this process: the second run is empty unless its bytes pass the ring's end. */
struct span {
    struct worker_span order;
    struct format format;
    struct memory *memory;
    int64_t offsets[2], bytes[2];
};

struct fft_load {
    int stage;
    struct load *load;
};

/* A shard in this worker's hands. */
struct task {
    struct list link;
    uint64_t id;
    int slot; /* below WORKER_MOST_SHARDS, and no other task's */
    struct worker_shard shard;
    struct span spans[MOST_STAGES]; /* those that are given, and then the outputs */
    bool is_quick;                  /* it runs on the main thread */
    atomic_bool is_cancelled;       /* a device may then fail it with task_cancelled() */
    const struct plan_image *image;
    /* What it waits for, and then what the device made for it. */
    struct load *plan_load;
    struct fft_load fft_loads[MOST_STAGES];
    int fft_count;
    void *plan_state;
    void *ffts[MOST_STAGES]; /* by stage */
    struct subgraph subgraph;
    int64_t lengths[MOST_STAGES];
    int64_t non_finite, non_finite_again; /* as in worker_done */
    /* For the device to fill: */
    struct array arrays[MOST_STAGES]; /* by stage. They have their ranges, and lack only their data */
    struct tally tally;
    int64_t busy_ns;
};

struct device;

/* Each group is called by threads of its own, at the same time as the others; hub.h lists them. Those that a
 * device has no need of are NULL. */
struct device_ops {
    /* Returns once the device is warm. */
    int (*open)(const struct worker_open *options, struct device **device, struct worker_ready *ready,
                struct error *error);
    void (*close)(struct device *device);
    void (*enter_thread)(struct device *device);

    int (*load_plan)(struct device *device, const struct plan_image *image, void **state,
                     struct error *error);
    void (*unload_plan)(struct device *device, void *state);

    bool (*needs_fft)(const struct stage *stage);
    int (*make_fft)(struct device *device, int64_t size, void **fft, struct error *error);
    void (*destroy_fft)(struct device *device, void *fft);
    const int64_t *common_fft_sizes; /* are always there. The list ends with 0 */

    /* The first is a hint that quick shards keep using the memory. The second is brief, and is called until
     * its device_state is NULL. */
    void (*pin)(struct memory *memory);
    void (*unpin_part)(struct memory *memory);

    /* For memory on the GPU. The first maps it from its `fd`, and the second undoes that. The third copies to
     * or from host memory, and waits. */
    int (*import)(struct memory *memory, struct error *error);
    void (*unimport)(struct memory *memory);
    int (*copy)(void *to, const void *from, int64_t bytes, struct error *error);

    /* Whether a live or small shard fits the quick lanes. */
    bool (*can_be_quick)(struct task *task);

    /* Both return 1 if the task is finished, 0 if it is under way, or an error. */
    int (*start)(struct device *device, struct task *task, struct error *error);
    int (*poll)(struct device *device, struct task *task, struct error *error);
};

extern const struct device_ops cpu_device, cuda_device;

/* Serves the daemon until it hangs up. Returns an exit status. */
int worker_main(const struct device_ops *ops);

/* For the daemon's log. */
void worker_warn(const char *text);

static inline int64_t span_bytes(const struct span *span)
{
    return span->bytes[0] + span->bytes[1];
}

/* Whether it is one run, of samples that are aligned. */
static inline bool span_is_one_piece(const struct span *span)
{
    return !span->bytes[1] && span->offsets[0] % format_sample_bytes(span->format) == 0;
}

/* These two are for host memory. */
void span_read(const struct span *span, void *to);
void span_write(const struct span *span, const void *from);

static inline int task_cancelled(struct error *error)
{
    return error_set(error, -ECANCELED, "the shard was cancelled");
}

/* Where a task's outputs start among its spans, and where they end. */
static inline struct span *task_outputs(struct task *task)
{
    return task->spans + task->shard.given_count;
}

static inline struct span *task_spans_end(struct task *task)
{
    return task->spans + task->shard.span_count;
}

/* Says where the device has a span's items. */
static inline void task_locate(struct task *task, const struct span *span, void *data)
{
    task->arrays[span->order.stage].data = data;
}

/* By stage, what the task's outputs need. */
void task_ranges(struct task *task, struct range *ranges);

/* The task as a call of its subgraph, with the host's tables and the task's own tally. */
struct shard_call task_call(struct task *task);
