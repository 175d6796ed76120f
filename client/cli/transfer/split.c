#include "client/cli/transfer/split.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/suggest.h"
#include "client/cli/files/pattern.h"
#include "client/cli/transfer/selection.h"

#define MOST_FILES 65536

int split_check_usage(const struct options *options, const char *output_path, struct error *error)
{
    const struct side_options *side = &options->outputs;
    if (!options->split || options->out_dir || (output_path && strstr(output_path, PATTERN_MARK)))
        return 0;
    for (int i = 0; i < side->named_count; i++)
        if (strstr(side->named[i].path, PATTERN_MARK))
            return 0;
    const char *path = output_path ? output_path : side->named->path;
    if (strcmp(path, "-") == 0)
        return error_set(error, -EINVAL,
                         "--split writes many files, so they cannot go to standard output; give a name such "
                         "as '" PATTERN_MARK ".wav'");
    return error_set(error, -EINVAL,
                     "--split needs " PATTERN_MARK " where each coordinate is to go, and %s has none", path);
}

/* As `axis=` does: the last of that name, or else a position. */
static int find_axis(const struct gpudsp_port *port, const char *word, struct error *error)
{
    struct suggestion suggestion = {.typed = word};
    if (port->rank == 0)
        return error_set(error, -EINVAL, "the output has no axis but time");
    for (int i = port->rank - 1; i >= 0; i--) {
        if (strcmp(word, gpudsp_port_axis(port, i)->name) == 0)
            return i;
        suggestion_offer(&suggestion, gpudsp_port_axis(port, i)->name);
    }
    char *end;
    long position = strtol(word, &end, 10);
    if (*end || isspace((unsigned char)*word)) {
        error_format(error, -EINVAL, "unknown axis '%.40s'", word);
        suggestion_append(&suggestion, error);
        return -EINVAL;
    }
    if (position < -port->rank || position >= port->rank)
        return error_set(error, -EINVAL, "there is no axis at position %.40s; those of an item are 0 to %d",
                         word, port->rank - 1);
    return (int)modulo(position, port->rank);
}

/* All but the frequencies. A table of peaks stays one, unless its own last two axes are cut. */
static struct slice slice_of(const struct slices *slices, int64_t index)
{
    struct slice slice = {slices, index, *slices->whole};
    slice.port.item_bytes /= (size_t)slices->count;
    slice.port.item_samples /= slices->count;
    slice.port.item = "";
    slice.port.rank--;
    if (slices->axis >= slices->whole->rank - 2)
        slice.port.searched_rank = 0;
    for (int i = 0; i < slice.port.rank + slice.port.searched_rank; i++)
        slice.axes[i] = *gpudsp_port_axis(slices->whole, slices_whole_axis(slices, i));
    return slice;
}

static int list_slices(struct slices *slices, struct error *error)
{
    if ((slices->axis = find_axis(slices->whole, slices->axis_word, error)) < 0)
        return error->code;
    const struct gpudsp_axis *axis = gpudsp_port_axis(slices->whole, slices->axis);
    if (axis->length > MOST_FILES)
        return error_set(error, -E2BIG,
                         "the axis '%s' would make %" PRId64
                         " files, and the limit is %d; keep fewer indices with 'select'",
                         axis->name, axis->length, MOST_FILES);
    slices->list = calloc((size_t)axis->length, sizeof *slices->list);
    slices->paths = calloc((size_t)axis->length, sizeof *slices->paths);
    if (!slices->list || !slices->paths)
        return error_out_of_memory(error);
    slices->count = axis->length;
    for (int64_t i = 0; i < slices->count; i++)
        slices->list[i] = slice_of(slices, i);
    return 0;
}

/* With --out-dir the name is made of the user's folder and input, in which {} means nothing. */
static int name_slices(struct slices *slices, const struct options *options, const char *pattern,
                       struct error *error)
{
    size_t from = options->out_dir ? (size_t)(strrchr(pattern, *PATTERN_MARK) - pattern) : 0;
    double *coordinates = malloc((size_t)slices->count * sizeof *coordinates);
    if (!coordinates)
        return error_out_of_memory(error);
    gpudsp_port_coordinates(slices->whole, slices->axis, coordinates);
    for (int64_t i = 0; i < slices->count; i++)
        coordinates[i] += gpudsp_port_axis(slices->whole, slices->axis)->origin;
    int status = pattern_fill(pattern, from, coordinates, slices->count, slices->paths, error);
    free(coordinates);
    return status;
}

/* The others are spared the planning that it takes to find them. */
static bool tells_frequencies(enum file_kind kind)
{
    return kind == FILE_SIGMF || kind == FILE_SIGMF_ARCHIVE || kind == FILE_CSV || kind == FILE_PNG;
}

int split_prepare(struct slices *slices, const struct options *options, gpudsp_client *client,
                  const struct chain *chain, const struct ports *ports, int output, struct error *error)
{
    const struct wanted_output *wanted = &ports->outputs[output];
    *slices = (struct slices){.whole = gpudsp_plan_output(ports->plan, output), .axis_word = options->split};
    if (!options->split || !strstr(wanted->path, PATTERN_MARK))
        return EXIT_SUCCESS;
    int status = EXIT_SUCCESS;
    if (list_slices(slices, error) < 0 || name_slices(slices, options, wanted->path, error) < 0)
        status = EXIT_USAGE;
    else if (tells_frequencies(wanted->type->kind))
        status = selection_describe(slices, client, chain, ports, wanted->name, error);
    if (status)
        error_prefix(error, "--split of %s: ", wanted->path);
    return status;
}

void split_release(struct slices *slices)
{
    for (int64_t i = 0; i < slices->count; i++)
        free(slices->paths[i]);
    free(slices->paths);
    free(slices->list);
    free(slices->item);
}
