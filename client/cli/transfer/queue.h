/* Runs many transfers into a folder, a few at a time, so that the devices stay busy. */
#pragma once

#include "client/cli/transfer/transfer.h"

struct queue {
    const struct options *options;
    const struct kept_files *kept; /* may be NULL */
    int count;
    int most_at_once; /* up to MOST_PUMPS */
    void *context;
    /* Opens and starts transfer `index`, in the place `slot`, and returns an exit status. The runner has no
     * chain yet. The transfer is closed in any case. */
    int (*start)(void *context, int index, int slot, struct transfer *transfer, struct runner *runner,
                 struct error *error);
    /* What to call it in a message. The text need last only until the next call. */
    const char *(*name)(void *context, int index);
};

/* Makes the folder --out-dir, and returns an exit status. A transfer that fails is reported, and the rest go
 * on. */
int queue_run(const struct queue *queue, struct error *error);
