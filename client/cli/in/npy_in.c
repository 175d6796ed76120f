/* An .npy file as input. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/files/npy.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/reorder.h"
#include "syntax/chain.h"

#define PLAUSIBLE_CHANNELS 64

/* In our order. An array that lacks the first, or has none of an item's, counts as having one of length 1. */
enum axis {
    AXIS_RECORD,
    AXIS_TIME,
    AXIS_ITEM, /* the first of an item's */
};

struct axis_names {
    char names[NPY_MOST_RANK + 1][sizeof((struct input_axis *)0)->name];
    int count;
};

static int split_names(const char *list, struct axis_names *names, struct error *error)
{
    names->count = 0;
    for (size_t length; *(list += strspn(list, ", ")) && names->count <= NPY_MOST_RANK; list += length) {
        char *name = names->names[names->count];
        length = strcspn(list, ", ");
        if (length >= sizeof *names->names || strspn(list, NAME_LETTERS) < length)
            return error_set(error, -EINVAL, "--axes: a name is up to %zu letters, digits and underscores",
                             sizeof *names->names - 1);
        snprintf(name, sizeof *names->names, "%.*s", (int)length, list);
        for (int i = 0; i < names->count; i++)
            if (strcmp(name, names->names[i]) == 0)
                return error_set(error, -EINVAL, "--axes names %s twice", name);
        names->count++;
    }
    return 0;
}

static int choose_names(const char *given, bool insists, const struct npy *npy, struct axis_names *names,
                        struct error *error)
{
    if (given && split_names(given, names, error) < 0)
        return error->code;
    if (given && (insists || names->count == npy->rank))
        return 0;
    if (npy->rank == 2 && npy->shape[1] > max64(npy->shape[0], PLAUSIBLE_CHANNELS))
        return error_set(error, -EINVAL,
                         "its shape (%" PRId64 ", %" PRId64 ") looks transposed; say --axes channel,time, "
                         "record,time or time,channel",
                         npy->shape[0], npy->shape[1]);
    return split_names(npy->rank < 2 ? "time" : "time,channel", names, error);
}

/* Puts each of the file's axes in its place. */
static int lay_out(struct input *input, const struct npy *npy, const struct axis_names *names,
                   struct layout *layout, struct error *error)
{
    bool has_time = false;
    *layout = (struct layout){.rank = AXIS_ITEM + 1, .shape = {1, 1, 1}};
    for (int i = 0; i < names->count && names->count == npy->rank; i++) {
        const char *name = names->names[i];
        int axis = strcmp(name, "record") == 0 ? AXIS_RECORD
                   : strcmp(name, "time") == 0 ? AXIS_TIME
                                               : AXIS_ITEM + input->axis_count;
        if (axis == REORDER_MOST_AXES)
            return error_set(error, -EINVAL, "an item can have at most %d axes, beside record and time",
                             MOST_ITEM_AXES);
        if (axis != AXIS_TIME && npy->shape[i] == 0)
            return error_set(error, -EINVAL, "it has no %ss", name);
        layout->shape[axis] = npy->shape[i];
        layout->strides[axis] = npy_stride(npy, i);
        layout->rank = (int)max64(layout->rank, axis + 1);
        has_time |= axis == AXIS_TIME;
        input->has_record_axis |= axis == AXIS_RECORD;
        if (axis >= AXIS_ITEM) {
            input->axes[input->axis_count].length = npy->shape[i];
            memcpy(input->axes[input->axis_count++].name, name, sizeof input->axes->name);
        }
    }
    if (!has_time)
        return error_set(
            error, -EINVAL,
            "it has %d axes; name each with --axes: one time, perhaps one record, and any others as you "
            "like, such as channel",
            npy->rank);
    input->has_channel_axis = input->axis_count > 0;
    if (input->axis_count == 1 && strcmp(input->axes->name, "channel") == 0)
        input->axis_count = 0;
    return 0;
}

static int choose_format(struct input *input, const struct npy *npy, struct error *error)
{
    bool is_complex = npy->kind == 'c';
    if (npy->kind == 'b' || (npy->element_bytes == 8 && strchr("iu", npy->kind)))
        return error_set(error, -EINVAL,
                         "booleans and 64-bit integers are not samples; save it as float32 or int16");
    snprintf(input->format, sizeof input->format, "%c%c%d_%ce", is_complex ? 'c' : 'r',
             is_complex ? 'f' : npy->kind, npy->element_bytes * (is_complex ? 4 : 8),
             npy->big_endian ? 'b' : 'l');
    input->format_is_certain = true;
    return 0;
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    struct npy npy;
    struct axis_names names;
    struct layout layout;
    if (npy_read_header(input->fd, &npy, error) < 0 ||
        choose_names(asked->axes, asked->insists, &npy, &names, error) < 0 ||
        lay_out(input, &npy, &names, &layout, error) < 0 || choose_format(input, &npy, error) < 0)
        return error->code;
    if (!input->is_pipe && input->file.st_size - npy.header_bytes < npy.data_bytes)
        return error_set(error, -EINVAL,
                         "it is cut short: its header promises %" PRId64 " bytes, but %" PRId64 " follow",
                         npy.data_bytes, (int64_t)input->file.st_size - npy.header_bytes);
    input->records = layout.shape[AXIS_RECORD];
    input->record_bytes = npy.data_bytes / input->records;
    input->channels = layout.shape[layout.rank - 1];
    input->granule = npy.element_bytes;
    input->data_offset = input->pipe_offset = npy.header_bytes;
    return reorder_if_needed(input, &layout, error);
}

static bool is_at_start(const char *start, int64_t bytes)
{
    return bytes >= NPY_MAGIC_BYTES && memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) == 0;
}

const struct reader npy_reader = {"an .npy file", is_at_start, describe};
