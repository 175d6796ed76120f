#include "client/cli/transfer/share.h"

#include <string.h>
#include <zlib.h>

#include "base/io.h"
#include "client/cli/common/session.h"

static uLong digest_text(uLong hash, const char *text)
{
    return crc32_z(hash, (const void *)(text ? text : ""), text ? strlen(text) + 1 : 1);
}

static uLong digest_input(uLong hash, const struct input *input, const struct gpudsp_port *port,
                          const char *axes)
{
    const double numbers[] = {port->rate,
                              port->center,
                              (double)port->item_bytes,
                              (double)input->length,
                              (double)input->records,
                              (double)input->first_item,
                              (double)input->drop_last,
                              (double)input->data_offset,
                              (double)input->file.st_mtime,
                              (double)input->sidecar.st_mtime,
                              (double)input->file.st_mtim.tv_nsec};
    const char *texts[] = {port->name, port->format, name_base(input->name), axes};
    unsigned char start[16 * KIB];
    hash = crc32_z(hash, (const void *)numbers, sizeof numbers);
    hash = crc32_z(hash, (const void *)input->levels, (size_t)input->level_count * sizeof *input->levels);
    hash = crc32_z(hash, start, (size_t)max64(0, io_read_all_at(input->fd, start, sizeof start, 0)));
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        hash = digest_text(hash, texts[i]);
    return hash;
}

/* Of all that decides the outputs, as far as every host sees it alike. */
static uint32_t digest_job(const struct ports *ports, const struct arrays *arrays,
                           const struct options *options)
{
    uLong hash = crc32_z(0, (const void *)&options->part.count, sizeof options->part.count);
    hash = digest_text(hash, gpudsp_version());
    hash = digest_text(hash, gpudsp_plan_info(ports->plan)->chain);
    hash = digest_text(hash, options->inputs.plain.axes);
    if (options->split)
        hash = digest_text(hash, options->split);
    for (int i = 0; i < ports->input_count; i++)
        hash = digest_input(hash, &ports->inputs[i], gpudsp_plan_input(ports->plan, i),
                            options->inputs.named[i].axes);
    for (int i = 0; i < ports->output_count; i++) {
        hash = digest_text(hash, gpudsp_plan_output(ports->plan, i)->name);
        hash = digest_text(hash, gpudsp_plan_output(ports->plan, i)->format);
    }
    for (const struct gpudsp_array *array = arrays->list; array < arrays->list + arrays->count; array++) {
        size_t bytes = sizeof(double) * (array->is_complex ? 2 : 1);
        for (int i = 0; i < array->rank; i++)
            bytes *= (size_t)array->shape[i];
        hash = crc32_z(hash, (const void *)array->shape, sizeof array->shape);
        hash = crc32_z(hash, (const void *)array->values, bytes);
    }
    return (uint32_t)hash;
}

/* This process's share of `total` things. */
static void take_share(struct rank rank, int64_t total, int64_t *first, int64_t *count)
{
    *first = (int64_t)((int128)total * rank.index / rank.count);
    *count = (int64_t)((int128)total * (rank.index + 1) / rank.count) - *first;
}

static int check_splittable(const struct ports *ports, struct error *error)
{
    for (const struct input *input = ports->inputs; input < ports->inputs + ports->input_count; input++)
        if (input->is_pipe || input->length < 0)
            return error_set(error, -EINVAL, "--part needs a file whose length is known, and %s is not one",
                             input->name);
    for (int i = 0; ports->inputs->records == 1 && i < ports->output_count; i++)
        if (gpudsp_plan_output(ports->plan, i)->per_input == 0)
            return error_set(error, -EINVAL,
                             "--part cannot split a chain that reduces the whole record to one item; give "
                             "average= or count= a number, "
                             "and then combine the rows with 'integrate count=all' in a second run");
    return 0;
}

/* A count of 0 would reach to the record's end, so nothing is asked for by starting there. */
static void narrow_port(struct gpudsp_job_port *port, int64_t first, int64_t count, int64_t length)
{
    port->first = count ? first : length;
    port->count = count;
}

static void share_records(struct rank rank, struct ports *ports, struct ports_job *job, struct part *parts)
{
    int64_t first, count;
    take_share(rank, ports->inputs->records, &first, &count);
    job->job.records = count;
    for (struct input *input = ports->inputs; input < ports->inputs + ports->input_count; input++)
        input_narrow(input, first * input->length, count * input->length);
    for (int i = 0; i < ports->output_count; i++) {
        int64_t record_bytes = multiply_saturating(job->output_sizes[i].length,
                                                   (int64_t)gpudsp_plan_output(ports->plan, i)->item_bytes);
        parts[i].first_byte = multiply_saturating(first, record_bytes);
        parts[i].bytes = multiply_saturating(count, record_bytes);
    }
}

static int share_items(struct rank rank, struct ports *ports, struct ports_job *job, struct part *parts,
                       struct error *error)
{
    for (int i = 0; i < ports->output_count; i++) {
        int64_t first, count, item_bytes = (int64_t)gpudsp_plan_output(ports->plan, i)->item_bytes;
        take_share(rank, job->output_sizes[i].length, &first, &count);
        narrow_port(&job->outputs[i], first, count, job->output_sizes[i].length);
        parts[i].first_byte = multiply_saturating(first, item_bytes);
        parts[i].bytes = multiply_saturating(count, item_bytes);
    }
    int status = ports_measure(job, error);
    for (int i = 0; status == EXIT_SUCCESS && i < ports->input_count; i++) {
        narrow_port(&job->inputs[i], job->input_sizes[i].first, job->input_sizes[i].count,
                    ports->inputs[i].length);
        input_narrow(&ports->inputs[i], job->inputs[i].first, job->inputs[i].count);
    }
    return status;
}

int share_take(const struct options *options, const struct chain *chain, struct ports *ports,
               struct ports_job *job, struct part *parts, struct error *error)
{
    struct rank rank = options->part;
    int status = check_splittable(ports, error) < 0 ? EXIT_USAGE : ports_measure(job, error);
    if (status)
        return status;
    uint32_t digest = digest_job(ports, &chain->arrays, options);
    for (int i = 0; i < ports->output_count; i++)
        parts[i] = (struct part){rank.index, rank.count, digest};
    if (ports->inputs->records == 1)
        return share_items(rank, ports, job, parts, error);
    share_records(rank, ports, job, parts);
    return EXIT_SUCCESS;
}
