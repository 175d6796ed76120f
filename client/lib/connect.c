/* A client's life: finding the daemon, greeting it, and leaving. */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/lib/connection.h"
#include "client/lib/job.h"

#define RETRY_US 100000
#define MOST_ENDING_MS 10000
#define ENDING_STEP_US 1000

/* `flags` are those of socket(). */
static int connect_to(gpudsp_client *client, const char *path, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return fail(-ENAMETOOLONG, "the socket path %s is too long", path);
    memcpy(address.sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0 && TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0) {
        memcpy(client->path, address.sun_path, sizeof client->path);
        return fd;
    }
    int status = error_from_errno(&last_error, "cannot connect to gpudspd at %s", path);
    if (status == -EACCES)
        error_append(&last_error, "; are you in the socket's group?");
    if (status == -ECONNREFUSED)
        error_append(&last_error, "; the daemon that made that socket has gone, so start one or remove it");
    if (fd >= 0)
        close(fd);
    return status;
}

static int open_socket(gpudsp_client *client, const struct gpudsp_options *options, const char *private_name)
{
    if (!(options->flags & GPUDSP_START_PRIVATE)) {
        const char *named = options->socket ? options->socket : getenv("GPUDSP_SOCKET");
        if (named && *named)
            return connect_to(client, named, 0);
        int fd = connect_to(client, GPUDSP_DEFAULT_SOCKET, 0);
        if (fd != -ENOENT || !(options->flags & GPUDSP_START_IF_ABSENT))
            return fd;
    }
    client->is_joinable = private_name != NULL;
    return private_daemon_reach(options->daemon ? options->daemon : "gpudspd", private_name,
                                &client->private_daemon);
}

static struct wire_message make_hello(gpudsp_client *client)
{
    static const struct wire_hello hello = {WIRE_MAGIC, WIRE_VERSION, WIRE_FEATURES};
    return (struct wire_message){.type = WIRE_HELLO, .id = ++client->last_id, WIRE_BODY(hello)};
}

static int greet(gpudsp_client *client, struct wire_hello *answer)
{
    struct wire_message request = make_hello(client);
    *answer = (struct wire_hello){0};
    int status = client_call(client, &request, &(struct reply){WIRE_BODY(*answer)});
    client->features = answer->features;
    return status;
}

/* With no socket yet. NULL if out of memory. */
static gpudsp_client *create(unsigned flags)
{
    gpudsp_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    struct list *lists[] = {&client->batches, &client->news,    &client->buffers,
                            &client->plans,   &client->streams, &client->sources};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    wire_packet_init(&client->incoming);
    wire_packet_init(&client->outgoing);
    client->poll_fd = client->news_fd = -1;
    client->owner = getpid();
    client->flags = flags;
    client->crew = flags & GPUDSP_COPY_WITH_THREADS ? crew_create() : NULL;
    return client;
}

static int hand_over(gpudsp_client *client, int status, gpudsp_client **result)
{
    if (status < 0)
        gpudsp_close(client);
    else
        *result = client;
    return status;
}

/* Returns whether the daemon is stopping, or an error. A private one that we had joined may just have ended.
 */
static int connect_once(const struct gpudsp_options *options, const char *private_name,
                        gpudsp_client **result)
{
    struct wire_hello answer = {0};
    gpudsp_client *client = create(options->flags);
    if (!client)
        return fail_no_memory();
    client->socket = open_socket(client, options, private_name);
    int status = client->socket < 0 ? client->socket : greet(client, &answer);
    if (status == -ECONNRESET && client->is_joinable && !client->private_daemon) {
        gpudsp_close(client);
        return true;
    }
    return hand_over(client, status < 0 ? status : answer.is_stopping != 0, result);
}

int client_begin(const char *path, struct reply *reply, gpudsp_client **result)
{
    gpudsp_client *client = create(0);
    if (!client)
        return fail_no_memory();
    struct wire_message request = make_hello(client);
    reply->id = request.id;
    client->awaited = reply;
    client->socket = connect_to(client, path, SOCK_NONBLOCK);
    return hand_over(client, client->socket < 0 ? client->socket : client_send(client, &request), result);
}

