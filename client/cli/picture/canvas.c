#include "client/cli/picture/canvas.h"

#include <math.h>

#define INK 0x1a1a1a
#define GRID 0xe2e2e2
#define TICK_PIXELS 9
#define GAP_PIXELS 8

void canvas_colour(cairo_t *cairo, uint32_t rgb)
{
    cairo_set_source_rgb(cairo, (rgb >> 16) / 255.0, (rgb >> 8 & 0xff) / 255.0, (rgb & 0xff) / 255.0);
}

double canvas_text_width(cairo_t *cairo, const char *text)
{
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, text, &extents);
    return extents.x_advance;
}

void canvas_text(cairo_t *cairo, double x, double y, double align, const char *text)
{
    cairo_text_extents_t digit;
    cairo_text_extents(cairo, "0", &digit);
    cairo_move_to(cairo, round(x - align * canvas_text_width(cairo, text)), round(y + digit.height / 2));
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

static void stroke(cairo_t *cairo, uint32_t rgb)
{
    canvas_colour(cairo, rgb);
    cairo_set_line_width(cairo, 2);
    cairo_stroke(cairo);
}

void canvas_frame(cairo_t *cairo, struct box box)
{
    cairo_rectangle(cairo, box.x - 1, box.y - 1, box.width + 2, box.height + 2);
    stroke(cairo, INK);
}

/* Moves to a mark on an edge, and draws `length` outwards. */
static void mark(cairo_t *cairo, struct box box, enum edge edge, double at, double length)
{
    if (edge == EDGE_BOTTOM) {
        cairo_move_to(cairo, round(box.x + at * box.width), box.y + box.height);
        cairo_rel_line_to(cairo, 0, length);
    } else {
        cairo_move_to(cairo, box.x + (edge == EDGE_RIGHT) * box.width, round(box.y + (1 - at) * box.height));
        cairo_rel_line_to(cairo, edge == EDGE_RIGHT ? length : -length, 0);
    }
}

void canvas_grid(cairo_t *cairo, struct box box, enum edge edge, const struct ticks *ticks)
{
    for (int i = 0; i < ticks->count; i++)
        mark(cairo, box, edge, ticks->marks[i].at, edge == EDGE_BOTTOM ? -box.height : -box.width);
    stroke(cairo, GRID);
}

double canvas_ticks(cairo_t *cairo, struct box box, enum edge edge, const struct ticks *ticks)
{
    double widest = 0;
    cairo_save(cairo);
    cairo_set_font_size(cairo, floor(CANVAS_FONT_PIXELS * ticks->scale));
    for (int i = 0; i < ticks->count; i++) {
        double x, y;
        mark(cairo, box, edge, ticks->marks[i].at, TICK_PIXELS);
        cairo_get_current_point(cairo, &x, &y);
        stroke(cairo, INK);
        if (edge == EDGE_BOTTOM)
            canvas_text(cairo, x, y + GAP_PIXELS + CANVAS_FONT_PIXELS / 2.0, 0.5, ticks->marks[i].label);
        else
            canvas_text(cairo, x + (edge == EDGE_LEFT ? -GAP_PIXELS : GAP_PIXELS), y, edge == EDGE_LEFT,
                        ticks->marks[i].label);
        widest = fmax(widest, canvas_text_width(cairo, ticks->marks[i].label));
    }
    cairo_restore(cairo);
    return TICK_PIXELS + GAP_PIXELS + (edge == EDGE_BOTTOM ? CANVAS_FONT_PIXELS : widest);
}

void canvas_title(cairo_t *cairo, struct box box, enum edge edge, double reach, const char *title)
{
    double out = reach + CANVAS_FONT_PIXELS + 2;
    cairo_save(cairo);
    if (edge == EDGE_BOTTOM) {
        cairo_translate(cairo, box.x + box.width / 2, box.y + box.height + out);
    } else {
        cairo_translate(cairo,
                        edge == EDGE_LEFT ? fmax(CANVAS_FONT_PIXELS, box.x - out) : box.x + box.width + out,
                        box.y + box.height / 2);
        cairo_rotate(cairo, -M_PI / 2);
    }
    canvas_colour(cairo, INK);
    canvas_text(cairo, 0, 0, 0.5, title);
    cairo_restore(cairo);
}

static uint32_t srgb_byte(double linear)
{
    linear = fmax(0, fmin(linear, 1));
    return (uint32_t)lround(255 *
                            (linear < 0.0031308 ? 12.92 * linear : 1.055 * pow(linear, 1 / 2.4) - 0.055));
}

/* A path through the Oklab colour space: navy, purple, red, orange, pale yellow. */
uint32_t canvas_shade(double level)
{
    double lightness = 0.14 + 0.83 * level, hue = (262 + 200 * level) * M_PI / 180;
    double chroma = 0.04 + 0.045 * level + 0.115 * sin(M_PI * level);
    double a = chroma * cos(hue), b = chroma * sin(hue);
    double l = pow(lightness + 0.39634 * a + 0.21580 * b, 3),
           m = pow(lightness - 0.10556 * a - 0.06385 * b, 3);
    double s = pow(lightness - 0.08948 * a - 1.29149 * b, 3);
    return srgb_byte(4.07674 * l - 3.30771 * m + 0.23097 * s) << 16 |
           srgb_byte(-1.26844 * l + 2.60976 * m - 0.34132 * s) << 8 |
           srgb_byte(-0.00420 * l - 0.70342 * m + 1.70761 * s);
}
