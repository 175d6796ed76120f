/* What a worker's threads share. There are five, so that nothing slow is ever in the way of a live shard:
 *
 *     main      takes the daemon's messages (loop.c), and runs live and small shards (runner.c)
 *     bulk      runs all other shards (runner.c)
 *     plans     loads plans (store.c)
 *     ffts      makes transforms (fft_cache.c)
 *     memory    pins and lets go of buffers (memories.c) */
#pragma once

#include <pthread.h>

#include "daemon/worker/device.h"

enum runner_kind {
    RUNNER_QUICK,
    RUNNER_BULK,
    RUNNERS,
};

struct hub {
    const struct device_ops *ops;
    struct device *device;
    int wake_fds[RUNNERS];

    /* Guards every list and every struct load that two threads see. Nobody holds it in a call of the device.
     */
    pthread_mutex_t lock;
    struct task tasks[WORKER_MOST_SHARDS];
    struct list unused; /* of those, oldest first: a device may still look at the slot of a recent one */
    int held;           /* all the others */
};

/* These two end the process if they fail. */
void hub_init(struct hub *hub, const struct device_ops *ops);
pthread_t hub_start_thread(const char *name, void *(*run)(void *data), void *data);

/* The first call of a thread that will use the device. */
void hub_enter_thread(const struct hub *hub);

static inline void hub_lock(struct hub *hub)
{
    pthread_mutex_lock(&hub->lock);
}

static inline void hub_unlock(struct hub *hub)
{
    pthread_mutex_unlock(&hub->lock);
}

/* Makes a runner look at its tasks again. */
void hub_wake(const struct hub *hub, enum runner_kind runner);

/* Any thread may speak to the daemon. The first leaves the packet empty. */
void hub_send(struct wire_packet *packet);
void hub_send_one(const struct wire_message *message);

/* Tells the daemon why, and exits. */
_Noreturn void hub_die(const char *text);
