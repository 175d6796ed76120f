#include "kernels/lowering/listing.h"

#include <stdlib.h>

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
