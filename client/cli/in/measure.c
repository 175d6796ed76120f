/* An input's length, and where its range lies in it. */
#include <inttypes.h>
#include <math.h>

#include "base/quantity.h"
#include "client/cli/common/say.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/input.h"

#define MOST_BYTES ((int64_t)1 << 61)

/* ---- Time ---- */

static int64_t items_in(long double seconds, double rate_hz)
{
    return llroundl(fmaxl(-1, fminl(seconds * rate_hz, MOST_BYTES)));
}

/* The time of an item of the file, going by the last capture before it that has one. */
static int64_t utc_of(const struct input *input, int64_t item, double rate_hz)
{
    struct sigmf_capture known = {.utc_ns = input->utc_ns};
    for (int64_t i = 0; i < input->sigmf.capture_count && input->sigmf.captures[i].item <= item; i++)
        if (input->sigmf.captures[i].utc_ns)
            known = input->sigmf.captures[i];
    if (item == known.item)
        return known.utc_ns;
    return rate_hz > 0 ? utc_after(known.utc_ns, (long double)(item - known.item) / rate_hz) : 0;
}

/* A time between two captures, when nothing was recorded, stands for the start of the later one. */
static int item_at(const struct input *input, int64_t utc_ns, double rate_hz, int64_t *item,
                   struct error *error)
{
    struct sigmf_capture known = {.utc_ns = input->utc_ns}, next = {.item = INT64_MAX};
    for (int64_t i = 0; i < input->sigmf.capture_count && !next.utc_ns; i++) {
        const struct sigmf_capture *capture = &input->sigmf.captures[i];
        if (capture->utc_ns > utc_ns)
            next = *capture;
        else if (capture->utc_ns)
            known = *capture;
    }
    if (!known.utc_ns && !next.utc_ns)
        return error_set(error, -EINVAL, "it does not say when it was recorded; give seconds or items");
    *item = known.utc_ns ? items_in((long double)(utc_ns - known.utc_ns) / SECOND_NS, rate_hz) : -1;
    if (*item < 0)
        return error_set(error, -ERANGE, "%s is before it begins, at %s", utc_text(utc_ns).text,
                         utc_text(known.utc_ns ? known.utc_ns : next.utc_ns).text);
    *item = min64(known.item + *item, next.item);
    return 0;
}

/* ---- The range ---- */

/* The item that is `mark` from `origin`, which is -1 if that is not known; or at it, if it is a time of day.
 */
static int find_item(const struct input *input, struct mark mark, int64_t origin, double rate_hz,
                     int64_t *item, struct error *error)
{
    if (mark.unit != MARK_ITEMS && rate_hz <= 0)
        return error_set(error, -EINVAL, "a time needs its sample rate; give --rate, or a count of items");
    if (mark.unit == MARK_UTC)
        return item_at(input, mark.utc_ns, rate_hz, item, error);
    int64_t items = mark.unit == MARK_ITEMS ? mark.items : items_in(mark.seconds, rate_hz);
    if (mark.is_from_end && origin < 0)
        return error_set(error, -ERANGE, "it cannot count back from the end of a pipe");
    *item = mark.is_from_end ? max64(0, origin - items) : add_saturating(origin, items);
    return 0;
}

static int refuse_late_start(const struct input *input, int64_t items, double rate_hz, struct error *error)
{
    error_format(error, -ERANGE, "--start is at item %" PRId64 ", but it has only %" PRId64,
                 input->first_item, items);
    if (rate_hz > 0)
        error_append(error, ", which last %s", quantity_text((double)items / rate_hz, "s").text);
    if (utc_of(input, items, rate_hz))
        error_append(error, " and end at %s", utc_text(utc_of(input, items, rate_hz)).text);
    return -ERANGE;
}

/* Sets first_item and end_item. The file has `items`, or -1 if that is not known. */
static int find_range(struct input *input, int64_t items, double rate_hz, struct error *error)
{
    const struct range *range = &input->range;
    int64_t most = MOST_BYTES / input->item_bytes;
    input->first_item = 0;
    input->end_item = INT64_MAX;
    if (range->start.unit && find_item(input, range->start, range->start.is_from_end ? items : 0, rate_hz,
                                       &input->first_item, error) < 0) {
        error_prefix(error, "--start: ");
        return error->code;
    }
    if (range->duration.unit &&
        find_item(input, range->duration, input->first_item, rate_hz, &input->end_item, error) < 0) {
        error_prefix(error, "--duration: ");
        return error->code;
    }
    if (items >= 0 && input->first_item > 0 && input->first_item >= items)
        return refuse_late_start(input, items, rate_hz, error);
    if (items < 0 && input->first_item >= most)
        return error_set(error, -ERANGE, "--start is too far on");
    if (input->end_item <= input->first_item)
        return error_set(error, -ERANGE, "--duration: the range ends before it has one item");
    if (items >= 0 && range->duration.unit && input->end_item > items)
        input_warn_of_short_range(input, items - input->first_item);
    if (input->end_item >= (items >= 0 ? items : most))
        input->end_item = INT64_MAX;
    return 0;
}

