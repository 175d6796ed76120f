#include "client/cli/share.h"

#include <string.h>
#include <zlib.h>

#include "base/io.h"

/* Of all that decides the output, as far as every host sees it alike. */
static uint32_t digest_job(const struct gpudsp_plan_info *info, const struct arrays *arrays,
                           const struct input *input, const struct options *options)
{
    const char *texts[] = {gpudsp_version(),       info->chain,
                           info->input_format,     info->output_format,
                           name_base(input->name), options->axes ? options->axes : ""};
    const double numbers[] = {info->input_rate,
                              info->input_center,
                              (double)info->input_item_bytes,
                              (double)input->length,
                              (double)input->records,
                              (double)input->file.st_mtime,
                              (double)input->sidecar.st_mtime,
                              (double)input->file.st_mtim.tv_nsec,
                              (double)options->part.count};
    uLong hash = crc32_z(0, (const void *)numbers, sizeof numbers);
    unsigned char start[16 * KIB];
    hash = crc32_z(hash, start, (size_t)max64(0, io_read_all_at(input->fd, start, sizeof start, 0)));
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        hash = crc32_z(hash, (const void *)texts[i], strlen(texts[i]) + 1);
    for (const struct gpudsp_array *array = arrays->list; array < arrays->list + arrays->count; array++) {
        size_t bytes = sizeof(double) * (array->is_complex ? 2 : 1);
        for (int i = 0; i < array->rank; i++)
            bytes *= (size_t)array->shape[i];
        hash = crc32_z(hash, (const void *)array->shape, sizeof array->shape);
        hash = crc32_z(hash, (const void *)array->values, bytes);
    }
    return (uint32_t)hash;
}

static int64_t border(int64_t total, int64_t index, int64_t count)
{
    return (int64_t)((int128)total * index / count);
}

static int check_splittable(const struct gpudsp_plan_info *info, const struct input *input,
                            struct error *error)
{
    if (input->is_pipe || input->length < 0)
        return error_set(error, -EINVAL, "--part needs a file whose length is known, and %s is not one",
                         input->name);
    if (info->output_per_input == 0 && input->records == 1)
        return error_set(error, -EINVAL,
                         "--part cannot split a chain that reduces the whole record to one item; give "
                         "average= or count= a number, "
                         "and then combine the rows with 'integrate count=all' in a second run");
    return 0;
}

int share_take(const struct options *options, const struct chain *chain, struct gpudsp_job *job,
               struct input *input, struct part *part, struct error *error)
{
    struct rank rank = options->part;
    const struct gpudsp_plan_info *info = gpudsp_plan_info(job->plan);
    if (check_splittable(info, input, error) < 0)
        return EXIT_USAGE;
    int64_t length = gpudsp_plan_output_length(job->plan, input->length);
    if (length < 0)
        return session_fail(length, error);
    int64_t total = input->records > 1 ? input->records : length,
            first = border(total, rank.index, rank.count);
    int64_t count = border(total, rank.index + 1, rank.count) - first;
    int64_t unit_bytes =
        multiply_saturating(input->records > 1 ? length : 1, (int64_t)info->output_item_bytes);
    *part = (struct part){rank.index, rank.count, digest_job(info, &chain->arrays, input, options),
                          multiply_saturating(first, unit_bytes), multiply_saturating(count, unit_bytes)};
    if (input->records > 1 || count == 0) {
        job->records = count;
        input_narrow(input, count ? first * input->length : 0, count * input->length);
        return EXIT_SUCCESS;
    }
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    job->output_first = first;
    job->output_count = count;
    int status = gpudsp_measure(job, &sizes);
    job->input_first = sizes.input_first;
    job->input_count = sizes.input_count;
    input_narrow(input, sizes.input_first, sizes.input_count);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}
