/* Writes a PNG file. Cairo's own writer tries every filter on every row and then compresses hard. For a noisy
 * waterfall that takes several times as long, and gives a larger file. */
#pragma once

#include <cairo.h>

#include "base/error.h"

/* `surface` is an image in CAIRO_FORMAT_RGB24. */
int png_file_write(cairo_surface_t *surface, int fd, struct error *error);
