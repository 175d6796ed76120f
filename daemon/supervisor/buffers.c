#include "daemon/supervisor/buffers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/quantity.h"
#include "daemon/supervisor/gpus.h"

/* What counts against the limits. That is the whole size, since a sparse file costs nothing only until a
 * worker pins it. */
static int64_t host_bytes(int64_t bytes, int gpu)
{
    return gpu == ANY_DEVICE ? bytes : 0;
}

/* Takes over `fd`. */
static struct buffer *create(struct client *client, int fd, int64_t bytes, int gpu, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct stat file;
    struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer || fstat(fd, &file) < 0) {
        error_from_errno(error, "the daemon cannot keep the buffer");
    } else if (quota_take_sized(&daemon->quota, client->user, RESOURCE_BUFFERS, RESOURCE_SHARED_BYTES,
                                host_bytes(bytes, gpu), error) == 0) {
        *buffer = (struct buffer){
            .user = client->user, .file = file.st_ino, .host_bytes = host_bytes(bytes, gpu), .references = 1};
        sharing_add(&daemon->pool, &buffer->shared, fd, bytes, false);
        buffer->shared.gpu = gpu;
        return buffer;
    }
    free(buffer);
    close(fd);
    return NULL;
}

/* `sign` is 1 to give them back, or -1 to take them. */
static void give_resources(struct daemon *daemon, const struct buffer *buffer, int sign)
{
    quota_give(&daemon->quota, buffer->user, RESOURCE_BUFFERS, sign);
    quota_give(&daemon->quota, buffer->user, RESOURCE_SHARED_BYTES, sign * buffer->host_bytes);
}

void buffer_charge_to(struct daemon *daemon, struct buffer *buffer, struct user *user)
{
    give_resources(daemon, buffer, 1);
    buffer->user = user;
    give_resources(daemon, buffer, -1);
}

void buffer_release(struct daemon *daemon, struct buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    give_resources(daemon, buffer, 1);
    sharing_withdraw(&daemon->pool, &buffer->shared);
    free(buffer);
}

struct buffer *buffer_for_scratch(struct client *client, int64_t bytes, struct error *error)
{
    int fd = memfd_for_samples(bytes, error);
    struct buffer *buffer = fd < 0 ? NULL : create(client, fd, bytes, ANY_DEVICE, error);
    if (!buffer)
        error_append(error, "; the job needs %s to hold what waits between its parts",
                     quantity_bytes_text(bytes).text);
    return buffer;
}

struct buffer *buffer_find(struct client *client, uint64_t id, struct error *error)
{
    uint64_t *found = id_map_find(&client->buffers, id);
    if (!found) {
        error_format(error, -EBADF, "the job names a buffer that this client does not have");
        return NULL;
    }
    struct buffer *buffer = CONTAINER_OF(found, struct buffer, id);
    buffer->references++;
    return buffer;
}

bool buffers_are_one(const struct buffer *a, const struct buffer *b)
{
    /* All allocations on GPUs are opened from one file, the driver's. */
    return a == b || (a->shared.gpu == ANY_DEVICE && b->shared.gpu == ANY_DEVICE && a->file == b->file);
}

/* Returns its size, or an error. */
static int64_t check_memfd(int fd, struct error *error)
{
    int64_t bytes = memfd_check(fd, F_SEAL_SHRINK, error);
    if (bytes > 0 && (fcntl(fd, F_GET_SEALS) & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE) ||
                      (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR))
        return error_set(error, -EACCES, "a buffer must be writable");
    return bytes;
}

/* Only a worker can tell whether it is what the client says. But if it were a socket, holding it might keep
 * the client's own connection open for ever. */
static int64_t check_gpu_memory(int fd, int64_t bytes, struct error *error)
{
    struct statx file;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0 ||
        !(S_ISCHR(file.stx_mode) || S_ISREG(file.stx_mode)) || bytes < 0)
        return error_set(error, -EINVAL, "the descriptor is not that of a GPU's memory");
    return bytes;
}

int buffers_handle_add(struct client *client, struct wire_message *message, struct error *error)
{
    struct wire_buffer request;
    wire_read_body(message, &request, sizeof request);
    if (message->fd < 0)
        return error_set(error, -EBADF, "no descriptor came with the buffer; the daemon may have none left");
    bool is_on_gpu = client->features & WIRE_FEATURE_GPU_BUFFERS && request.gpu_bytes != 0;
    int64_t bytes =
        is_on_gpu ? check_gpu_memory(message->fd, request.gpu_bytes, error) : check_memfd(message->fd, error);
    if (bytes < 0)
        return (int)bytes;
    int gpu = is_on_gpu ? gpus_find(&client->daemon->pool, request.gpu, error) : ANY_DEVICE;
    if (gpu < 0)
        return gpu;
    int fd = fcntl(message->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_from_errno(error, "the daemon cannot keep the buffer");
    struct buffer *buffer = create(client, fd, bytes, gpu, error);
    if (!buffer)
        return error->code;
    buffer->id = message->id;
    if (client_name_object(&client->buffers, &buffer->id, error) < 0) {
        buffer_release(client->daemon, buffer);
        return error->code;
    }
    client->shared_bytes += buffer->host_bytes;
    channel_send(client->channel, &(struct wire_message){.type = WIRE_REPLY, .id = message->id});
    return 0;
}

static void drop(struct client *client, uint64_t *id)
{
    struct buffer *buffer = CONTAINER_OF(id, struct buffer, id);
    id_map_remove(&client->buffers, *id);
    client->shared_bytes -= buffer->host_bytes;
    buffer_release(client->daemon, buffer);
}

int buffers_handle_drop(struct client *client, struct wire_message *message, struct error *error)
{
    (void)error;
    uint64_t *id = id_map_find(&client->buffers, message->id);
    if (id)
        drop(client, id);
    return 0;
}

void buffers_forget_client(struct client *client)
{
    for (uint64_t *id; (id = id_map_any(&client->buffers));)
        drop(client, id);
}
