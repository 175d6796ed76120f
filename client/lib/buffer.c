#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/connection.h"

static int share(gpudsp_buffer *buffer, int fd)
{
    struct wire_message request = {
        .type = WIRE_BUFFER_ADD, .flags = WIRE_TAKES_FD, .id = buffer->id, .fd = fd};
    int status = client_call(buffer->client, &request, &(struct reply){0});
    if (status < 0)
        return status;
    void *data = mmap(NULL, buffer->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno(&last_error, "cannot map a buffer of %zu bytes", buffer->bytes);
    buffer->data = data;
    return 0;
}

int gpudsp_buffer_create(gpudsp_client *client, size_t bytes, gpudsp_buffer **result)
{
    *result = NULL;
    if (bytes == 0 || bytes > INT64_MAX)
        return fail(-EINVAL, "a buffer cannot have %zu bytes", bytes);
    gpudsp_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return fail_no_memory();
    *buffer = (gpudsp_buffer){.client = client, .id = ++client->last_id, .bytes = bytes, .holders = 1};
    list_init(&buffer->link);
    list_move_last(&client->buffers, &buffer->link);

    int fd = memfd_for_samples((int64_t)bytes, &last_error);
    int status = fd < 0 ? fd : share(buffer, fd);
    if (fd >= 0)
        close(fd);
    if (status < 0)
        gpudsp_buffer_destroy(buffer);
    else
        *result = buffer;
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
    if (buffer->data)
        munmap(buffer->data, buffer->bytes);
    client_send(buffer->client, &(struct wire_message){.type = WIRE_BUFFER_DROP, .id = buffer->id});
    list_remove(&buffer->link);
    free(buffer);
}
