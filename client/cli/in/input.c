#include "client/cli/in/input.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "client/cli/in/readers.h"

bool input_same_hertz(double a, double b)
{
    return fabs(a - b) <= 1e-3;
}

bool input_borrow(struct input *input, const struct input *lender)
{
    if (lender->is_pipe || lender->contents->close)
        return false;
    *input = *lender;
    input->is_borrowed = true;
    json_incref(input->sigmf.root);
    return true;
}

void input_close(struct input *input)
{
    if (input->is_borrowed) {
        json_decref(input->sigmf.root);
        return;
    }
    if (input->contents && input->contents->close)
        input->contents->close(input);
    if (input->fd >= 0)
        close(input->fd);
    sigmf_meta_release(&input->sigmf);
    free(input->item);
}

void input_narrow(struct input *input, int64_t first, int64_t count)
{
    input->first = input->position = first * input->item_bytes;
    input->end = (first + count) * input->item_bytes;
}

/* Reads no further than the next of SigMF's headers, or the end of the range in this record. */
static int64_t read_run(struct input *input, char *to, int64_t bytes, struct error *error)
{
    int64_t item_bytes = input->item_bytes, range_bytes = input->length * item_bytes;
    int64_t record = range_bytes > 0 ? input->position / range_bytes : 0;
    int64_t at =
        input->position + (input->first_pack + record * (input->file_length - input->length)) * item_bytes;
    int64_t next_item, skipped = sigmf_meta_skipped(&input->sigmf, at / item_bytes, &next_item);
    bytes =
        min64(bytes, min64(input->end - input->position, multiply_saturating(next_item, item_bytes) - at));
    if (input->length < input->file_length)
        bytes = min64(bytes, (record + 1) * range_bytes - input->position);
    int64_t got =
        bytes ? input->contents->read(input, to, bytes, input->data_offset + skipped + at, error) : 0;
    if (got == INPUT_NOT_YET && input->is_pipe)
        return got;
    if (got == 0 && bytes > 0 && input->length >= 0)
        got =
            error_set(error, -ENODATA, "it ends after %" PRId64 " of the %" PRId64 " items that it promises",
                      input->position / input->item_bytes, input->records * input->length);
    if (at == 0 && input->kind == FILE_RAW && input->is_pipe && !input->is_skipped &&
        readers_check_pipe(to, got, error) < 0)
        got = error->code;
    if (got < 0)
        error_prefix(error, "cannot read %s: ", input->name);
    input->position += max64(got, 0);
    return got;
}

int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error)
{
    int64_t total = 0, got;
    do {
        got = read_run(input, to + total, bytes - total, error);
        total += got;
    } while (got > 0 && !input->is_pipe);
    return got < 0 ? got : total;
}

bool input_stop(struct input *input)
{
    if (input->contents->stop)
        input->contents->stop(input);
    return input->contents->stop != NULL;
}

int64_t input_lost_items(const struct input *input)
{
    if (!input->contents || !input->contents->lost_bytes || !input->item_bytes)
        return 0;
    return input->contents->lost_bytes(input) / input->item_bytes * input->pack_items;
}

double input_retuned_hz(const struct input *input, int64_t item)
{
    return sigmf_meta_retuned_hz(&input->sigmf, add_saturating(input->first_item, item)) - input->retuned_hz;
}

void input_warn(const struct input *input, bool is_whole)
{
    if (input->contents && input->contents->warn)
        input->contents->warn(input);
    if (is_whole && input->length < 0 && input->end_item != INT64_MAX && input->position < input->end)
        input_warn_of_short_range(input, input_items(input, input->position / input->item_bytes));
}

int64_t input_stray_bytes(const struct input *input)
{
    if (input->length >= 0 && input->end_item != INT64_MAX)
        return 0;
    return (input->record_bytes < 0 ? input->position : input->record_bytes) % input->item_bytes;
}

bool input_has_grown(const struct input *input)
{
    struct stat now;
    return !input->is_pipe && input->end_item == INT64_MAX && fstat(input->fd, &now) == 0 &&
           now.st_size > input->file.st_size;
}
