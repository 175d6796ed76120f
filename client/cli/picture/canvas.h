/* What both kinds of figure draw with: text, axes and colours. */
#pragma once

#include <cairo.h>

#include "client/cli/picture/ruler.h"

#define CANVAS_FONT_PIXELS 26

struct box {
    double x, y, width, height;
};

enum edge {
    EDGE_BOTTOM,
    EDGE_LEFT,
    EDGE_RIGHT,
};

void canvas_colour(cairo_t *cairo, uint32_t rgb);

/* `align` is 0 if x is the text's left end, 0.5 its middle and 1 its right. y is the middle of a digit. */
void canvas_text(cairo_t *cairo, double x, double y, double align, const char *text);
double canvas_text_width(cairo_t *cairo, const char *text);

void canvas_frame(cairo_t *cairo, struct box box);
void canvas_grid(cairo_t *cairo, struct box box, enum edge edge, const struct ticks *ticks);

/* Marks and labels along an edge, from its left or lower end. Returns how far out they reach. */
double canvas_ticks(cairo_t *cairo, struct box box, enum edge edge, const struct ticks *ticks);
void canvas_title(cairo_t *cairo, struct box box, enum edge edge, double reach, const char *title);

/* From dark at 0 to light at 1. Lightness rises evenly, so it also reads in grey and without red and green.
 */
uint32_t canvas_shade(double level);
