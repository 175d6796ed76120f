#include "daemon/supervisor/plans.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "daemon/supervisor/plan_wire.h"
#include "kernels/ops/table.h"

/* A first try is brief, since it turns into a draft past this many bytes of coefficients. So a refusal comes
 * before the slow arithmetic, and quick plans never queue behind slow ones. */
#define DRAFT_PAST_BYTES (8 * MIB)

static const struct {
    int overall, for_a_user;
} most_compiling[COMPILE_KINDS] = {[COMPILE_FIRST_TRY] = {5, 2}, [COMPILE_SLOW] = {2, 1}};

struct compilation {
    struct list link;
    uv_work_t work;
    enum compile_kind kind;
    bool is_running;
    atomic_bool is_cancelled;
    struct daemon *daemon;
    struct client *client; /* NULL once it has gone, or given up */
    struct user *user;
    uint64_t id;
    int64_t counted_bytes;

    /* The request, and the copies that keep it valid. */
    struct decoded_plan decoded;
    struct mapping mapping;
    char *tail;
    struct named_chain named;
    struct plan_key key;

    /* The outcome. */
    int status;
    struct plan *plan;
    int image_fd; /* -1 for a draft */
    int64_t image_bytes;
    struct error error;
};

/* ---- Holds ---- */

void plan_hold_release(struct daemon *daemon, struct plan_hold *hold)
{
    if (!hold || --hold->references > 0)
        return;
    quota_give(&daemon->quota, hold->user, RESOURCE_PLANS, 1);
    quota_give(&daemon->quota, hold->user, RESOURCE_PLAN_BYTES, cached_plan_bytes(hold->cached));
    last_batch_release(&hold->last_batch);
    plan_cache_release(daemon, hold->cached);
    free(hold);
}

struct plan_hold *plan_hold_find(struct client *client, uint64_t id, struct error *error)
{
    uint64_t *found = id_map_find(&client->plans, id);
    if (!found) {
        error_format(error, -EBADF, "the request names a plan that this client does not have");
        return NULL;
    }
    struct plan_hold *hold = CONTAINER_OF(found, struct plan_hold, id);
    hold->references++;
    return hold;
}

static int hold_plan(struct client *client, uint64_t id, struct cached_plan *cached, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct plan_hold *hold = malloc(sizeof *hold);
    int status = hold ? job_check_plan(cached->plan, daemon->pool.options.array_bytes, error)
                      : daemon_out_of_memory(error);
    if (status < 0 || quota_take_sized(&daemon->quota, client->user, RESOURCE_PLANS, RESOURCE_PLAN_BYTES,
                                       cached_plan_bytes(cached), error) < 0) {
        free(hold);
        return error->code;
    }
    *hold = (struct plan_hold){.id = id, .cached = cached, .user = client->user, .references = 1};
    cached->references++;
    status = client_name_object(&client->plans, &hold->id, error);
    if (status < 0)
        plan_hold_release(daemon, hold);
    return status;
}

/* Takes over the reference to `cached`. */
static int grant(const struct compilation *compilation, struct cached_plan *cached, struct error *error)
{
    struct client *client = compilation->client;
    uint64_t id = compilation->id;
    struct daemon *daemon = client->daemon;
    void *tail;
    size_t tail_bytes;
    struct wire_plan_info info =
        plan_wire_describe(cached->plan, compilation->decoded.request.chain, &tail, &tail_bytes);
    info.memory_bytes = cached_plan_bytes(cached);
    int status = tail ? hold_plan(client, id, cached, error) : daemon_out_of_memory(error);
    if (status == 0)
        channel_send(client->channel, &(struct wire_message){.type = WIRE_REPLY,
                                                             .id = id,
                                                             CLIENT_BODY(client, info, input_count),
                                                             .tail = tail,
                                                             .tail_bytes = tail_bytes});
    plan_cache_release(daemon, cached);
    free(tail);
    return status;
}

/* ---- Compiling ---- */

static void uncount(struct compilation *compilation)
{
    if (!compilation->counted_bytes)
        return;
    quota_give(&compilation->daemon->quota, compilation->user, RESOURCE_PLANS, 1);
    quota_give(&compilation->daemon->quota, compilation->user, RESOURCE_PLAN_BYTES,
               compilation->counted_bytes);
    compilation->counted_bytes = 0;
}

