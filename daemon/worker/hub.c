#include "daemon/worker/hub.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

void hub_init(struct hub *hub, const struct device_ops *ops)
{
    hub->ops = ops;
    pthread_mutex_init(&hub->lock, NULL);
    list_init(&hub->unused);
    for (int i = 0; i < WORKER_MOST_SHARDS; i++) {
        hub->tasks[i].slot = i;
        list_init(&hub->tasks[i].link);
        list_move_last(&hub->unused, &hub->tasks[i].link);
    }
    for (int runner = 0; runner < RUNNERS; runner++)
        if ((hub->wake_fds[runner] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            hub_die("it has run out of file descriptors");
}

pthread_t hub_start_thread(const char *name, void *(*run)(void *data), void *data)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, data) != 0)
        hub_die("it cannot start a thread");
    pthread_setname_np(thread, name);
    return thread;
}

void hub_enter_thread(const struct hub *hub)
{
    if (hub->ops->enter_thread)
        hub->ops->enter_thread(hub->device);
}

void hub_wake(const struct hub *hub, enum runner_kind runner)
{
    eventfd_write(hub->wake_fds[runner], 1);
}

void hub_send(struct wire_packet *packet)
{
    while (packet->bytes && wire_send(WORKER_SOCKET_FD, packet) == -EAGAIN)
        poll(&(struct pollfd){.fd = WORKER_SOCKET_FD, .events = POLLOUT}, 1, -1);
    wire_packet_clear(packet);
}

void hub_send_one(const struct wire_message *message)
{
    struct wire_packet packet;
    wire_packet_init(&packet);
    wire_packet_add(&packet, message);
    hub_send(&packet);
}

static void send_text(enum worker_type type, const char *text)
{
    hub_send_one(&(struct wire_message){.type = type, .tail = text, .tail_bytes = strlen(text)});
}

void worker_warn(const char *text)
{
    send_text(WORKER_WARNING, text);
}

/* No cleaning up: a broken driver may hang in it. */
void hub_die(const char *text)
{
    send_text(WORKER_FATAL, text);
    _exit(EXIT_FAILURE);
}
