#include "client/lib/job.h"

#include <stdio.h>
#include <sys/eventfd.h>

void job_signal_news(gpudsp_client *client)
{
    eventfd_t count;
    bool has_news = !list_empty(&client->news);
    if (client->news_fd < 0 || has_news == client->news_signalled)
        return;
    client->news_signalled = has_news;
    if (has_news)
        eventfd_write(client->news_fd, 1);
    else
        eventfd_read(client->news_fd, &count);
}

int job_register(gpudsp_client *client, struct job *job, uint64_t tag)
{
    job->id = ++client->last_id;
    job->result.tag = tag;
    list_init(&job->link);
    return id_map_add(&client->running, &job->id) < 0 ? fail_no_memory() : 0;
}

static void announce(gpudsp_client *client, struct job *job)
{
    list_move_last(&client->news, &job->link);
    job_signal_news(client);
}

static void end(gpudsp_client *client, struct job *job, int status, const char *text, size_t text_bytes)
{
    job->done = true;
    job->result.status = status;
    snprintf(job->result.message, sizeof job->result.message, "%.*s", (int)text_bytes, text);
    id_map_remove(&client->running, job->id);
    announce(client, job);
}

void job_receive(gpudsp_client *client, const struct wire_message *message)
{
    uint64_t *id = id_map_find(&client->running, message->id);
    if (!id)
        return;
    struct job *job = CONTAINER_OF(id, struct job, id);
    if (message->type == WIRE_PROGRESS) {
        struct wire_progress progress;
        wire_read_body(message, &progress, sizeof progress);
        job->started = true;
        if (progress.port < ARRAY_LENGTH(job->progress))
            job->progress[progress.port] = progress;
        announce(client, job);
        return;
    }
    struct wire_done done;
    wire_read_body(message, &done, sizeof done);
    job->progress->output_valid = job->result.items = done.items;
    job->result.clipped = done.clipped;
    job->result.non_finite = done.non_finite;
    job->result.underflow = done.underflow != 0;
    job->result.overflow = done.overflow != 0;
    job->result.unequal_inputs = done.unequal_inputs != 0;
    end(client, job, done.status, message->tail, message->tail_bytes);
}

void job_fail_all(gpudsp_client *client)
{
    for (uint64_t *id; (id = id_map_any(&client->running));)
        end(client, CONTAINER_OF(id, struct job, id), client->broken.code, client->broken.text,
            ERROR_TEXT_BYTES);
}
