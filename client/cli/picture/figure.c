#include "client/cli/picture/figure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/picture/canvas.h"
#include "client/cli/picture/png_file.h"

#define LEFT 170
#define TOP 112
#define BOTTOM 104
#define CURVES_HEIGHT 760
#define BAR_WIDTH 32
#define LEFT_LABEL_WIDTH 104 /* between the title and the marks */
#define HEADING_END_BYTES 80
#define SHADES 256
#define MOST_SAMPLES 16384
#define MOST_DB_ON_A_MAP 120
#define MOST_DB_ON_A_CURVE 200
#define SILENCE_DB (-299.9F)    /* exact zeros are shown as -300 dB */
#define OUTLINE_COLOUR 0x20e0ff /* which is far from every colour of the scale */
#define MOST_BOLD_OUTLINES 200  /* more would hide the picture */
#define OUTLINE_MARGIN 2        /* pixels, so that the line does not hide a thin signal */

/* ---- The range of values ---- */

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static int64_t cell_count(const struct figure *figure)
{
    return figure->series_count * side_cells(&figure->across) *
           (figure->is_map ? side_cells(&figure->down) : 1);
}

/* Gaps of digital silence have no say in the scale. */
static bool sets_the_scale(const struct figure *figure, float value)
{
    return isfinite(value) && (value > SILENCE_DB || !figure_is_in_decibels(figure));
}

/* A map starts just below its noise, so that the colours go to what stands above it. */
static double low_percentile(const struct figure *figure)
{
    float samples[MOST_SAMPLES];
    size_t count = 0;
    int64_t total = 0;
    for (int64_t i = 0; i < cell_count(figure); i++)
        total += sets_the_scale(figure, figure->high[i]);
    for (int64_t i = 0, seen = 0, step = divide_up(total, MOST_SAMPLES) | 1; i < cell_count(figure); i++)
        if (sets_the_scale(figure, figure->high[i]) && seen++ % step == 0)
            samples[count++] = figure->high[i];
    qsort(samples, count, sizeof *samples, ascending);
    return count ? samples[count / 20] : INFINITY;
}

static struct ruler choose_range(const struct figure *figure)
{
    struct ruler value = figure->value;
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < cell_count(figure); i++) {
        if (sets_the_scale(figure, figure->low[i]))
            low = fmin(low, figure->low[i]);
        else if (sets_the_scale(figure, figure->high[i]))
            low = fmin(low, figure->high[i]);
        high = fmax(high, figure->high[i]);
    }
    if (figure->db_range.is_given) {
        double origin = figure->db_range.is_below_peak && isfinite(high) ? high : 0;
        value.start = origin + figure->db_range.low;
        value.end = origin + figure->db_range.high;
        return value;
    }
    low = figure->is_map ? low_percentile(figure) : low;
    if (figure_is_in_decibels(figure))
        low = fmax(low, high - (figure->is_map ? MOST_DB_ON_A_MAP : MOST_DB_ON_A_CURVE));
    if (!isfinite(high))
        low = high = 0;
    low = fmin(low, high);
    double margin =
        high > low ? (figure->is_map ? 0 : 0.05) * (high - low) : fmax(1e-3 * fabs(high), high == 0);
    value.start = low - margin;
    value.end = high + margin;
    return value;
}

/* ---- Marks along a side ---- */

static void side_ticks(const struct side *side, double pixels, int wanted, bool is_level, struct ticks *ticks)
{
    if (side->ruler.listed)
        ruler_listed_ticks(&side->ruler, pixels / CANVAS_FONT_PIXELS,
                           (double)LEFT_LABEL_WIDTH / CANVAS_FONT_PIXELS, is_level, ticks);
    else
        ruler_ticks(&side->ruler, wanted, is_level, ticks);
}

/* ---- Curves ---- */

static uint32_t series_colour(int series)
{
    static const uint32_t colours[] = {0x1c5fa8, 0xd9601a, 0x17917a, 0xb83d8c,
                                       0x8a7a12, 0x5aa7dd, 0x6b4bb0, 0x555555};
    uint32_t colour = colours[(size_t)series % ARRAY_LENGTH(colours)];
    return (size_t)series < ARRAY_LENGTH(colours) ? colour : (colour >> 1 & 0x7f7f7f) + 0x707070;
}

