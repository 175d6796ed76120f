#include "client/cli/transfer/queue.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"

#define FREE (-1)

struct slot {
    struct runner runner;
    struct transfer transfer;
    int index; /* of its transfer, or FREE */
};

struct progress {
    const struct queue *queue;
    int next, finished, failed, worst_status;
    int64_t finished_bytes;
    struct slot slots[MOST_PUMPS];
};

/* With any folders above it. */
static int make_folder(const char *path, struct error *error)
{
    char part[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof part, "%.*s/", (int)(end - path), path);
        struct stat folder;
        if (stat(part, &folder) < 0 && mkdir(part, 0777) < 0 && (errno != EEXIST || stat(part, &folder) < 0))
            return error_from_errno(error, "cannot create the folder %s", path);
    }
    return 0;
}

static void retire(struct progress *progress, struct slot *slot, int status, const struct error *error)
{
    if (status && (error->code != -EINTR || pump_is_live(&slot->transfer.pump))) {
        const char *name = progress->queue->name(progress->queue->context, slot->index);
        bool is_named = strstr(error->text, name);
        say("%s%s%s", is_named ? "" : name, is_named ? "" : ": ", error->text);
    }
    *(status ? &progress->failed : &progress->finished) += 1;
    progress->worst_status = status > progress->worst_status ? status : progress->worst_status;
    progress->finished_bytes += transfer_bytes_read(&slot->transfer);
    transfer_close(&slot->transfer);
    slot->index = FREE;
}

static void start_next(struct progress *progress, struct slot *slot)
{
    struct error error;
    const struct queue *queue = progress->queue;
    slot->index = progress->next++;
    int status = queue->start(queue->context, slot->index, (int)(slot - progress->slots), &slot->transfer,
                              &slot->runner, &error);
    if (status)
        retire(progress, slot, status, &error);
}

/* Returns whether anything happened. */
static bool step(struct progress *progress, struct slot *slot)
{
    struct error error;
    if (slot->index == FREE && (progress->next == progress->queue->count || interrupt_signal()))
        return false;
    if (slot->index == FREE) {
        start_next(progress, slot);
        return true;
    }
    int news = pump_step(&slot->transfer.pump, &error);
    if (news < 0 || news == PUMP_ENDED)
        retire(progress, slot, transfer_end(&slot->transfer, news < 0 ? EXIT_FAILURE : EXIT_SUCCESS, &error),
               &error);
    return news != PUMP_IDLE;
}

static void run_all(struct progress *progress, gpudsp_client *client, bool shows_progress, int64_t started_ns)
{
    for (;;) {
        struct pump *pumps[MOST_PUMPS];
        double done = progress->finished + progress->failed;
        int64_t bytes = progress->finished_bytes;
        int busy = 0;
        bool moved = false;
        for (struct slot *slot = progress->slots; slot < progress->slots + progress->queue->most_at_once;
             slot++) {
            moved |= step(progress, slot);
            if (slot->index == FREE)
                continue;
            pumps[busy++] = &slot->transfer.pump;
            done += fmax(0, transfer_progress(&slot->transfer));
            bytes += transfer_bytes_read(&slot->transfer);
        }
        if (!moved && !busy)
            return;
        if (shows_progress)
            say_progress(done / progress->queue->count, bytes, clock_now_ns() - started_ns);
        if (!moved)
            pump_sleep(client, pumps, busy);
    }
}

int queue_run(const struct queue *queue, struct error *error)
{
    const struct options *options = queue->options;
    struct progress progress = {queue};
    gpudsp_client *client;
    int64_t started_ns = clock_now_ns();
    int status = make_folder(options->out_dir, error) < 0 ? EXIT_USAGE
                                                          : session_connect(options, true, &client, error);
    if (status)
        return status;
    for (struct slot *slot = progress.slots; slot < progress.slots + queue->most_at_once; slot++) {
        slot->runner = (struct runner){.options = options, .client = client, .kept = queue->kept};
        slot->index = FREE;
    }
    interrupt_catch();
    run_all(&progress, client, !options->quiet, started_ns);
    gpudsp_close(client);
    if (progress.finished < queue->count) {
        error_format(error, -EIO, "%s%d of %d files were not done", interrupt_signal() ? "interrupted: " : "",
                     queue->count - progress.finished, queue->count);
        return progress.worst_status ? progress.worst_status : EXIT_FAILURE;
    }
    if (!options->quiet)
        say("%d files, %s in, in %.3f s", queue->count, quantity_bytes_text(progress.finished_bytes).text,
            (double)(clock_now_ns() - started_ns) / SECOND_NS);
    return EXIT_SUCCESS;
}
