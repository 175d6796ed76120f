/* The answer to `gpudsp status --json`. Its keys are only ever added to. */
#include <jansson.h>

#include "base/clock.h"
#include "daemon/supervisor/listeners.h"
#include "daemon/supervisor/query.h"

/* Null too for text that is not UTF-8, such as a path may be. The log has it as it is. */
static json_t *text_or_null(const struct error *error)
{
    json_t *text = *error->text ? json_string(error->text) : NULL;
    return text ? text : json_null();
}

static json_t *describe_worker(const struct daemon *daemon, const struct worker *worker)
{
    static const char *const states[] = {
        [STATE_STARTING] = "starting", [STATE_READY] = "ready", [STATE_FAILED] = "failed"};
    double load, bytes_per_second;
    worker_recent_rates(worker, &load, &bytes_per_second);
    bool knows_gpu = daemon->scheduler.workers[worker->index].gpu != ANY_DEVICE;
    /* clang-format off */
    return json_pack("{ss ss ss ss? si ss sI sI si sf sf sI so}",
                     "id", worker->device,
                     "kind", worker->is_cuda ? "cuda" : "cpu",
                     "name", worker->about.name,
                     "uuid", knows_gpu ? gpu_uuid_text(worker->about.uuid).text : NULL,
                     "pid", worker->process ? worker->process->pid : 0,
                     "state", states[worker->state],
                     "shards", (json_int_t)worker->counts.shards,
                     "restarts", (json_int_t)worker->counts.restarts,
                     "held", scheduler_held(&daemon->scheduler.workers[worker->index]),
                     "load", load,
                     "bytes_per_second", bytes_per_second,
                     "bytes", (json_int_t)worker->counts.bytes,
                     "last_failure", text_or_null(&worker->last_failure));
    /* clang-format on */
}

static json_t *describe_client(const struct client *client)
{
    return json_pack("{si sI sI sI}", "pid", client->pid, "uid", (json_int_t)client->user->id, "jobs",
                     (json_int_t)client->job_count, "shared_bytes", (json_int_t)client->shared_bytes);
}

static json_t *seconds_or_null(const struct source *source, int64_t items)
{
    double seconds = (double)items / source->about.rate;
    return isfinite(seconds) ? json_real(seconds) : json_null();
}

static json_t *describe_listener(const struct client_job *job)
{
    struct listener_counts counts = listener_count(job);
    /* clang-format off */
    return json_pack("{sI si sI sI so sI so sI}",
                     "id", (json_int_t)job->listener.number,
                     "pid", job->client ? job->client->pid : 0,
                     "uid", (json_int_t)job->user->id,
                     "lag_items", (json_int_t)counts.lag,
                     "lag_seconds", seconds_or_null(job->listener.source, counts.lag),
                     "lost_items", (json_int_t)counts.lost,
                     "lost_seconds", seconds_or_null(job->listener.source, counts.lost),
                     "gaps", (json_int_t)job->listener.gaps + job->epochs.is_overrun);
    /* clang-format on */
}

static json_t *describe_source(const struct source *source)
{
    const struct wire_source *about = &source->about;
    json_t *listeners = json_array();
    list_for_each (link, &source->listeners)
        json_array_append_new(listeners, describe_listener(listener_at(link)));
    /* clang-format off */
    return json_pack("{ss si sI sb ss sf sf sI sI sI sI so}",
                     "name", about->name,
                     "pid", source->client->pid,
                     "uid", (json_int_t)source->user->id,
                     "shared", about->is_shared,
                     "format", about->format,
                     "rate", about->rate,
                     "center", about->center,
                     "items", (json_int_t)source_items(source, about->valid),
                     "keep_items", (json_int_t)source_items(source, about->keep),
                     "filled_items", (json_int_t)source->filled,
                     "lost_items", (json_int_t)listeners_lost(source),
                     "listeners", listeners);
    /* clang-format on */
}

bool status_write(const struct daemon *daemon, FILE *out)
{
    const int64_t *used = daemon->quota.used;
    json_t *devices = json_array(), *connections = json_array(), *chains = json_array();
    json_t *sources = json_array();
    int failures = 0;
    for (int i = 0; i < daemon->pool.count; i++)
        failures |= json_array_append_new(devices, describe_worker(daemon, &daemon->pool.workers[i]));
    list_for_each (link, &daemon->clients)
        failures |=
            json_array_append_new(connections, describe_client(CONTAINER_OF(link, struct client, link)));
    for (int i = 0; i < daemon->config->chains.count; i++)
        failures |= json_array_append_new(chains, json_string(daemon->config->chains.chains[i].name));
    list_for_each (link, &daemon->sources)
        failures |= json_array_append_new(sources, describe_source(source_at(link)));

    /* clang-format off */
    json_t *status = json_pack("{ss sf sb so so sI sI sI sI sI so so so}",
                               "version", GPUDSP_VERSION,
                               "uptime_seconds", (double)(clock_now_ns() - daemon->started_ns) / SECOND_NS,
                               "draining", daemon->draining,
                               "notice", text_or_null(&daemon->notice),
                               "devices", devices,
                               "clients", (json_int_t)used[RESOURCE_CLIENTS],
                               "jobs", (json_int_t)used[RESOURCE_JOBS],
                               "shared_bytes", (json_int_t)used[RESOURCE_SHARED_BYTES],
                               "plans", (json_int_t)used[RESOURCE_PLANS],
                               "retries", (json_int_t)daemon->scheduler.retries,
                               "connections", connections,
                               "chains", chains,
                               "sources", sources);
    /* clang-format on */
    failures |= json_dumpf(status, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(status);
    fputc('\n', out);
    return !failures;
}
