/* The work on a shard that is the same for every device, and runs on the host. */
#pragma once

#include "daemon/worker/device.h"

/* Finds a span's bytes in `memory`. */
void span_find(struct span *span, struct memory *memory);

/* Works out the geometry of a task whose image and spans have been found. */
void task_prepare(struct task *task);

/* Runs a shard of a serial total. It has few rows, and float64 sums are the same on any device. */
int task_total(const struct device_ops *ops, struct task *task, struct error *error);

/* Devices only notice that there is non-finite input. This counts it, and so runs only for spoilt input. */
int task_count_non_finite(const struct device_ops *ops, struct task *task, struct error *error);
