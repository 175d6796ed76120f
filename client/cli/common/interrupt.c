#include "client/cli/common/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "gpudsp.h"

#define GRACE_NS (SECOND_NS / 2)

static volatile sig_atomic_t caught;
static timer_t grace;
static int unwritable_fd;

static volatile struct {
    bool is_used, is_live;
    int fd;
} pipes[GPUDSP_MOST_PORTS];

static void on_signal(int number)
{
    caught = number;
    timer_settime(grace, 0, &(struct itimerspec){{.tv_nsec = GRACE_NS}, {.tv_nsec = GRACE_NS}}, NULL);
}

/* Libraries try an interrupted write again, so it is the descriptor that has to change. */
static void on_grace_ended(int number)
{
    (void)number;
    int saved = errno;
    for (int i = 0; i < GPUDSP_MOST_PORTS; i++)
        if (pipes[i].is_used && !(pipes[i].is_live && caught == SIGINT))
            dup2(unwritable_fd, pipes[i].fd);
    errno = saved;
}

void interrupt_catch(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    static bool is_catching;
    if (is_catching)
        return;
    is_catching = true;
    unwritable_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    timer_create(CLOCK_MONOTONIC, NULL, &grace);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_grace_ended, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Unless nohup has seen to it. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

int interrupt_signal(void)
{
    return caught;
}

void interrupt_watch_pipe(int fd, bool is_live)
{
    for (int i = 0; i < GPUDSP_MOST_PORTS; i++) {
        if (pipes[i].is_used)
            continue;
        pipes[i].fd = fd;
        pipes[i].is_live = is_live;
        pipes[i].is_used = true;
        return;
    }
}

void interrupt_forget_pipe(int fd)
{
    for (int i = 0; i < GPUDSP_MOST_PORTS; i++)
        if (pipes[i].fd == fd)
            pipes[i].is_used = false;
}