/* Each cell is a stroke between its lowest and highest value, begun at the end nearer to the last. */
static void draw_curve(cairo_t *cairo, struct box box, const struct figure *figure, const struct ruler *value,
                       int series)
{
    const struct side *side = &figure->across;
    double last = 0;
    for (int64_t i = 0; i < side_cells(side); i++) {
        int64_t cell = figure->series[series].offset + i * side->stride;
        double ends[] = {figure->low[cell], figure->high[cell]};
        double middle = (double)(i * side->pooled + min64((i + 1) * side->pooled, side->length)) / 2;
        if (isnan(*ends))
            cairo_new_sub_path(cairo);
        for (int k = 0, first = last > (ends[0] + ends[1]) / 2; k < 2 && !isnan(*ends); k++) {
            last = ends[first ^ k];
            cairo_line_to(cairo, box.x + box.width * middle / (double)side->length,
                          box.y + box.height * (1 - fmax(-1, fmin(ruler_fraction(value, last), 2))));
        }
    }
    cairo_push_group(cairo);
    canvas_colour(cairo, series_colour(series));
    cairo_set_line_width(cairo, side->pooled > 1 ? 2 : 3);
    cairo_stroke(cairo);
    cairo_pop_group_to_source(cairo);
    cairo_paint_with_alpha(cairo, figure->series_count > 1 ? 0.8 : 1);
}

static void draw_legend(cairo_t *cairo, double x, const struct figure *figure)
{
    for (int i = 0; i < figure->series_count; i++) {
        double y = TOP + (i + 0.5) * 1.5 * CANVAS_FONT_PIXELS;
        canvas_colour(cairo, series_colour(i));
        cairo_rectangle(cairo, x, y - 3, BAR_WIDTH, 6);
        cairo_fill(cairo);
        canvas_text(cairo, x + BAR_WIDTH + 10, y, 0, figure->series[i].name);
    }
}

static void draw_curves(cairo_t *cairo, const struct figure *figure, const struct ruler *value)
{
    struct box box = {LEFT, TOP, FIGURE_COLUMNS, CURVES_HEIGHT};
    struct ticks across, up;
    side_ticks(&figure->across, FIGURE_COLUMNS, 11, true, &across);
    ruler_ticks(value, 9, false, &up);
    canvas_grid(cairo, box, EDGE_BOTTOM, &across);
    canvas_grid(cairo, box, EDGE_LEFT, &up);
    cairo_save(cairo);
    cairo_rectangle(cairo, box.x, box.y, box.width, box.height);
    cairo_clip(cairo);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_BEVEL);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    for (int i = 0; i < figure->series_count; i++)
        draw_curve(cairo, box, figure, value, i);
    cairo_restore(cairo);
    canvas_frame(cairo, box);
    canvas_title(cairo, box, EDGE_BOTTOM, canvas_ticks(cairo, box, EDGE_BOTTOM, &across), across.title);
    canvas_title(cairo, box, EDGE_LEFT, canvas_ticks(cairo, box, EDGE_LEFT, &up), up.title);
    if (figure->series_count > 1)
        draw_legend(cairo, box.x + box.width + 24, figure);
}

/* ---- Maps ---- */

static uint32_t *pixel_row(cairo_t *cairo, struct box box, int y)
{
    cairo_surface_t *surface = cairo_get_target(cairo);
    unsigned char *row = cairo_image_surface_get_data(surface) +
                         (size_t)(box.y + y) * (size_t)cairo_image_surface_get_stride(surface);
    return (uint32_t *)(void *)row + (int)box.x;
}

/* The offset of the cell under the middle of a pixel. A last cell that is too thin for one gets the last. */
static int64_t offset_at(const struct side *side, int pixel, double pixels)
{
    int64_t index = pixel + 1 == (int)pixels ? side->length - 1
                                             : (int64_t)((pixel + 0.5) / pixels * (double)side->length);
    return index / side->pooled * side->stride;
}

