#include "client/cli/out/rotate_out.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/quantity.h"
#include "client/cli/common/say.h"
#include "client/cli/out/writers.h"

#define SECONDS_DIGITS 8 /* so that names sort for three years */
#define MOST_DECIMALS 9
#define MOST_FILES 1000000 /* of an input whose length is known */

struct series {
    struct output model; /* as the caller filled it */
    struct output file;
    char path[PATH_MAX]; /* of that file, or of the last one */
    bool is_open;
    int64_t opened;
};

const char *rotate_out_obstacle(const char *path, const struct gpudsp_port *port)
{
    struct stat file;
    if (strcmp(path, "-") == 0 ||
        (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)))
        return "goes to a pipe or a device, and not to files";
    if (port->per_input == 0)
        return "is one result for the whole input";
    return port->rate > 0 ? NULL : "has no known rate; give --rate";
}

/* ---- Names ---- */

/* The first item at or after the file's time, so that files of a fractional length never drift. The margin
 * keeps rounding from moving an exact index. */
static int64_t first_item_of(const struct output *output, int64_t index)
{
    double items = (double)index * output->rotation->seconds * output->port->rate;
    return (int64_t)fmin(ceil(items * (1 - 1e-15)), 0x1p62);
}

static int decimals_of(double seconds)
{
    int decimals = 0;
    while (decimals < MOST_DECIMALS && fabs(seconds - round(seconds)) > 1e-9 * seconds) {
        seconds *= 10;
        decimals++;
    }
    return decimals;
}

/* A listener's gaps count, so that a name goes on telling when its file starts. */
static void name_file(const struct output *output, int64_t index, char *path)
{
    double seconds = output->rotation->seconds;
    int stem = name_stem_length(output->path), decimals = decimals_of(seconds);
    int64_t lost = legs_skipped(output->legs, first_item_of(output, index)) - legs_skipped(output->legs, 0);
    snprintf(path, PATH_MAX, "%.*s_%0*.*fs%s", stem, output->path, SECONDS_DIGITS + (decimals > 0) + decimals,
             decimals, (double)index * seconds + (double)lost / output->port->rate, output->path + stem);
}

static bool is_taken(const struct output *output, const char *path)
{
    char files[2][PATH_MAX];
    int count = output_list_files(path, output->kind, files);
    return access(files[0], F_OK) == 0 || access(files[count - 1], F_OK) == 0;
}

/* A recorder that is started again counts from 0 again, and would replace what cannot be had again. */
static int check_name(const struct output *output, const char *path, struct error *error)
{
    if (output->rotation->check(output->rotation->context, path, output->kind, error) < 0)
        return error->code;
    if (output->is_live && is_taken(output, path))
        return error_set(error, -EEXIST,
                         "%s exists, and a live run does not replace a series; choose another name", path);
    return 0;
}

static int check_all_names(const struct output *output, struct error *error)
{
    char path[PATH_MAX];
    if (first_item_of(output, MOST_FILES) < output->length)
        return error_set(error, -E2BIG, "%s: --rotate would make over %d files of it", output->path,
                         MOST_FILES);
    for (int64_t index = 0; first_item_of(output, index) < output->length; index++) {
        name_file(output, index, path);
        if (check_name(output, path, error) < 0)
            return error->code;
    }
    return 0;
}

/* ---- One file ---- */

static int open_next(struct output *output, struct error *error)
{
    struct series *series = output->state;
    char path[PATH_MAX];
    int64_t first = first_item_of(output, series->opened), end = first_item_of(output, series->opened + 1);
    name_file(output, series->opened, path);
    if (check_name(output, path, error) < 0)
        return error->code;
    memcpy(series->path, path, sizeof path);
    series->file = series->model;
    series->file.path = series->path;
    series->file.rotation = NULL;
    series->file.first_item = first;
    series->file.length = series->model.length < 0 ? -1 : min64(end, series->model.length) - first;
    series->is_open = true;
    output->file_count = ++series->opened;
    return output_open(&series->file, error);
}

static int finish_file(struct output *output, struct error *error)
{
    struct series *series = output->state;
    if (output_finish(&series->file, error) < 0)
        return error->code;
    output->clipped += series->file.clipped;
    return 0;
}

static int publish_file(struct series *series, struct error *error)
{
    if (output_publish(&series->file, error) < 0)
        return error->code;
    output_close(&series->file);
    series->is_open = false;
    return 0;
}

/* ---- The series ---- */

static int rotate_begin(struct output *output, struct error *error)
{
    const struct series *series = output->state;
    if (output->input->records > 1)
        return error_set(error, -EINVAL, "--rotate cuts one signal by time, and %s has %" PRId64 " records",
                         output->input->name, output->input->records);
    if (output->rotation->seconds * output->port->rate < 1 - 1e-15)
        return error_set(error, -EINVAL, "%s: --rotate is shorter than one of its items, which last %s",
                         output->path, quantity_text(1 / output->port->rate, "s").text);
    if (check_all_names(output, error) < 0 || open_next(output, error) < 0)
        return error->code;
    output->stored_as = series->file.stored_as;
    output->memory_bytes = (int64_t)sizeof *series + series->file.memory_bytes;
    return 0;
}

/* A file gets its name as soon as it is full, and the next is not begun until there is something for it. */
static int rotate_write(struct output *output, const void *data, int64_t items, struct error *error)
{
    struct series *series = output->state;
    for (int64_t done = 0, count; done < items; done += count) {
        if (!series->is_open && open_next(output, error) < 0)
            return error->code;
        int64_t room = first_item_of(output, series->opened) - output->items - done;
        count = min64(room, items - done);
        if (output_write(&series->file, (const char *)data + done * (int64_t)output->port->item_bytes, count,
                         error) < 0)
            return error->code;
        if (count == room && (finish_file(output, error) < 0 || publish_file(series, error) < 0))
            return error->code;
    }
    return 0;
}

static int rotate_finish(struct output *output, struct error *error)
{
    return ((struct series *)output->state)->is_open ? finish_file(output, error) : 0;
}

static int rotate_publish(struct output *output, struct error *error)
{
    struct series *series = output->state;
    char next[PATH_MAX];
    name_file(output, series->opened, next);
    if (is_taken(output, next))
        say_warning("%s, and any after it, are left from an earlier run", next);
    return series->is_open ? publish_file(series, error) : 0;
}

/* Names the last file that has anything. */
static const char *rotate_salvage(struct output *output)
{
    struct series *series = output->state;
    const char *kept = series->is_open ? output_salvage(&series->file) : NULL;
    int64_t whole_files = series->opened - series->is_open;
    output->items = first_item_of(output, whole_files) + (kept ? series->file.items : 0);
    if (kept || whole_files == 0)
        return kept;
    name_file(output, whole_files - 1, series->path);
    return series->path;
}

static void rotate_close(struct output *output)
{
    struct series *series = output->state;
    if (series->is_open)
        output_close(&series->file);
}

static const struct writer rotate_writer = {.begin = rotate_begin,
                                            .write = rotate_write,
                                            .finish = rotate_finish,
                                            .close = rotate_close,
                                            .publish = rotate_publish,
                                            .salvage = rotate_salvage};

int rotate_out_open(struct output *output, struct error *error)
{
    struct output model = *output;
    struct series *series = writer_allocate(output, sizeof *series, error);
    if (!series)
        return error->code;
    series->model = model;
    return output_open_with(output, &rotate_writer, error);
}
