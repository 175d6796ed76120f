/* Threads that share one large copy. A single core moves memory at a tenth of a GPU link's speed.
 *
 * The threads start when a copy first needs them, sleep between copies, and take no signals. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct crew;

/* Does `bytes` of the work, from `first` on. Returns 0, or an errno. */
typedef int crew_work(void *context, int64_t first, int64_t bytes);

/* It has three quarters of the cores, up to 12, or else as many as $GPUDSP_COPY_THREADS says. The thread that
 * asks for a copy is one of them. NULL if out of memory. */
struct crew *crew_create(void);
void crew_destroy(struct crew *crew);

/* False if the crew is NULL, has only the one thread, or was made before a fork. */
bool crew_has_helpers(const struct crew *crew);

/* Calls `work` for pieces that make up `bytes`, in any order, and waits for them all. Returns 0, or the errno
 * of one that failed.
 *
 * Any thread may call it. That thread works alone if the crew has no helpers, or is busy. */
int crew_run(struct crew *crew, int64_t bytes, crew_work *work, void *context);

/* As memcpy(). */
void crew_copy(struct crew *crew, void *to, const void *from, size_t bytes);

/* Has the helpers, if there are any, take the page faults of memory that is about to be written. */
void crew_populate(struct crew *crew, void *data, size_t bytes);
