#include "client/cli/out/split_out.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/out/rotate_out.h"
#include "client/cli/out/writers.h"

/* Items are held until each file has a write worth making, however few come at a time. */
#define LEAST_WRITE_BYTES (8 * KIB)
#define LEAST_HELD_BYTES (4 * MIB)
#define TILE_ITEMS 64 /* dealt to every slice before the next, so that they stay in the cache */

#define MOST_WRITERS_BYTES (2 * GIB)
#define SPARE_DESCRIPTORS 64 /* for inputs, rings and other outputs */

struct dealer {
    struct output *outputs;
    struct part *parts; /* NULL unless this process writes one part */
    int64_t opened;
    /* An item is [rows][slice][run_bytes]. */
    int64_t rows, run_bytes;
    char *held; /* [slice][capacity][rows][run_bytes] */
    int64_t capacity, held_items;
};

/* ---- Opening ---- */

static int allow_descriptors(const struct output *output, struct error *error)
{
    int64_t needed = output->slices->count * output_descriptors(output) + SPARE_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_from_errno(error, "the limit on open files");
    if ((rlim_t)needed > limit.rlim_max)
        return error_set(error, -EMFILE,
                         "%s: that takes %" PRId64 " open files, and the limit is %" PRId64
                         "; raise 'ulimit -Hn', or keep fewer indices with 'select'",
                         output->path, needed, (int64_t)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) < 0 ? error_from_errno(error, "the limit on open files") : 0;
}

static int allocate(struct output *output, struct error *error)
{
    const struct slices *slices = output->slices;
    struct dealer *dealer = writer_allocate(output, sizeof *dealer, error);
    if (!dealer)
        return error->code;
    int64_t slice_bytes = (int64_t)slices->list->port.item_bytes;
    dealer->rows = 1;
    for (int i = 0; i < slices->axis; i++)
        dealer->rows *= gpudsp_port_axis(slices->whole, i)->length;
    if (format_pack_items(name_format(output->port->format), slices->list->port.item_samples / dealer->rows) >
        1)
        return error_set(
            error, -EINVAL,
            "%s: as %s, the values of one index fill no whole bytes; choose a wider --out-format",
            output->path, output->port->format);
    dealer->run_bytes = slice_bytes / dealer->rows;
    dealer->capacity = divide_up(max64(LEAST_WRITE_BYTES, LEAST_HELD_BYTES / slices->count), slice_bytes);
    dealer->held = malloc((size_t)dealer->capacity * output->port->item_bytes);
    dealer->outputs = calloc((size_t)slices->count, sizeof *dealer->outputs);
    dealer->parts = output->part ? calloc((size_t)slices->count, sizeof *dealer->parts) : NULL;
    return dealer->held && dealer->outputs && (dealer->parts || !output->part) ? 0
                                                                               : error_out_of_memory(error);
}

static int open_next(const struct output *whole, struct error *error)
{
    struct dealer *dealer = whole->state;
    int64_t index = dealer->opened++, count = whole->slices->count;
    const struct slice *slice = &whole->slices->list[index];
    struct output *output = &dealer->outputs[index];
    *output = (struct output){.path = whole->slices->paths[index],
                              .kind = whole->kind,
                              .input = whole->input,
                              .port = &slice->port,
                              .input_port = whole->input_port,
                              .chain = whole->chain,
                              .length = whole->length,
                              .is_live = whole->is_live,
                              .has_default_format = whole->has_default_format,
                              .slice = slice,
                              .legs = whole->legs,
                              .db_range = whole->db_range};
    memcpy(output->mark, whole->mark, sizeof output->mark);
    if (whole->part) {
        output->part = &dealer->parts[index];
        *output->part = *whole->part;
        output->part->first_byte /= count;
        output->part->bytes /= count;
    }
    output->rotation = whole->rotation;
    return output->rotation ? rotate_out_open(output, error) : output_open(output, error);
}

/* Once the first writer has shown what each will take. */
static int check_memory(const struct output *output, struct error *error)
{
    const struct output *first = ((const struct dealer *)output->state)->outputs;
    int64_t most = MOST_WRITERS_BYTES / ((int64_t)sizeof *first + first->memory_bytes);
    if (output->slices->count <= most)
        return 0;
    return error_set(error, -E2BIG,
                     "%s: %" PRId64 " such files would take over %s of memory to write, which allows %" PRId64
                     "; keep fewer indices with 'select'",
                     output->path, output->slices->count, quantity_bytes_text(MOST_WRITERS_BYTES).text, most);
}

/* Opening or finishing thousands of files takes long enough to be interrupted. */
static int check_interrupt(const struct output *output, struct error *error)
{
    return interrupt_signal() && !output->is_live ? error_set(error, -EINTR, "interrupted") : 0;
}