void input_warn_of_short_range(const struct input *input, int64_t items)
{
    say_warning("%s ends after %" PRId64 " of the %" PRId64 " items of --duration", input->name, items,
                input->end_item - input->first_item);
}

/* Whole packs are read, and the device drops the items of them that are outside the range. */
static void cut(struct input *input)
{
    int64_t end_pack = input->file_length;
    input->first_pack = input->first_item / input->pack_items;
    input->drop_first = (int)(input->first_item % input->pack_items);
    input->drop_last = 0;
    if (input->end_item != INT64_MAX) {
        end_pack = divide_up(input->end_item, input->pack_items);
        input->drop_last = (int)(end_pack * input->pack_items - input->end_item);
    }
    input->length = input->file_length < 0 ? -1 : end_pack - input->first_pack;
    input->end =
        end_pack < 0 ? INT64_MAX : input->records * (end_pack - input->first_pack) * input->item_bytes;
}

void input_foresee_tuning(struct input *input)
{
    int64_t item = 0;
    if (input->range.start.unit && !input->range.start.is_from_end &&
        find_item(input, input->range.start, 0, input->rate_hz, &item, &(struct error){0}) == 0 && item > 0)
        input->retuned_hz = sigmf_meta_retuned_hz(&input->sigmf, item);
}

/* ---- Measuring ---- */

static void warn_of_captures(const struct input *input)
{
    const struct sigmf_meta *meta = &input->sigmf;
    for (int64_t i = 0; i < meta->retune_count; i++) {
        int64_t item = meta->retunes[i].item;
        if ((item <= input->first_item && input->first_item > 0) || item >= input->end_item)
            continue;
        say_warning("%s retunes at sample %" PRId64 ", but runs as one signal; only a CSV's frequencies and "
                    "SigMF's captures follow",
                    input->name, item);
        break;
    }
    for (int64_t i = 0; i < meta->capture_count; i++) {
        int64_t item = meta->captures[i].item;
        if (!meta->captures[i].follows_gap || item <= input->first_item || item >= input->end_item)
            continue;
        say_warning("%s skips samples before sample %" PRId64 ", but runs as one unbroken signal",
                    input->name, item);
        break;
    }
}

static int check_length(const struct input *input, int64_t items, struct error *error)
{
    const struct sigmf_meta *sigmf = &input->sigmf;
    if (input->item_bytes % input->granule ||
        (input->kind == FILE_NPY && input->record_bytes % input->item_bytes))
        return error_set(error, -EINVAL,
                         "its shape does not divide into items of that --format and --channels");
    if (sigmf->header_count && sigmf->headers[sigmf->header_count - 1].item > input->file_length)
        return error_set(error, -EINVAL, "it is cut short: a capture with header bytes starts past its end");
    if (items >= 0 && sigmf->last_start > items)
        say_warning("%s may be cut short: it has %" PRId64
                    " samples, but a capture or annotation starts at %" PRId64,
                    input->name, items, sigmf->last_start);
    return 0;
}

int input_measure(struct input *input, const struct gpudsp_port *port, struct error *error)
{
    input->pack_items = port->pack_items;
    input->item_bytes = (int64_t)port->item_bytes;
    input->file_length = input->record_bytes < 0 ? -1 : input->record_bytes / input->item_bytes;
    int64_t items = input->file_length < 0 ? -1 : multiply_saturating(input->file_length, input->pack_items);
    /* With no file, there is only a description to explain. */
    const char *name = input->name ? input->name : "the input";
    if (check_length(input, items, error) < 0 || find_range(input, items, port->rate, error) < 0) {
        error_prefix(error, "%s: ", name);
        return error->code;
    }
    cut(input);
    if (input->contents && input->contents->take_port)
        input->contents->take_port(input, port);
    input->first_utc_ns = utc_of(input, input->first_item, port->rate);
    input->retuned_hz = input->first_item ? sigmf_meta_retuned_hz(&input->sigmf, input->first_item) : 0;
    warn_of_captures(input);
    return 0;
}
