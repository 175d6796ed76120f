#include "client/cli/detect/background.h"

#include <assert.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A signal's handler may interrupt the wait. */
static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

/* Work that was asked for before the stop is still done. */
static void *serve(void *context)
{
    struct background *background = context;
    for (wait_for(&background->asked); atomic_exchange(&background->has_work, false);
         wait_for(&background->asked)) {
        background->work(background->context);
        background->is_done = true;
        eventfd_write(background->done_fd, 1);
    }
    return NULL;
}

bool background_start(struct background *background, void (*work)(void *context), void *context)
{
    *background = (struct background){work, context};
    sem_init(&background->asked, 0, 0);
    background->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    background->is_started =
        background->done_fd >= 0 && pthread_create(&background->thread, NULL, serve, background) == 0;
    return background->is_started;
}

void background_stop(struct background *background)
{
    if (!background->is_started)
        return;
    sem_post(&background->asked);
    pthread_join(background->thread, NULL);
    close(background->done_fd);
    background->is_started = false;
}

void background_ask(struct background *background)
{
    assert(!background->is_busy);
    background->is_busy = true;
    background->has_work = true;
    sem_post(&background->asked);
}

bool background_collect(struct background *background)
{
    if (background->is_done && eventfd_read(background->done_fd, &(eventfd_t){0}) == 0) {
        background->is_done = false;
        background->is_busy = false;
    }
    return !background->is_busy;
}