/* Time runs down, as in a waterfall; any other axis runs up. */
static void paint_panel(cairo_t *cairo, struct box box, const struct figure *figure,
                        const struct ruler *value, int series, const uint32_t *shades)
{
    bool runs_down = figure->down.ruler.start > figure->down.ruler.end;
    for (int y = 0; y < (int)box.height && figure->down.length > 0; y++) {
        uint32_t *pixels = pixel_row(cairo, box, runs_down ? y : (int)box.height - 1 - y);
        const float *row =
            figure->high + figure->series[series].offset + offset_at(&figure->down, y, box.height);
        for (int x = 0; x < (int)box.width; x++) {
            double level = ruler_fraction(value, row[offset_at(&figure->across, x, box.width)]);
            if (!isnan(level))
                pixels[x] = shades[lround((SHADES - 1) * fmax(0, fmin(level, 1)))];
        }
    }
}

static struct box panel_box(const struct figure *figure, int series)
{
    int pitch = (FIGURE_ROWS + FIGURE_PANEL_GAP) / figure->series_count;
    return (struct box){LEFT, TOP + series * pitch, FIGURE_COLUMNS, pitch - FIGURE_PANEL_GAP};
}

static void paint_maps(cairo_t *cairo, struct box bar, const struct figure *figure, const struct ruler *value)
{
    uint32_t shades[SHADES];
    for (int i = 0; i < SHADES; i++)
        shades[i] = canvas_shade((double)i / (SHADES - 1));
    cairo_surface_flush(cairo_get_target(cairo));
    for (int i = 0; i < figure->series_count; i++)
        paint_panel(cairo, panel_box(figure, i), figure, value, i, shades);
    for (int y = 0; y < (int)bar.height; y++)
        for (int x = 0; x < BAR_WIDTH; x++)
            pixel_row(cairo, bar, y)[x] = shades[SHADES - 1 - y * SHADES / (int)bar.height];
    cairo_surface_mark_dirty(cairo_get_target(cairo));
}

static void name_panel(cairo_t *cairo, struct box box, const char *name)
{
    cairo_rectangle(cairo, box.x, box.y, canvas_text_width(cairo, name) + 20, 1.4 * CANVAS_FONT_PIXELS);
    cairo_set_source_rgba(cairo, 1, 1, 1, 0.85);
    cairo_fill(cairo);
    canvas_colour(cairo, 0);
    canvas_text(cairo, box.x + 10, box.y + 0.7 * CANVAS_FONT_PIXELS, 0, name);
}

static void draw_outlines(cairo_t *cairo, struct box box, const struct figure *figure)
{
    cairo_save(cairo);
    cairo_rectangle(cairo, box.x, box.y, box.width, box.height);
    cairo_clip(cairo);
    canvas_colour(cairo, OUTLINE_COLOUR);
    cairo_set_line_width(cairo, figure->outline_count > MOST_BOLD_OUTLINES ? 0.4 : 2);
    for (size_t i = 0; i < figure->outline_count; i++) {
        double x[2], y[2];
        for (int end = 0; end < 2; end++) {
            x[end] =
                box.x + box.width * ruler_fraction(&figure->across.ruler, figure->outlines[i].across[end]);
            y[end] = box.y + box.height *
                                 (1 - ruler_fraction(&figure->down.ruler,
                                                     figure->down.ruler.end + figure->outlines[i].down[end]));
        }
        cairo_rectangle(
            cairo, round(fmin(x[0], x[1])) - OUTLINE_MARGIN, round(fmin(y[0], y[1])) - OUTLINE_MARGIN,
            round(fabs(x[1] - x[0])) + 2 * OUTLINE_MARGIN, round(fabs(y[1] - y[0])) + 2 * OUTLINE_MARGIN);
        cairo_stroke(cairo);
    }
    cairo_restore(cairo);
}