static void destroy(struct compilation *compilation)
{
    uncount(compilation);
    list_remove(&compilation->link);
    mapping_close(&compilation->mapping);
    plan_destroy(compilation->plan);
    free(compilation->tail);
    free(compilation->named.chain);
    free(compilation->key.bytes);
    free(compilation);
}

static bool is_cancelled(const void *compilation)
{
    return ((const struct compilation *)compilation)->is_cancelled;
}

static void compile(uv_work_t *work)
{
    struct compilation *compilation = CONTAINER_OF(work, struct compilation, work);
    struct plan_request *request = &compilation->decoded.request;
    struct plan_image *image = NULL;
    request->effort =
        (struct effort){.is_cancelled = is_cancelled,
                        .caller = compilation,
                        .draft_past_bytes = compilation->kind == COMPILE_SLOW ? 0 : DRAFT_PAST_BYTES};
    compilation->image_fd = -1;
    compilation->status = plan_compile(request, &compilation->plan, &image, &compilation->error);
    if (!image)
        return;
    compilation->image_bytes = image->bytes;
    compilation->image_fd = memfd_from_bytes(image, (size_t)image->bytes, &compilation->error);
    if (compilation->image_fd < 0)
        compilation->status = compilation->image_fd;
    free(image);
}

static int deliver(struct compilation *compilation, struct error *error)
{
    uncount(compilation);
    struct cached_plan *cached = plan_cache_add(compilation->daemon, compilation->key, compilation->plan,
                                                compilation->image_fd, compilation->image_bytes);
    compilation->key = (struct plan_key){0};
    compilation->plan = NULL;
    if (!cached)
        return daemon_out_of_memory(error);
    if (compilation->client)
        return grant(compilation, cached, error);
    plan_cache_release(compilation->daemon, cached);
    return 0;
}

static void start_compilations(struct daemon *daemon);

/* Returns 1 if the draft has passed, and so is queued for its slow compile. */
static int judge_draft(struct compilation *compilation, struct error *error)
{
    if (!compilation->client)
        return 0;
    if (job_check_plan(compilation->plan, compilation->daemon->pool.options.array_bytes, error) < 0)
        return error->code;
    plan_destroy(compilation->plan);
    compilation->plan = NULL;
    compilation->kind = COMPILE_SLOW;
    return 1;
}

static void on_compiled(uv_work_t *work, int queue_status)
{
    (void)queue_status;
    struct compilation *compilation = CONTAINER_OF(work, struct compilation, work);
    struct daemon *daemon = compilation->daemon;
    struct error *error = &compilation->error;
    int status = compilation->status;
    compilation->is_running = false;
    daemon->compiling[compilation->kind]--;
    compilation->user->compiling[compilation->kind]--;
    if (status == 0)
        status = compilation->image_fd < 0 ? judge_draft(compilation, error) : deliver(compilation, error);
    if (status < 0 && compilation->client)
        client_send_error(compilation->client, compilation->id, error);
    if (status <= 0)
        destroy(compilation);
    start_compilations(daemon);
}

static void start_compilations(struct daemon *daemon)
{
    list_for_each (link, &daemon->compilations) {
        struct compilation *compilation = CONTAINER_OF(link, struct compilation, link);
        enum compile_kind kind = compilation->kind;
        if (compilation->is_running || daemon->compiling[kind] == most_compiling[kind].overall ||
            compilation->user->compiling[kind] == most_compiling[kind].for_a_user)
            continue;
        compilation->is_running = true;
        compilation->user->compiling[kind]++;
        daemon->compiling[kind]++;
        uv_queue_work(daemon->loop, &compilation->work, compile, on_compiled);
    }
}

/* ---- Requests ---- */

/* A configured chain hides an operator of its name. One word that is neither, nor an input, can only have
 * been meant as a configured chain. */
static int find_named(const struct chain_list *list, const struct plan_request *request,
                      const struct named_chain **named, struct error *error)
{
    const char *word = request->chain;
    struct suggestion suggestion = {.typed = word};
    for (int i = 0; i < list->count; i++) {
        *named = &list->chains[i];
        if (strcmp(word, (*named)->name) == 0)
            return 0;
        suggestion_offer(&suggestion, (*named)->name);
    }
    *named = NULL;
    for (int i = 0; i < request->input_count; i++)
        if (strcmp(word, request->inputs[i].name) == 0)
            return 0;
    if (list->count == 0 || !*word || strpbrk(word, SPACE "|=;(") ||
        op_find(&(struct suggestion){.typed = word}, error))
        return 0;
    error_append(error, " It is not a configured chain either");
    return suggestion_append(&suggestion, error);
}

