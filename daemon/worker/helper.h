/* A thread that does slow chores one at a time. Call all of this but helper_start() and helper_stop() with
 * the hub locked. */
#pragma once

#include "daemon/worker/hub.h"

struct helper {
    struct hub *hub;
    pthread_t thread;
    /* Gets the link that was queued. It starts and ends with the hub locked, and unlocks it for what is slow.
     */
    void (*do_chore)(struct helper *helper, struct list *chore);
    struct list chores;
    pthread_cond_t changed;
    bool is_busy, is_stopping;
};

void helper_start(struct helper *helper, struct hub *hub, const char *name,
                  void (*do_chore)(struct helper *helper, struct list *chore));

/* Returns once it has done every chore, and ended. */
void helper_stop(struct helper *helper);

/* A chore that is queued already is done just once. An urgent one goes first. */
void helper_add(struct helper *helper, struct list *chore, bool is_urgent);

bool helper_is_idle(const struct helper *helper);
void helper_wait_until_idle(struct helper *helper);

/* Something that a helper makes on the device, and that shards wait for. Start with load_init(). */
struct load {
    struct list chore;
    enum {
        LOAD_ABSENT,
        LOAD_UNDER_WAY,
        LOAD_DONE
    } status;
    void *state;        /* the device's, once it is done */
    struct error error; /* why it is absent, after a try */
};

void load_init(struct load *load);

/* Has it made unless it is there. So one that failed for want of memory is tried again. */
void load_request(struct load *load, struct helper *helper, bool is_urgent);

/* For the chore to call with what the device returned. */
void load_finish(struct load *load, struct hub *hub, int status, void *state, const struct error *error);
