#include "daemon/supervisor/plan_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/supervisor/log.h"

#define MOST_KEYED_BYTES MIB     /* of arrays, items and levels */
#define LOAD_NS_FOR_A_POINT 2000 /* planning an FFT of a prime size is this slow at worst */
#define MOST_IDLE_PLANS 64
#define MOST_IDLE_BYTES (256 * MIB)

/* Aliases of a format make the same key. */
static struct format_name spelt_out(const char *text)
{
    struct format format;
    struct format_name name = {""};
    if (format_parse(text, &format, &(struct error){0}) == 0)
        return format_name(format);
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

static void write_ports(const struct plan_request *request, FILE *stream)
{
    for (const struct input_request *input = request->inputs; input < request->inputs + request->input_count;
         input++) {
        fprintf(stream, "%s%c%s%c%s%c%s%c%a %a %" PRId64 " %d%c", input->name, 0,
                spelt_out(input->format).text, 0,
                *input->unit ? input->unit : signal_unit_name(UNIT_AMPLITUDE), 0, input->item, 0,
                input->rate_hz, input->center_hz, input->channels, input->channel_axis, 0);
        fprintf(stream, "%" PRId64 " %" PRId64 " %" PRId64 "%c", input->drop_first, input->drop_last,
                input->level_count, 0);
        if (input->level_count)
            fwrite(input->levels, sizeof(double), (size_t)input->level_count, stream);
    }
    for (int i = 0; i < request->output_count; i++)
        fprintf(stream, "%s%c%s%c", request->outputs[i].name, 0, spelt_out(request->outputs[i].format).text,
                0);
}

struct plan_key plan_key_make(const struct plan_request *request, const void *arrays, size_t array_bytes)
{
    struct plan_key key = {0};
    size_t bytes = array_bytes;
    for (int i = 0; i < request->input_count; i++)
        bytes += strnlen(request->inputs[i].item, MOST_KEYED_BYTES + 1) +
                 (size_t)request->inputs[i].level_count * sizeof(double);
    bool is_short = bytes <= MOST_KEYED_BYTES && strnlen(request->chain, MOST_CHAIN_BYTES) < MOST_CHAIN_BYTES;
    FILE *stream = is_short ? open_memstream(&key.bytes, &key.count) : NULL;
    if (!stream)
        return key;
    fprintf(stream, "%s%c%d %d %d%c", request->chain, 0, request->input_count, request->output_count,
            request->array_count, 0);
    write_ports(request, stream);
    if (array_bytes)
        fwrite(arrays, 1, array_bytes, stream);
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        key.count = 0;
    return key;
}

int64_t cached_plan_bytes(const struct cached_plan *cached)
{
    return cached->shared.bytes + (int64_t)cached->key.count + plan_bytes(cached->plan);
}

static void evict(struct daemon *daemon, struct cached_plan *cached)
{
    list_remove(&cached->link);
    sharing_withdraw(&daemon->pool, &cached->shared);
    plan_destroy(cached->plan);
    free(cached->key.bytes);
    free(cached);
}

static bool is_idle(const struct cached_plan *cached)
{
    return cached->references == 0 && !cached->shared.is_warm;
}

static void trim(struct daemon *daemon, int most_plans)
{
    int64_t bytes = 0;
    for (struct list *link = daemon->plans.previous, *older; link != &daemon->plans; link = older) {
        struct cached_plan *cached = CONTAINER_OF(link, struct cached_plan, link);
        older = link->previous;
        if (!is_idle(cached))
            continue;
        bytes += cached_plan_bytes(cached);
        if (cached->key.count == 0 || --most_plans < 0 || bytes > MOST_IDLE_BYTES)
            evict(daemon, cached);
    }
}

struct cached_plan *plan_cache_find(struct daemon *daemon, struct plan_key key)
{
    list_for_each (link, &daemon->plans) {
        struct cached_plan *cached = CONTAINER_OF(link, struct cached_plan, link);
        if (key.count && cached->key.count == key.count &&
            memcmp(cached->key.bytes, key.bytes, key.count) == 0) {
            cached->references++;
            return cached;
        }
    }
    return NULL;
}

struct cached_plan *plan_cache_add(struct daemon *daemon, struct plan_key key, struct plan *plan,
                                   int image_fd, int64_t image_bytes)
{
    /* Someone else may have asked for the same while this was compiling. */
    struct cached_plan *twin = plan_cache_find(daemon, key), *cached = twin ? NULL : malloc(sizeof *cached);
    if (!cached) {
        free(key.bytes);
        plan_destroy(plan);
        close(image_fd);
        return twin;
    }
    *cached = (struct cached_plan){.key = key, .plan = plan, .references = 1};
    list_init(&cached->link);
    list_move_last(&daemon->plans, &cached->link);
    sharing_add(&daemon->pool, &cached->shared, image_fd, image_bytes, true);
    for (int k = 0; k < plan->graph.count; k++)
        cached->shared.load_ns += plan->graph.stages[k].fft_size * LOAD_NS_FOR_A_POINT;
    return cached;
}

void plan_cache_release(struct daemon *daemon, struct cached_plan *cached)
{
    if (--cached->references > 0)
        return;
    list_move_last(&daemon->plans, &cached->link);
    trim(daemon, MOST_IDLE_PLANS);
}

static void warm(struct daemon *daemon, struct named_chain *chain)
{
    struct error error = {.text = "out of memory"};
    struct plan_request request = named_chain_request(chain);
    struct cached_plan *cached = NULL;
    /* After a reload, the workspace may still be smaller than the file says. */
    bool fits = job_check_plan(chain->plan, daemon->pool.options.array_bytes, &error) == 0;
    int fd = fits ? memfd_from_bytes(chain->image, (size_t)chain->image->bytes, &error) : -1;
    if (fd >= 0) {
        cached =
            plan_cache_add(daemon, plan_key_make(&request, NULL, 0), chain->plan, fd, chain->image->bytes);
        chain->plan = NULL;
    }
    free(chain->image);
    chain->image = NULL;
    if (!cached) {
        log_line(LOG_WARNING, "the chain %s cannot be kept warm: %s", chain->name, error.text);
        return;
    }
    sharing_set_warm(&daemon->pool, &cached->shared, true);
    cached->references--;
}

static void cool_all(struct daemon *daemon)
{
    list_for_each (link, &daemon->plans)
        sharing_set_warm(&daemon->pool, &CONTAINER_OF(link, struct cached_plan, link)->shared, false);
}

void plan_cache_warm(struct daemon *daemon)
{
    cool_all(daemon);
    for (int i = 0; i < daemon->config->chains.count; i++)
        warm(daemon, &daemon->config->chains.chains[i]);
    trim(daemon, MOST_IDLE_PLANS);
}

void plan_cache_clear(struct daemon *daemon)
{
    cool_all(daemon);
    trim(daemon, 0);
}