static void take_defaults(struct plan_request *request, const struct named_chain *named)
{
    struct input_request *input = request->inputs;
    request->chain = named->chain;
    if (!*input->format)
        input->format = named->format.text;
    if (input->rate_hz == 0)
        input->rate_hz = named->rate_hz;
    if (input->center_hz == 0)
        input->center_hz = named->center_hz;
    if (input->channels == 0 && !*input->item)
        input->channels = named->channels;
    for (struct output_request *output = request->outputs; output < request->outputs + request->output_count;
         output++)
        if (!*output->name && !*output->format)
            output->format = named->out_format.text;
}

static int apply_named(struct compilation *compilation, struct error *error)
{
    struct plan_request *request = &compilation->decoded.request;
    const struct named_chain *found;
    if (find_named(&compilation->daemon->config->chains, request, &found, error) < 0)
        return error->code;
    if (found) {
        compilation->named = *found;
        if (!(compilation->named.chain = strdup(found->chain)))
            return daemon_out_of_memory(error);
        take_defaults(request, &compilation->named);
    }
    for (int i = 0; i < request->input_count; i++)
        request->inputs[i].channels = max64(request->inputs[i].channels, 1);
    return 0;
}

static int read_request(struct compilation *compilation, struct wire_message *message, struct error *error)
{
    struct decoded_plan *decoded = &compilation->decoded;
    if (wire_map_tail(message, &compilation->mapping, WIRE_MOST_TAIL_BYTES, error) < 0)
        return error->code;
    if (!compilation->mapping.data) {
        if (!(compilation->tail = malloc(message->tail_bytes + 1)))
            return daemon_out_of_memory(error);
        message->tail = memcpy(compilation->tail, message->tail, message->tail_bytes);
    }
    if (plan_wire_decode(message, decoded, error) < 0 || apply_named(compilation, error) < 0)
        return error->code;
    compilation->key = plan_key_make(&decoded->request, decoded->array_bytes, decoded->array_byte_count);
    return 0;
}

int plans_handle_add(struct client *client, struct wire_message *message, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct compilation *compilation = malloc(sizeof *compilation);
    if (!compilation)
        return daemon_out_of_memory(error);
    *compilation =
        (struct compilation){.daemon = daemon, .client = client, .user = client->user, .id = message->id};
    list_init(&compilation->link);

    int status = read_request(compilation, message, error);
    int64_t bytes = (int64_t)(sizeof *compilation + message->tail_bytes + compilation->key.count);
    struct cached_plan *cached = status < 0 ? NULL : plan_cache_find(daemon, compilation->key);
    if (cached)
        status = grant(compilation, cached, error);
    else if (status == 0)
        status =
            quota_take_sized(&daemon->quota, client->user, RESOURCE_PLANS, RESOURCE_PLAN_BYTES, bytes, error);
    if (cached || status < 0) {
        destroy(compilation);
        return status;
    }
    compilation->counted_bytes = bytes;
    list_move_last(&daemon->compilations, &compilation->link);
    start_compilations(daemon);
    return 0;
}

static void drop(struct client *client, uint64_t *id)
{
    id_map_remove(&client->plans, *id);
    plan_hold_release(client->daemon, CONTAINER_OF(id, struct plan_hold, id));
}

/* Those of the plan `id`, or all of the client's if that is NULL. Returns whether there were any. */
static bool cancel_compilations(struct client *client, const uint64_t *id)
{
    bool found = false;
    list_for_each (link, &client->daemon->compilations) {
        struct compilation *compilation = CONTAINER_OF(link, struct compilation, link);
        if (compilation->client != client || (id && compilation->id != *id))
            continue;
        compilation->client = NULL;
        compilation->is_cancelled = found = true;
        if (!compilation->is_running)
            destroy(compilation);
    }
    return found;
}

int plans_handle_drop(struct client *client, struct wire_message *message, struct error *error)
{
    uint64_t *id = id_map_find(&client->plans, message->id);
    if (id)
        drop(client, id);
    else if (cancel_compilations(client, &message->id))
        return error_set(error, -ECANCELED, "the plan was dropped before it was ready");
    return 0;
}

void plans_forget_client(struct client *client)
{
    for (uint64_t *id; (id = id_map_any(&client->plans));)
        drop(client, id);
    cancel_compilations(client, NULL);
}
