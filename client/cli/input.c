#include "client/cli/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "base/suggest.h"
#include "client/cli/names.h"
#include "client/cli/npy.h"

#define MOST_READERS 8 /* one thread copies from the page cache at a fraction of the link's speed */
#define BYTES_FOR_A_READER (2 * MIB)
#define PLAUSIBLE_CHANNELS 64

/* ---- Opening ---- */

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

static int map_if_reordered(struct input *input, struct error *error)
{
    bool in_order = true;
    int64_t stride = 1;
    for (int axis = AXIS_CHANNEL; axis >= 0; stride = multiply_saturating(stride, input->shape[axis--]))
        in_order &= input->shape[axis] == 1 || input->strides[axis] == stride;
    if (in_order || stride == 0)
        return 0;
    if (input->is_pipe)
        return error_set(error, -EINVAL, "from a pipe, its axes must be in the order record, time, channel");
    void *mapping = mmap(NULL, (size_t)input->file.st_size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (mapping == MAP_FAILED)
        return error_from_errno(error, "cannot map it");
    input->mapping = mapping;
    return 0;
}

/* --format may pair the values up, as int16 of shape (N, 2) for ci16, or say what plain bytes are. */
static int choose_format(struct input *input, const struct npy *npy, struct error *error)
{
    bool is_complex = npy->kind == 'c';
    int64_t row_bytes = multiply_saturating(input->shape[AXIS_CHANNEL], npy->element_bytes);
    if (!input->format && (npy->kind == 'b' || (npy->element_bytes == 8 && strchr("iu", npy->kind))))
        return error_set(error, -EINVAL,
                         "booleans and 64-bit integers are not samples; save it as float32 or int16");
    snprintf(input->npy_format, sizeof input->npy_format, "%c%c%d_%ce", is_complex ? 'c' : 'r',
             is_complex ? 'f' : npy->kind, npy->element_bytes * (is_complex ? 4 : 8),
             npy->big_endian ? 'b' : 'l');
    input->format = input->format ? input->format : input->npy_format;

    if (npy->element_bytes > 1 && !name_same_parts(input->format, input->npy_format))
        return error_set(error, -EINVAL, "it holds %s, not %.20s; an .npy file needs no --format",
                         input->npy_format, input->format);
    int sample_bytes = name_sample_bytes(input->format);
    input->has_channel_axis &= sample_bytes == npy->element_bytes;
    if (!input->channels && sample_bytes)
        input->channels = min64(max64(1, row_bytes / sample_bytes), INT32_MAX);
    return row_bytes ? 0 : error_set(error, -EINVAL, "it has no channels");
}

static int open_npy(struct input *input, const struct options *options, struct error *error)
{
    struct npy npy;
    int places[INPUT_AXES];
    if (npy_read_header(input->fd, &npy, error) < 0 || read_axes(options->axes, &npy, places, error) < 0)
        return error->code;
    if (!input->is_pipe && input->file.st_size - npy.header_bytes < npy.data_bytes)
        return error_set(error, -EINVAL,
                         "it is cut short: its header promises %" PRId64 " bytes, but %" PRId64 " follow",
                         npy.data_bytes, (int64_t)input->file.st_size - npy.header_bytes);
    for (int axis = 0; axis < INPUT_AXES; axis++) {
        input->shape[axis] = places[axis] < 0 ? 1 : npy.shape[places[axis]];
        input->strides[axis] = places[axis] < 0 ? 0 : npy_stride(&npy, places[axis]);
    }
    if (input->shape[AXIS_RECORD] == 0)
        return error_set(error, -EINVAL, "it has no records");
    input->has_record_axis = places[AXIS_RECORD] >= 0;
    input->has_channel_axis = places[AXIS_CHANNEL] >= 0;
    input->records = input->shape[AXIS_RECORD];
    input->record_bytes = npy.data_bytes / input->records;
    input->element_bytes = npy.element_bytes;
    input->data_offset = npy.header_bytes;
    return choose_format(input, &npy, error) < 0 ? error->code : map_if_reordered(input, error);
}

static int open_file(struct input *input, const char *path, const struct options *options,
                     struct error *error)
{
    if (name_refuse_container(path, error) < 0)
        return -EINVAL;
    input->fd =
        strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0 || fstat(input->fd, &input->file) < 0)
        return error_from_errno(error, "cannot open it");
    if (S_ISDIR(input->file.st_mode) || isatty(input->fd))
        return error_set(error, -EINVAL, "it is a %s, not samples",
                         isatty(input->fd) ? "terminal" : "folder");
    input->is_pipe = !S_ISREG(input->file.st_mode);
    input->is_npy = name_ends_with(path, ".npy") || npy_is_at_start(input->fd);
    if (input->is_pipe)
        fcntl(input->fd, F_SETPIPE_SZ, (int)MIB);
    if (input->is_npy)
        return open_npy(input, options, error);
    if (options->axes)
        return error_set(error, -EINVAL, "--axes describes .npy files; raw samples take --channels");
    if (!input->is_pipe) {
        input->data_offset = lseek(input->fd, 0, SEEK_CUR);
        input->record_bytes = max64(0, input->file.st_size - input->data_offset);
    }
    return 0;
}