static int split_begin(struct output *output, struct error *error)
{
    if (allow_descriptors(output, error) < 0 || allocate(output, error) < 0 || open_next(output, error) < 0 ||
        check_memory(output, error) < 0)
        return error->code;
    const struct dealer *dealer = output->state;
    output->stored_as = dealer->outputs->stored_as;
    while (dealer->opened < output->slices->count)
        if (check_interrupt(output, error) < 0 || open_next(output, error) < 0)
            return error->code;
    return 0;
}

/* ---- Writing ---- */

static inline void gather_runs(char *to, const char *from, int64_t runs, size_t run_bytes, size_t stride)
{
    for (int64_t i = 0; i < runs; i++, to += run_bytes, from += stride)
        memcpy(to, from, run_bytes);
}

/* With a constant size, the copy of a lone sample is one move and not a call. */
static void gather(char *to, const char *from, int64_t runs, size_t run_bytes, size_t stride)
{
    if (run_bytes == 2)
        gather_runs(to, from, runs, 2, stride);
    else if (run_bytes == 4)
        gather_runs(to, from, runs, 4, stride);
    else if (run_bytes == 8)
        gather_runs(to, from, runs, 8, stride);
    else
        gather_runs(to, from, runs, run_bytes, stride);
}

static char *held_at(const struct dealer *dealer, int64_t slice, int64_t item)
{
    return dealer->held + (slice * dealer->capacity + item) * dealer->rows * dealer->run_bytes;
}

static void hold(struct dealer *dealer, const char *data, int64_t items)
{
    for (int64_t i = 0; i < dealer->opened; i++)
        gather(held_at(dealer, i, dealer->held_items), data + i * dealer->run_bytes, items * dealer->rows,
               (size_t)dealer->run_bytes, (size_t)(dealer->opened * dealer->run_bytes));
    dealer->held_items += items;
}

static int write_held(struct dealer *dealer, struct error *error)
{
    int64_t items = dealer->held_items;
    dealer->held_items = 0;
    for (int64_t i = 0; items > 0 && i < dealer->opened; i++)
        if (output_write(&dealer->outputs[i], held_at(dealer, i, 0), items, error) < 0)
            return error->code;
    return 0;
}

/* What a live input has given is never held back. */
static int split_write(struct output *output, const void *data, int64_t items, struct error *error)
{
    struct dealer *dealer = output->state;
    for (int64_t done = 0, tile; done < items; done += tile) {
        tile = min64(min64(items - done, TILE_ITEMS), dealer->capacity - dealer->held_items);
        hold(dealer, (const char *)data + done * (int64_t)output->port->item_bytes, tile);
        if (dealer->held_items == dealer->capacity && write_held(dealer, error) < 0)
            return error->code;
    }
    return output->is_live ? write_held(dealer, error) : 0;
}

/* ---- Ending ---- */

static int split_finish(struct output *output, struct error *error)
{
    struct dealer *dealer = output->state;
    if (write_held(dealer, error) < 0)
        return error->code;
    for (struct output *each = dealer->outputs; each < dealer->outputs + dealer->opened; each++) {
        if (check_interrupt(output, error) < 0 || output_finish(each, error) < 0)
            return error->code;
        output->clipped += each->clipped;
    }
    if (output->part)
        output->part->done = dealer->parts[dealer->opened - 1].done;
    return 0;
}

static int split_publish(struct output *output, struct error *error)
{
    const struct dealer *dealer = output->state;
    for (int64_t i = 0; i < dealer->opened; i++)
        if (output_publish(&dealer->outputs[i], error) < 0)
            return error->code;
    return 0;
}

/* Names a file that could not get its own name, if there is one, since that is the harder to find. The items
 * are those that every kept file has. */
static const char *split_salvage(struct output *output)
{
    const struct dealer *dealer = output->state;
    const char *named = NULL;
    for (int64_t i = 0; dealer && i < dealer->opened; i++) {
        struct output *each = &dealer->outputs[i];
        const char *kept = output_salvage(each);
        if (!kept)
            continue;
        output->items = named ? min64(output->items, each->items) : each->items;
        if (!named || named == output->path)
            named = kept == each->path ? output->path : kept;
    }
    return named;
}

static void split_close(struct output *output)
{
    struct dealer *dealer = output->state;
    /* Last to first, since stdio looks for a file to close from the newest on. */
    while (dealer->opened > 0)
        output_close(&dealer->outputs[--dealer->opened]);
    free(dealer->outputs);
    free(dealer->parts);
    free(dealer->held);
}

static const struct writer split_writer = {.begin = split_begin,
                                           .write = split_write,
                                           .finish = split_finish,
                                           .close = split_close,
                                           .publish = split_publish,
                                           .salvage = split_salvage};

int split_out_open(struct output *output, struct error *error)
{
    return output_open_with(output, &split_writer, error);
}
