/* The work on a shard that is the same for every device, and runs on the host. */
#pragma once

#include "daemon/worker/device.h"

/* Finds a span's bytes in `memory`. */
struct transfer transfer_make(struct memory *memory, const struct worker_span *span);

/* Runs a shard of a serial fold. It has few rows, and float64 sums are the same on any device. */
int task_total(struct task *task, struct error *error);

/* Devices only notice that there is non-finite input. This counts it, and so runs only for spoilt input. */
int64_t task_count_non_finite(const struct task *task);
