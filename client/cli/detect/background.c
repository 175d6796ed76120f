#include "client/cli/detect/background.h"

#include <assert.h>

/* A signal's handler may interrupt the wait. */
static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

static void *serve(void *context)
{
    struct background *background = context;
    for (wait_for(&background->asked); !background->is_stopping; wait_for(&background->asked)) {
        background->work(background->context);
        sem_post(&background->done);
    }
    return NULL;
}

bool background_start(struct background *background, void (*work)(void *context), void *context)
{
    *background = (struct background){work, context};
    sem_init(&background->asked, 0, 0);
    sem_init(&background->done, 0, 0);
    background->is_started = pthread_create(&background->thread, NULL, serve, background) == 0;
    return background->is_started;
}

void background_stop(struct background *background)
{
    if (!background->is_started)
        return;
    background_collect(background, true);
    background->is_stopping = true;
    sem_post(&background->asked);
    pthread_join(background->thread, NULL);
    background->is_started = false;
}

void background_ask(struct background *background)
{
    assert(!background->is_busy);
    background->is_busy = true;
    sem_post(&background->asked);
}

bool background_collect(struct background *background, bool waits)
{
    if (background->is_busy && waits)
        wait_for(&background->done);
    else if (background->is_busy && sem_trywait(&background->done) < 0)
        return false;
    background->is_busy = false;
    return true;
}
