#include "client/cli/transfer/listen.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/say.h"
#include "client/cli/common/session.h"
#include "client/cli/transfer/open_input.h"

#define PREFIX "source:"
#define MOST_ITEMS 0x1p60L

const char *listen_source_name(const char *path)
{
    if (!path || strncmp(path, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    char meta[PATH_MAX]; /* of a recording that goes by its base name */
    name_in_pair(path, SIGMF_META, meta);
    return access(path, F_OK) == 0 || access(meta, F_OK) == 0 ? NULL : path + strlen(PREFIX);
}

/* ---- The description ---- */

static void take_description(struct input *input, const struct gpudsp_source_info *info)
{
    const struct gpudsp_input *given = info->input;
    if (!*input->format)
        snprintf(input->format, sizeof input->format, "%s", given->format);
    if (input->origins[FACT_RATE] != FROM_OPTION)
        input->rate_hz = given->rate;
    if (input->origins[FACT_CENTER] != FROM_OPTION)
        input->center_hz = given->center;
    if (input->channels == 0) {
        input->channels = given->channels;
        input->has_channel_axis = given->channel_axis;
        input->item = given->item ? strdup(given->item) : NULL;
    }
    if (input->level_count == 0) {
        input->level_count = (int)min64((int64_t)given->level_count, MOST_LEVELS);
        memcpy(input->levels, given->levels, (size_t)input->level_count * sizeof *input->levels);
    }
    input->sigmf.unit = given->unit;
    input->utc_ns = info->utc_ns;
}

static void forget_source(struct input *input)
{
    free(input->state);
}

int listen_open(struct input *input, const struct options *options, const char *path, struct error *error)
{
    static const struct contents none = {.close = forget_source};
    struct gpudsp_source_info *info = NULL;
    gpudsp_client *client = NULL;
    if (input_open(input, &options->inputs, 0, NULL, error) < 0)
        return EXIT_USAGE;
    if (options->inputs.plain.iq || options->inputs.plain.skip.is_given) {
        error_format(error, -EINVAL, "--iq and --skip are for 'gpudsp source', and not for its listeners");
        return EXIT_USAGE;
    }
    int status = session_connect_shared(options, &client, error);
    int code = status ? 0 : gpudsp_source_find(client, listen_source_name(path), &info);
    if (code < 0)
        status = session_fail(code, error);
    gpudsp_close(client);
    if (!info)
        return code == -ENOENT ? EXIT_USAGE : status;
    input->name = path;
    input->source_name = listen_source_name(path);
    input->contents = &none;
    input->state = info;
    input->is_pipe = true;
    input->range = (struct range){0};
    take_description(input, info);
    return EXIT_SUCCESS;
}

/* ---- The range ---- */

/* The packs in a span of time or of items; or for a time of day, those before it. */
static int count_packs(const struct input *input, struct mark mark, double rate_hz, int64_t *packs,
                       struct error *error)
{
    long double items = (long double)mark.items;
    if (mark.unit != MARK_ITEMS && rate_hz <= 0)
        return error_set(error, -EINVAL, "a time needs its sample rate; give --rate, or a count of items");
    if (mark.unit == MARK_UTC && !input->utc_ns)
        return error_set(error, -EINVAL, "%s does not say when it began; give seconds or items", input->name);
    if (mark.unit != MARK_ITEMS)
        items = rate_hz * (mark.unit == MARK_UTC ? (long double)(mark.utc_ns - input->utc_ns) / SECOND_NS
                                                 : mark.seconds);
    *packs = llroundl(fmaxl(-MOST_ITEMS, fminl(ceill(roundl(items) / input->pack_items), MOST_ITEMS)));
    return 0;
}

static int find_start(const struct input *input, struct mark mark, double rate_hz, struct gpudsp_job *job,
                      struct error *error)
{
    const struct gpudsp_source_info *info = input->state;
    if (count_packs(input, mark, rate_hz, &job->source_start, error) < 0)
        return -EINVAL;
    job->source_whence = mark.is_from_end ? GPUDSP_FROM_NOW : GPUDSP_FROM_FIRST;
    job->source_start *= mark.is_from_end ? -1 : 1;
    int64_t start = job->source_start + (mark.is_from_end ? info->next : 0);
    if (start < info->oldest && info->oldest > 0)
        say_warning("--start is %" PRId64
                    " items before the oldest that %s keeps, so the output starts later",
                    (info->oldest - start) * input->pack_items, input->name);
    return 0;
}

static int find_count(const struct input *input, struct mark mark, double rate_hz, struct gpudsp_job *job,
                      struct error *error)
{
    const struct gpudsp_source_info *info = input->state;
    if (count_packs(input, mark, rate_hz, &job->source_count, error) < 0)
        return -EINVAL;
    if (mark.unit == MARK_UTC) {
        job->source_start =
            max64(info->oldest, job->source_start + (job->source_whence == GPUDSP_FROM_NOW ? info->next : 0));
        job->source_whence = GPUDSP_FROM_FIRST;
        job->source_count -= job->source_start;
    }
    return job->source_count > 0 && !mark.is_from_end
               ? 0
               : error_set(error, -ERANGE, "the range ends before it has one item");
}

int listen_make_job(const struct input *input, const struct options *options, double rate_hz,
                    struct gpudsp_job *job, struct error *error)
{
    const struct range *own = &options->inputs.named->range, *plain = &options->inputs.plain.range;
    struct mark start = own->start.unit ? own->start : plain->start;
    struct mark duration = own->duration.unit ? own->duration : plain->duration;
    job->source = input->source_name;
    if (start.unit && find_start(input, start, rate_hz, job, error) < 0)
        error_prefix(error, "--start: ");
    else if (duration.unit && find_count(input, duration, rate_hz, job, error) < 0)
        error_prefix(error, "--duration: ");
    else
        return 0;
    return error->code;
}
