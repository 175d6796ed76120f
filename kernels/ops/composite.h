/* Operators that are a few lines of chain text. The text is made as by printf(), and has names of its own:
 * `in` is the operator's input. Its stages count as the operator's, whose rate follows from them as usual. */
#pragma once

#include "kernels/lowering/op.h"

/* For work along time. The text sees all of an item's cells along one axis, whatever their own axes are. It
 * changes nothing of the signal's description, so an operator does that itself. */
int composite_lower(struct lowering *lowering, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same, but the text sees the program's current item with these axes. */
int composite_lower_as(struct lowering *lowering, const struct axis *axes, int rank, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The text sees the signal as it is, and `other` under that name. The signal gets the result's axes. */
int composite_lower_with(struct lowering *lowering, const struct named_signal *other, const char *format, ...)
    PRINTF_LIKE(3, 4);
