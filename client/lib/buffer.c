#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/connection.h"

#define STARTING_PAUSE_US 10000

/* Tells the daemon of a buffer, which has no `data` yet. */
static int add(gpudsp_client *client, size_t bytes, int fd, const struct wire_buffer *on_gpu,
               gpudsp_buffer **result)
{
    gpudsp_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return fail_no_memory();
    *buffer = (gpudsp_buffer){
        .client = client, .id = ++client->last_id, .bytes = bytes, .is_on_gpu = on_gpu != NULL, .holders = 1};
    struct wire_message request = {.type = WIRE_BUFFER_ADD,
                                   .flags = WIRE_TAKES_FD,
                                   .id = buffer->id,
                                   .body = on_gpu,
                                   .body_bytes = on_gpu ? sizeof *on_gpu : 0,
                                   .fd = fd};
    int status = client_call(client, &request, &(struct reply){0});
    if (status < 0) {
        free(buffer);
        return status;
    }
    list_init(&buffer->link);
    list_move_last(&client->buffers, &buffer->link);
    *result = buffer;
    return 0;
}

static int check_bytes(size_t bytes)
{
    return bytes > 0 && bytes <= INT64_MAX ? 0 : fail(-EINVAL, "a buffer cannot have %zu bytes", bytes);
}

static int map(gpudsp_buffer *buffer, int fd)
{
    void *data = mmap(NULL, buffer->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno(&last_error, "cannot map a buffer of %zu bytes", buffer->bytes);
    buffer->data = data;
    return 0;
}

int gpudsp_buffer_create(gpudsp_client *client, size_t bytes, gpudsp_buffer **result)
{
    gpudsp_buffer *buffer = *result = NULL;
    int fd = check_bytes(bytes) < 0 ? -EINVAL : memfd_for_samples((int64_t)bytes, &last_error);
    if (fd < 0)
        return fd;
    int status = add(client, bytes, fd, NULL, &buffer);
    if (buffer)
        status = map(buffer, fd);
    close(fd);
    if (status < 0)
        gpudsp_buffer_destroy(buffer);
    else
        *result = buffer;
    return status;
}

int gpudsp_buffer_import(gpudsp_client *client, const struct gpudsp_gpu_memory *given, gpudsp_buffer **result)
{
    struct gpudsp_gpu_memory memory;
    *result = NULL;
    if (sized_read(&sized_gpu_memory, &memory, given) < 0 || check_bytes(memory.bytes) < 0)
        return last_error.code;
    if (!(client->features & WIRE_FEATURE_GPU_BUFFERS))
        return fail(-EOPNOTSUPP, OLD_DAEMON ", and takes no memory that is on a GPU" UPGRADE_IT);
    if (fcntl(memory.fd, F_GETFD) < 0)
        return fail(-EBADF, "the GPU's memory has no open descriptor");
    struct wire_buffer body = {.gpu_bytes = (int64_t)memory.bytes};
    memcpy(&body.gpu, memory.gpu_uuid, sizeof body.gpu);
    int status;
    while ((status = add(client, memory.bytes, memory.fd, &body, result)) == -EAGAIN)
        if (usleep(STARTING_PAUSE_US) < 0)
            return fail(-EINTR, "a signal came while the daemon's workers were starting");
    if (*result)
        (*result)->data = memory.data;
    return status;
}

void *gpudsp_buffer_data(const gpudsp_buffer *buffer)
{
    return buffer->data;
}

size_t gpudsp_buffer_size(const gpudsp_buffer *buffer)
{
    return buffer->bytes;
}

void gpudsp_copy(gpudsp_client *client, void *to, const void *from, size_t bytes)
{
    crew_copy(client->crew, to, from, bytes);
}

void gpudsp_prefault(gpudsp_client *client, void *data, size_t bytes)
{
    crew_populate(client->crew, data, bytes);
}

void gpudsp_buffer_destroy(gpudsp_buffer *buffer)
{
    if (!buffer || --buffer->holders > 0)
        return;
    if (buffer->data && !buffer->is_on_gpu)
        munmap(buffer->data, buffer->bytes);
    client_send(buffer->client, &(struct wire_message){.type = WIRE_BUFFER_DROP, .id = buffer->id});
    list_remove(&buffer->link);
    free(buffer);
}