int input_open(struct input *input, const char *path, const struct options *options, struct error *error)
{
    *input = (struct input){.name = path && strcmp(path, "-") == 0 ? "standard input" : path,
                            .fd = -1,
                            .format = options->format,
                            .channels = options->channels,
                            .records = 1,
                            .record_bytes = -1};
    int status = path ? open_file(input, path, options, error) : 0;
    if (status < 0)
        error_prefix(error, "%s: ", input->name);
    return status;
}

void input_close(struct input *input)
{
    if (input->mapping)
        munmap(input->mapping, (size_t)input->file.st_size);
    if (input->fd >= 0)
        close(input->fd);
}

int input_measure(struct input *input, int64_t item_bytes, struct error *error)
{
    input->item_bytes = item_bytes;
    input->length = input->record_bytes < 0 ? -1 : input->record_bytes / item_bytes;
    if (input->is_npy &&
        (input->record_bytes % item_bytes || (input->mapping && item_bytes % input->element_bytes)))
        return error_set(error, -EINVAL,
                         "%s: its shape does not divide into items of that --format and --channels",
                         input->name);
    return 0;
}

int64_t input_stray_bytes(const struct input *input)
{
    return (input->record_bytes < 0 ? input->read_bytes : input->record_bytes) % input->item_bytes;
}

/* ---- Reading ---- */

static void gather(const struct input *input, char *to, int64_t bytes)
{
    const int64_t *shape = input->shape, *strides = input->strides;
    int64_t size = input->element_bytes, first = input->read_bytes / size, row = first / shape[AXIS_CHANNEL];
    int64_t record = row / shape[AXIS_TIME], time = row % shape[AXIS_TIME],
            channel = first % shape[AXIS_CHANNEL];
    for (const char *end = to + bytes; to < end; to += size) {
        int64_t element =
            record * strides[AXIS_RECORD] + time * strides[AXIS_TIME] + channel * strides[AXIS_CHANNEL];
        memcpy(to, input->mapping + input->data_offset + element * size, (size_t)size);
        channel = channel + 1 < shape[AXIS_CHANNEL] ? channel + 1 : 0;
        time = channel ? time : time + 1 < shape[AXIS_TIME] ? time + 1 : 0;
        record += !channel && !time;
    }
    /* With one record, no page is wanted twice. */
    if (shape[AXIS_RECORD] == 1)
        madvise(input->mapping, (size_t)input->file.st_size, MADV_DONTNEED);
}

struct share {
    pthread_t thread;
    bool has_thread;
    int fd, error_number;
    char *to;
    int64_t bytes, offset;
};

static void *read_share(void *data)
{
    struct share *share = data;
    ssize_t bytes = io_read_all_at(share->fd, share->to, (size_t)share->bytes, share->offset);
    share->error_number = bytes == share->bytes ? 0 : bytes < 0 ? errno : ENODATA;
    return NULL;
}

static int read_file(const struct input *input, char *to, int64_t bytes, struct error *error)
{
    struct share shares[MOST_READERS];
    int64_t count = clamp64(bytes / BYTES_FOR_A_READER, 1, MOST_READERS);
    int number = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        int64_t first = bytes * i / count;
        shares[i] = (struct share){.fd = input->fd,
                                   .to = to + first,
                                   .bytes = bytes * (i + 1) / count - first,
                                   .offset = input->data_offset + input->read_bytes + first};
        shares[i].has_thread = i > 0 && pthread_create(&shares[i].thread, NULL, read_share, &shares[i]) == 0;
        if (!shares[i].has_thread)
            read_share(&shares[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        number = number ? number : shares[i].error_number;
    }
    if (number == 0)
        return 0;
    return error_set(error, -number, "cannot read %s: %s", input->name,
                     number == ENODATA ? "it has become shorter" : strerror(number));
}

int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error)
{
    if (input->length >= 0)
        bytes = min64(bytes, input->records * input->length * input->item_bytes - input->read_bytes);
    if (bytes == 0)
        return 0;
    if (input->mapping)
        gather(input, to, bytes);
    else if (!input->is_pipe && read_file(input, to, bytes, error) < 0)
        return error->code;
    else if (input->is_pipe && (bytes = TEMP_FAILURE_RETRY(read(input->fd, to, (size_t)bytes))) < 0)
        return error_from_errno(error, "cannot read %s", input->name);
    if (!input->is_npy && input->read_bytes == 0 && bytes >= NPY_MAGIC_BYTES &&
        memcmp(to, NPY_MAGIC, NPY_MAGIC_BYTES) == 0)
        return error_set(error, -EINVAL, "%s is an .npy file, not raw samples; give its name instead",
                         input->name);
    input->read_bytes += bytes;
    return bytes;
}
