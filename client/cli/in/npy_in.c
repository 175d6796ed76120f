/* An .npy file as input. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/suggest.h"
#include "client/cli/files/npy.h"
#include "client/cli/in/readers.h"

#define PLAUSIBLE_CHANNELS 64

enum axis {
    AXIS_RECORD,
    AXIS_TIME,
    AXIS_CHANNEL,
    AXES,
};

/* An array whose axes are in another order than ours is mapped, and gathered by this. */
struct layout {
    int64_t shape[AXES], strides[AXES];
    char *mapping;
};

/* Finds which of the file's axes is each of ours; -1 if it has none. */
static int read_axes(const char *given, const struct npy *npy, int *places, struct error *error)
{
    static const char *const names[] = {
        [AXIS_RECORD] = "record", [AXIS_TIME] = "time", [AXIS_CHANNEL] = "channel", NULL};
    char list[64], *rest;
    int count = 0;
    snprintf(list, sizeof list, "%s", given ? given : npy->rank < 2 ? "time" : "time,channel");
    places[AXIS_RECORD] = places[AXIS_TIME] = places[AXIS_CHANNEL] = -1;
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        int axis = suggest_choose(word, names, "axis in --axes", error);
        if (axis < 0 || places[axis] >= 0)
            return axis < 0 ? axis : error_set(error, -EINVAL, "--axes names %s twice", word);
        places[axis] = count++;
    }
    if (count != npy->rank || places[AXIS_TIME] < 0)
        return error_set(error, -EINVAL,
                         "it has %d axes; name each with --axes, from record, time and channel", npy->rank);
    if (!given && count == 2 && npy->shape[1] > max64(npy->shape[0], PLAUSIBLE_CHANNELS))
        return error_set(error, -EINVAL,
                         "its shape (%" PRId64 ", %" PRId64 ") looks transposed; say --axes channel,time, "
                         "record,time or time,channel",
                         npy->shape[0], npy->shape[1]);
    return 0;
}

static int64_t gather(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    (void)error;
    const struct layout *layout = input->state;
    const int64_t *shape = layout->shape, *strides = layout->strides;
    int64_t size = input->granule, first = (offset - input->data_offset) / size,
            row = first / shape[AXIS_CHANNEL];
    int64_t record = row / shape[AXIS_TIME], time = row % shape[AXIS_TIME],
            channel = first % shape[AXIS_CHANNEL];
    for (const char *end = to + bytes; to < end; to += size) {
        int64_t element =
            record * strides[AXIS_RECORD] + time * strides[AXIS_TIME] + channel * strides[AXIS_CHANNEL];
        memcpy(to, layout->mapping + input->data_offset + element * size, (size_t)size);
        channel = channel + 1 < shape[AXIS_CHANNEL] ? channel + 1 : 0;
        time = channel ? time : time + 1 < shape[AXIS_TIME] ? time + 1 : 0;
        record += !channel && !time;
    }
    /* With one record, no page is wanted twice. */
    if (shape[AXIS_RECORD] == 1)
        madvise(layout->mapping, (size_t)input->file.st_size, MADV_DONTNEED);
    return bytes;
}

static void unmap(struct input *input)
{
    munmap(((struct layout *)input->state)->mapping, (size_t)input->file.st_size);
    free(input->state);
}

static int map_if_reordered(struct input *input, struct layout layout, struct error *error)
{
    static const struct source gathered = {gather, unmap};
    bool in_order = true;
    int64_t stride = 1;
    for (int axis = AXIS_CHANNEL; axis >= 0; stride = multiply_saturating(stride, layout.shape[axis--]))
        in_order &= layout.shape[axis] == 1 || layout.strides[axis] == stride;
    if (in_order || stride == 0)
        return 0;
    if (input->is_pipe)
        return error_set(error, -EINVAL, "from a pipe, its axes must be in the order record, time, channel");
    layout.mapping = mmap(NULL, (size_t)input->file.st_size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (layout.mapping == MAP_FAILED || !(input->state = malloc(sizeof layout)))
        return error_from_errno(error, "cannot map it");
    *(struct layout *)input->state = layout;
    input->source = &gathered;
    return 0;
}

static int name_format(struct input *input, const struct npy *npy, struct error *error)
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

int npy_describe(struct input *input, const char *axes, struct error *error)
{
    struct npy npy;
    struct layout layout = {0};
    int places[AXES];
    if (npy_read_header(input->fd, &npy, error) < 0 || read_axes(axes, &npy, places, error) < 0 ||
        name_format(input, &npy, error) < 0)
        return error->code;
    if (!input->is_pipe && input->file.st_size - npy.header_bytes < npy.data_bytes)
        return error_set(error, -EINVAL,
                         "it is cut short: its header promises %" PRId64 " bytes, but %" PRId64 " follow",
                         npy.data_bytes, (int64_t)input->file.st_size - npy.header_bytes);
    for (int axis = 0; axis < AXES; axis++) {
        layout.shape[axis] = places[axis] < 0 ? 1 : npy.shape[places[axis]];
        layout.strides[axis] = places[axis] < 0 ? 0 : npy_stride(&npy, places[axis]);
    }
    if (layout.shape[AXIS_RECORD] == 0 || layout.shape[AXIS_CHANNEL] == 0)
        return error_set(error, -EINVAL, "it has no %s", layout.shape[AXIS_RECORD] ? "channels" : "records");
    input->has_record_axis = places[AXIS_RECORD] >= 0;
    input->has_channel_axis = places[AXIS_CHANNEL] >= 0;
    input->records = layout.shape[AXIS_RECORD];
    input->record_bytes = npy.data_bytes / input->records;
    input->channels = layout.shape[AXIS_CHANNEL];
    input->granule = npy.element_bytes;
    input->data_offset = npy.header_bytes;
    return map_if_reordered(input, layout, error);
}
