/* A thread that does one piece of work whenever it is asked, while its owner goes on. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Start with {0}. */
struct background {
    void (*work)(void *context);
    void *context;
    pthread_t thread;
    sem_t asked;
    int done_fd; /* is readable while there is work to collect */
    bool is_started, is_busy;
    atomic_bool has_work, is_done;
};

/* Returns false if the system refuses a thread. Stop it in any case, which waits for the work. */
bool background_start(struct background *background, void (*work)(void *context), void *context);
void background_stop(struct background *background);

/* It must not be busy, and then is until the work has been collected. */
void background_ask(struct background *background);

/* Returns whether the work is done, and what it uses is the owner's again. */
bool background_collect(struct background *background);
