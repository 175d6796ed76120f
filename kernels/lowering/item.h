/* The axes of an item as JSON, with all that is known of them. That is how a result carries them into another
 * chain, and how a client describes input of any shape. docs/files.md has the format. */
#pragma once

#include "kernels/lowering/listing.h"

/* Gives the signal those axes. The text is a client's, and may be anything. */
int item_parse(const char *text, struct signal *signal, struct listing *listing, struct error *error);

/* For the caller to free; NULL for want of memory. It is "" if too many coordinates would have to be listed.
 */
char *item_describe(const struct signal *signal, const struct listing *listing);