int client_check_live(const gpudsp_client *client)
{
    if (client->features & WIRE_FEATURE_LIVE)
        return 0;
    return fail(-EOPNOTSUPP, OLD_DAEMON ", and has no sources or switches" UPGRADE_IT);
}

int gpudsp_connect_named(const struct gpudsp_options *given, const char *private_name, gpudsp_client **result)
{
    struct gpudsp_options options = {0};
    *result = NULL;
    if (given && sized_read(&sized_options, &options, given) < 0)
        return last_error.code;
    /* Only a daemon whose socket is systemd's answers while it stops, and another then takes that over. */
    for (bool is_waiting = false;; is_waiting = true) {
        int status = connect_once(&options, private_name, result);
        bool was_left = is_waiting && (status == -ECONNRESET || status == -EPIPE);
        if (!was_left && (status <= 0 || (*result && options.flags & GPUDSP_EVEN_IF_STOPPING)))
            return status < 0 ? status : 0;
        gpudsp_close(*result);
        *result = NULL;
        usleep(RETRY_US);
    }
}

int gpudsp_connect(const struct gpudsp_options *options, gpudsp_client **result)
{
    return gpudsp_connect_named(options, NULL, result);
}

static void close_poll_fds(gpudsp_client *client)
{
    if (client->poll_fd >= 0)
        close(client->poll_fd);
    if (client->news_fd >= 0)
        close(client->news_fd);
    client->poll_fd = client->news_fd = -1;
}

/* Whether the client has started a daemon that will end with it. */
static bool is_last_of_its_daemon(gpudsp_client *client)
{
    struct wire_hello answer;
    if (!client->private_daemon || client->owner != getpid())
        return false;
    return !client->is_joinable || greet(client, &answer) < 0 || !answer.has_others;
}

/* Not for ever if it has a name, since another client may have joined it at the last moment. */
static void wait_for_daemon(const gpudsp_client *client)
{
    int64_t deadline_ns = client_deadline(MOST_ENDING_MS);
    while (TEMP_FAILURE_RETRY(waitpid(client->private_daemon, NULL, client->is_joinable ? WNOHANG : 0)) ==
               0 &&
           clock_now_ns() < deadline_ns)
        usleep(ENDING_STEP_US);
}

void gpudsp_close(gpudsp_client *client)
{
    if (!client)
        return;
    struct error kept = last_error;
    bool ends_daemon = is_last_of_its_daemon(client);
    /* A forked child may hold the socket too. Only the process that connected ends the connection for both.
     */
    if (client->socket >= 0 && client->owner == getpid())
        shutdown(client->socket, SHUT_RDWR);
    if (client->socket >= 0)
        close(client->socket);
    error_format(&client->broken, -ECONNRESET, "the client is closed");
    job_fail_all(client);
    source_close_all(client);
    list_for_each (link, &client->streams)
        gpudsp_stream_close(CONTAINER_OF(link, gpudsp_stream, link));
    list_for_each (link, &client->news)
        free(CONTAINER_OF(link, struct job, link));
    list_for_each (link, &client->plans)
        gpudsp_plan_destroy(CONTAINER_OF(link, gpudsp_plan, link));
    list_for_each (link, &client->buffers)
        gpudsp_buffer_destroy(CONTAINER_OF(link, gpudsp_buffer, link));
    wire_packet_clear(&client->outgoing);
    close_poll_fds(client);
    crew_destroy(client->crew);
    if (ends_daemon)
        wait_for_daemon(client);
    free(client);
    last_error = kept;
}

int gpudsp_is_private(const gpudsp_client *client)
{
    return client->private_daemon != 0;
}

/* The socket alone would not do: any call may take results from it and leave them waiting in the client. */
int gpudsp_fd(gpudsp_client *client)
{
    if (client->poll_fd >= 0)
        return client->poll_fd;
    struct epoll_event readable = {.events = EPOLLIN};
    client->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    client->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->poll_fd < 0 || client->news_fd < 0 ||
        epoll_ctl(client->poll_fd, EPOLL_CTL_ADD, client->socket, &readable) < 0 ||
        epoll_ctl(client->poll_fd, EPOLL_CTL_ADD, client->news_fd, &readable) < 0) {
        int status = error_from_errno(&last_error, "cannot make a descriptor to poll");
        close_poll_fds(client);
        return status;
    }
    job_signal_news(client);
    return client->poll_fd;
}