static void draw_maps(cairo_t *cairo, const struct figure *figure, const struct ruler *value)
{
    struct box last = panel_box(figure, figure->series_count - 1);
    struct box whole = {LEFT, TOP, FIGURE_COLUMNS, last.y + last.height - TOP};
    struct box bar = {LEFT + FIGURE_COLUMNS + 28, TOP, BAR_WIDTH, whole.height};
    struct ticks ticks;
    double reach = 0;
    paint_maps(cairo, bar, figure, value);
    draw_outlines(cairo, whole, figure);
    side_ticks(&figure->down, last.height, (int)clamp64((int64_t)last.height / 70, 2, 10), false, &ticks);
    for (int i = 0; i < figure->series_count; i++) {
        if (*figure->series[i].name)
            name_panel(cairo, panel_box(figure, i), figure->series[i].name);
        canvas_frame(cairo, panel_box(figure, i));
        reach = canvas_ticks(cairo, panel_box(figure, i), EDGE_LEFT, &ticks);
    }
    canvas_title(cairo, whole, EDGE_LEFT, reach, ticks.title);
    side_ticks(&figure->across, FIGURE_COLUMNS, 11, true, &ticks);
    canvas_title(cairo, whole, EDGE_BOTTOM, canvas_ticks(cairo, whole, EDGE_BOTTOM, &ticks), ticks.title);
    ruler_ticks(value, 10, false, &ticks);
    canvas_frame(cairo, bar);
    canvas_title(cairo, bar, EDGE_RIGHT, canvas_ticks(cairo, bar, EDGE_RIGHT, &ticks), ticks.title);
}

/* ---- The page ---- */

/* Smaller type for a long line, down to what can still be read; and then only its two ends. */
static void draw_heading(cairo_t *cairo, double y, double pixels, uint32_t rgb, const char *text)
{
    char line[2 * HEADING_END_BYTES + 16];
    size_t length = strlen(text), head = HEADING_END_BYTES, tail = length - HEADING_END_BYTES;
    if (length >= sizeof line) {
        while ((text[head] & 0xc0) == 0x80)
            head--;
        while ((text[tail] & 0xc0) == 0x80)
            tail++;
        snprintf(line, sizeof line, "%.*s \u2026 %s", (int)head, text, text + tail);
        text = line;
    }
    cairo_save(cairo);
    cairo_set_font_size(cairo, pixels);
    cairo_set_font_size(cairo,
                        floor(pixels * fmin(1, FIGURE_COLUMNS / fmax(1, canvas_text_width(cairo, text)))));
    canvas_colour(cairo, rgb);
    canvas_text(cairo, LEFT, y, 0, text);
    cairo_restore(cairo);
}

static cairo_t *open_page(int width, int height)
{
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    cairo_t *cairo = cairo_create(surface);
    cairo_font_options_t *grey = cairo_font_options_create();
    cairo_font_options_set_antialias(grey, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cairo, grey);
    cairo_font_options_destroy(grey);
    cairo_surface_destroy(surface);
    cairo_select_font_face(cairo, "DejaVu Sans", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, CANVAS_FONT_PIXELS);
    canvas_colour(cairo, 0xffffff);
    cairo_paint(cairo);
    return cairo;
}

int figure_write(const struct figure *figure, int fd, struct error *error)
{
    size_t longest_name = 0;
    for (int i = 0; i < figure->series_count; i++)
        longest_name = (size_t)max64((int64_t)longest_name, (int64_t)strlen(figure->series[i].name));
    int right = figure->is_map ? 230
                : longest_name ? 90 + (int)longest_name * CANVAS_FONT_PIXELS * 6 / 10
                               : 70;
    cairo_t *cairo = open_page(LEFT + FIGURE_COLUMNS + right,
                               TOP + (figure->is_map ? FIGURE_ROWS : CURVES_HEIGHT) + BOTTOM);
    struct ruler value = choose_range(figure);
    if (!cairo_status(cairo))
        (figure->is_map ? draw_maps : draw_curves)(cairo, figure, &value);
    draw_heading(cairo, 42, 30, 0x1a1a1a, figure->title);
    draw_heading(cairo, 82, 22, 0x606060, figure->subtitle);

    int status = cairo_status(cairo)
                     ? error_set(error, -EIO, "%s", cairo_status_to_string(cairo_status(cairo)))
                     : png_file_write(cairo_get_target(cairo), fd, error);
    cairo_destroy(cairo);
    return status;
}
