#include "kernels/lowering/listing.h"

#include <stdlib.h>
#include <string.h>

int listing_add_text(struct listing *listing, const char *text, int64_t *offset, struct error *error)
{
    size_t bytes = strlen(text) + 1;
    char *texts = realloc(listing->texts, (size_t)listing->text_bytes + bytes);
    if (!texts)
        return error_out_of_memory(error);
    *offset = listing->text_bytes;
    memcpy(texts + *offset, text, bytes);
    listing->texts = texts;
    listing->text_bytes += (int64_t)bytes;
    return 0;
}

double *listing_add(struct listing *listing, struct axis_label *label, int64_t length, struct error *error)
{
    double *values = realloc(listing->values, (size_t)(listing->count + length) * sizeof *values);
    if (!values) {
        error_out_of_memory(error);
        return NULL;
    }
    label->step = 1;
    label->is_listed = true;
    label->listed_from = listing->count;
    listing->values = values;
    listing->count += length;
    return values + label->listed_from;
}

double listing_coordinate(const struct listing *listing, const struct axis *axis, int64_t index)
{
    if (axis->label.is_listed)
        return listing->values[axis->label.listed_from + index];
    int64_t first, wrap;
    axis_numbering(axis, &first, &wrap);
    return axis->label.step * (double)(first + index - (index < wrap ? 0 : axis->length));
}
