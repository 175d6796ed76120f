/* A picture, whose kind follows from the output's shape. Leaving out axes of length 1, an item may have one
 * short axis, whose indices become curves or panels, and then:
 *
 *     no other axis     a trace against time
 *     one               a spectrum if there is one item, and a waterfall if there are more
 *     two               a map, such as range against Doppler, of the highest value over time */
#include "client/cli/out/png_out.h"

#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "client/cli/out/writers.h"
#include "client/cli/picture/figure.h"
#include "client/cli/picture/raster.h"

#define MOST_AXES 3

struct picture_axis {
    const struct gpudsp_axis *described;
    double *coordinates; /* ascending, once it is a side */
    bool is_bank;        /* its frequencies were listed, as those of receivers are */
    int32_t *offsets;    /* in a row of the raster, for each index */
};

struct picture {
    struct figure figure;
    struct raster raster;
    struct picture_axis axes[MOST_AXES]; /* in the item's order, after any that are unused */
    int side_count;
    struct side *time;             /* NULL unless that is one of the figure's sides */
    bool holds_power, in_decibels; /* it gathers power, and shows the logarithm */
};

/* ---- Laying out ---- */

static int by_coordinate(const void *a, const void *b, void *coordinates)
{
    double first = ((double *)coordinates)[*(const int32_t *)a],
           second = ((double *)coordinates)[*(const int32_t *)b];
    return (first > second) - (first < second);
}

static struct ruler ruler_of(const struct picture_axis *axis)
{
    const double *values = axis->coordinates;
    int64_t count = axis->described->length;
    double step = (values[count - 1] - values[0]) / (double)(count - 1);
    struct ruler ruler = {axis->described->name, axis->described->unit,
                          values[0] - step / 2,  values[count - 1] + step / 2,
                          .count = count,        .is_whole = !*axis->described->unit};
    for (int64_t i = 0; i < count; i++)
        if (axis->is_bank || !(fabs(values[i] - values[0] - (double)i * step) < step / 100))
            ruler.listed = values;
    return ruler;
}

/* Puts the axis in ascending order along a side of at most `pixels`. */
static bool lay_along(struct picture_axis *axis, int64_t pixels, int64_t stride, struct side *side)
{
    size_t count = (size_t)axis->described->length;
    int32_t *order = malloc(count * sizeof *order);
    double *sorted = calloc(count, sizeof *sorted);
    *side = (struct side){
        .length = (int64_t)count, .pooled = divide_up((int64_t)count, pixels), .stride = stride};
    bool has_room = order && sorted;
    for (size_t i = 0; has_room && i < count; i++)
        order[i] = (int32_t)i;
    if (has_room)
        qsort_r(order, count, sizeof *order, by_coordinate, axis->coordinates);
    for (size_t i = 0; has_room && i < count; i++) {
        sorted[i] = axis->coordinates[order[i]];
        axis->offsets[order[i]] = (int32_t)((int64_t)i / side->pooled * stride);
    }
    free(order);
    free(axis->coordinates);
    axis->coordinates = sorted;
    if (has_room)
        side->ruler = ruler_of(axis);
    return has_room;
}

/* Each series takes `cells` of a row. A complex trace is two. */
static void lay_out_series(struct figure *figure, struct picture_axis *axis, int64_t cells, int parts)
{
    figure->series_count = (axis ? (int)axis->described->length : 1) * parts;
    for (int i = 0; i < figure->series_count; i++) {
        char name[48] = "";
        if (axis) {
            const char *unit = axis->described->unit;
            double value = axis->coordinates[i / parts];
            axis->offsets[i / parts] = (int32_t)((i - i % parts) * cells);
            if (strcmp(unit, "Hz") == 0)
                ruler_name_frequency(axis->coordinates, axis->described->length, i / parts, name,
                                     sizeof name);
            else if (*unit && !strchr(unit, '/'))
                snprintf(name, sizeof name, "%s", quantity_text(value, unit).text);
            else
                snprintf(name, sizeof name, "%s %g", axis->described->name, value);
        }
        figure->series[i].offset = i * cells;
        snprintf(figure->series[i].name, sizeof figure->series[i].name, "%s%s%s", name,
                 axis && parts > 1 ? ", " : "",
                 parts == 1 ? ""
                 : i % 2    ? "Q"
                            : "I");
    }
}

static bool is_bank(const struct output *output, int axis)
{
    if (strcmp(writer_axis(output, axis)->unit, "Hz") != 0)
        return false;
    json_t *item = json_loads(output->port->item, 0, NULL);
    bool is_listed = json_object_get(json_array_get(item, (size_t)axis), "coordinates");
    json_decref(item);
    return is_listed;
}

/* Of all records; or -1. */
static int64_t count_items(const struct output *output)
{
    if (output->port->per_input == 0)
        return output->input->records;
    return output->length < 0 ? -1 : output->length * output->input->records;
}

static int gather_axes(const struct output *output, struct picture *picture, struct error *error)
{
    int unused = MOST_AXES;
    for (int i = output->port->rank - 1; i >= 0; i--) {
        const struct gpudsp_axis *described = writer_axis(output, i);
        if (described->length == 1)
            continue;
        if (unused == 0)
            return picture->side_count = MOST_AXES + 1;
        struct picture_axis *axis = &picture->axes[--unused];
        *axis = (struct picture_axis){described, writer_coordinates(output, i), is_bank(output, i),
                                      malloc((size_t)described->length * sizeof *axis->offsets)};
        if (!axis->coordinates || !axis->offsets)
            return error_out_of_memory(error);
    }
    return 0;
}

/* The first short axis gives the series, unless it is a spectrum's only one. The rest are sides. A lone item
 * of a bank is a spectrum too, since each of its curves would be one point. */
static struct picture_axis *choose_roles(struct picture *picture, int64_t items, struct picture_axis **sides)
{
    bool is_lone_line = items == 1 && !picture->axes[MOST_AXES - 2].described;
    struct picture_axis *series = NULL;
    for (struct picture_axis *axis = picture->axes; axis < picture->axes + MOST_AXES; axis++) {
        if (!axis->described)
            continue;
        bool is_spectrum = strcmp(axis->described->name, "freq") == 0 || (axis->is_bank && is_lone_line);
        if (!series && axis->described->length <= MOST_SERIES && !is_spectrum)
            series = axis;
        else if (picture->side_count++ < MOST_AXES)
            sides[picture->side_count - 1] = axis;
    }
    return series;
}

static bool lay_out(const struct output *output, struct picture *picture, struct picture_axis *series,
                    struct picture_axis **sides)
{
    struct figure *figure = &picture->figure;
    int64_t items = count_items(output);
    int64_t rows =
        (FIGURE_ROWS + FIGURE_PANEL_GAP) / (series ? series->described->length : 1) - FIGURE_PANEL_GAP;
    int64_t cells = 1;
    if (picture->side_count > 0) {
        if (!lay_along(sides[picture->side_count - 1], FIGURE_COLUMNS, 1, &figure->across))
            return false;
        cells = side_cells(&figure->across);
    }
    if (picture->side_count == 2) {
        if (!lay_along(sides[0], rows, cells, &figure->down))
            return false;
        cells *= side_cells(&figure->down);
        if (strcmp(figure->down.ruler.name, "range") == 0 && strcmp(figure->across.ruler.name, "freq") == 0)
            figure->across.ruler.name = "Doppler shift";
    }
    lay_out_series(figure, series, cells, picture->side_count == 0 && writer_is_complex(output) ? 2 : 1);
    figure->is_map = picture->side_count == 2 || (picture->side_count == 1 && items != 1);
    picture->time = picture->side_count == 0                 ? &figure->across
                    : picture->side_count == 1 && items != 1 ? &figure->down
                                                             : NULL;
    return raster_init(&picture->raster, cells * figure->series_count,
                       !picture->time   ? 1
                       : figure->is_map ? rows
                                        : FIGURE_COLUMNS,
                       items);
}

static struct ruler value_ruler(const char *unit, bool in_decibels)
{
    if (in_decibels && strcmp(unit, "power/Hz") == 0)
        return (struct ruler){"power density", "dB/Hz"};
    if (in_decibels || strcmp(unit, "dB") == 0)
        return (struct ruler){"level", "dB"};
    if (strcmp(unit, "unknown") == 0)
        return (struct ruler){"value", ""};
    return strcmp(unit, "rad") == 0 ? (struct ruler){"angle", "rad"} : (struct ruler){unit, ""};
}

static int png_begin(struct output *output, struct error *error)
{
    struct picture *picture = writer_allocate(output, sizeof *picture, error);
    struct picture_axis *sides[MOST_AXES];
    if (!picture || writer_needs_floats(output, error) < 0 || gather_axes(output, picture, error) < 0)
        return error->code;
    struct picture_axis *series = choose_roles(picture, count_items(output), sides);
    if (output->port->searched_rank)
        return error_set(error, -EINVAL,
                         "peaks are a table, not a picture; write .csv, or draw the chain without 'peaks'");
    if (picture->side_count > 2)
        return error_set(
            error, -EINVAL,
            "a picture shows two axes, and one more of up to %d; drop one with 'select' or 'reduce'",
            MOST_SERIES);
    if (output->input->records > 1 && output->length > 1 && picture->side_count < 2)
        return error_set(
            error, -EINVAL,
            "a picture cannot show both records and time; end the chain with 'integrate count=all'");
    const char *unit = output->port->unit;
    picture->holds_power = strncmp(unit, "power", 5) == 0;
    picture->in_decibels = picture->side_count > 0 && (writer_is_complex(output) || picture->holds_power);
    picture->figure.value = value_ruler(unit, picture->in_decibels);
    picture->figure.db_range = output->db_range;
    if (output->db_range.is_given && !figure_is_in_decibels(&picture->figure))
        return error_set(error, -EINVAL, "--db-range needs a picture in decibels; end the chain with 'db'");
    output->stored_as = "a picture";
    if (!lay_out(output, picture, series, sides))
        return error_out_of_memory(error);
    output->memory_bytes = raster_bytes(&picture->raster);
    return 0;
}

/* ---- Gathering ---- */

static int64_t length_of(const struct picture_axis *axis)
{
    return axis->described ? axis->described->length : 1;
}

static int64_t offset_of(const struct picture_axis *axis, int64_t index)
{
    return axis->described ? axis->offsets[index] : 0;
}

static const float *add_real_line(struct picture *picture, int64_t first, const float *values)
{
    const struct picture_axis *axis = &picture->axes[MOST_AXES - 1];
    for (int64_t i = 0; i < length_of(axis); i++)
        raster_add(&picture->raster, first + offset_of(axis, i), *values++);
    return values;
}

static const float *add_complex_line(struct picture *picture, int64_t first, const float *values)
{
    const struct picture_axis *axis = &picture->axes[MOST_AXES - 1];
    for (int64_t i = 0; i < length_of(axis); i++, values += 2) {
        int64_t cell = first + offset_of(axis, i);
        if (picture->side_count == 0) {
            raster_add(&picture->raster, cell, values[0]);
            raster_add(&picture->raster, cell + 1, values[1]);
        } else {
            float square = values[0] * values[0] + values[1] * values[1];
            raster_add(&picture->raster, cell, picture->holds_power ? sqrtf(square) : square);
        }
    }
    return values;
}

/* Returns where the next item starts. */
static const float *add_item(struct picture *picture, int64_t first, const float *values, bool is_complex)
{
    const struct picture_axis *axes = picture->axes;
    for (int64_t i = 0; i < length_of(&axes[0]); i++) {
        for (int64_t j = 0; j < length_of(&axes[1]); j++) {
            int64_t cell = first + offset_of(&axes[0], i) + offset_of(&axes[1], j);
            values = (is_complex ? add_complex_line : add_real_line)(picture, cell, values);
        }
    }
    return values;
}

static int png_write(struct output *output, const void *data, int64_t items, struct error *error)
{
    (void)error;
    struct picture *picture = output->state;
    const float *values = data;
    for (int64_t item = 0; item < items; item++)
        values = add_item(picture, raster_next_item(&picture->raster), values, writer_is_complex(output));
    return 0;
}

/* ---- Rows that were pooled elsewhere ---- */

int64_t png_items_per_row(const struct output *output)
{
    return ((const struct picture *)output->state)->raster.items_per_row;
}

/* The formulas are the arithmetic of add_complex_line(). */
int png_list_extremes(const struct output *output, struct extreme extremes[MOST_EXTREMES])
{
    const struct picture *picture = output->state;
    const char *curves[2] = {"x"};
    if (writer_is_complex(output) && picture->side_count == 0) {
        curves[0] = "real(x)";
        curves[1] = "imag(x)";
    } else if (writer_is_complex(output)) {
        curves[0] = picture->holds_power ? "sqrt(real(x)*real(x) + imag(x)*imag(x))"
                                         : "real(x)*real(x) + imag(x)*imag(x)";
    }
    int count = 0;
    for (int curve = 0; curve < 2 && curves[curve]; curve++) {
        extremes[count++] = (struct extreme){curves[curve], false, curve};
        if (!picture->figure.is_map)
            extremes[count++] = (struct extreme){curves[curve], true, curve};
    }
    return count;
}

void png_skip_items(struct output *output, int64_t items)
{
    output->items = ((struct picture *)output->state)->raster.items = items;
}

const float *png_add_extreme(struct output *output, const struct extreme *extreme, int64_t row,
                             const float *values)
{
    struct picture *picture = output->state;
    return add_item(picture, row * picture->raster.cells + extreme->curve, values, false);
}

/* ---- Drawing ---- */

static double items_before(const struct output *output)
{
    return output->input->records > 1 ? 0 : writer_items_before(output);
}

/* Times count from the recording's start, unless the range is so far in that their labels would not fit. */
static bool has_own_origin(const struct output *output, const struct raster *raster)
{
    return items_before(output) > 1e4 * (double)raster->items;
}

void png_set_outlines(struct output *output, const struct outline *outlines, size_t count)
{
    struct figure *figure = &((struct picture *)output->state)->figure;
    figure->outlines = outlines;
    figure->outline_count = count;
}

static struct side time_side(const struct output *output, const struct raster *raster, bool runs_down)
{
    double rate_hz = output->input->records > 1 ? 0 : output->port->rate,
           items = (double)max64(1, raster->items);
    /* A row of a waterfall starts at its time; a point of a trace, or a record, is centred on its own. */
    double start = runs_down && rate_hz > 0 ? 0 : -0.5, step = rate_hz > 0 ? 1 / rate_hz : 1;
    start += has_own_origin(output, raster) ? 0 : items_before(output);
    double ends[] = {start * step, (start + items) * step};
    ends[0] += (double)output->first_item * step;
    ends[1] += (double)output->first_item * step;
    struct ruler ruler = {rate_hz > 0                  ? "time"
                          : output->input->records > 1 ? "record"
                                                       : "item",
                          rate_hz > 0 ? "s" : "", ends[runs_down], ends[!runs_down],
                          .is_whole = rate_hz == 0};
    return (struct side){ruler, raster->items, raster->items_per_row, raster->cells};
}

static void to_decibels(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = 10 * log10f(values[i] < 1e-30F ? 1e-30F : values[i]);
}

/* A bank of one has no side or legend to give its frequency. Returns the bytes written. */
static int name_lone_receivers(const struct output *output, char *text)
{
    int used = 0;
    for (int i = 0; i < output->port->rank; i++) {
        const struct gpudsp_axis *axis = writer_axis(output, i);
        double *hz = axis->length == 1 && is_bank(output, i) ? writer_coordinates(output, i) : NULL;
        if (!hz)
            continue;
        char name[48];
        ruler_name_frequency(hz, 1, 0, name, sizeof name);
        used += sprintf(text + used, "; %s %s", axis->name, name);
        free(hz);
    }
    return used;
}

/* Names the input, and says where the picture is coarser than the data. */
static char *make_subtitle(const struct output *output, const struct picture *picture)
{
    const struct figure *figure = &picture->figure;
    int64_t pooled = figure->across.pooled * (figure->is_map ? figure->down.pooled : 1) *
                     (picture->time ? 1 : picture->raster.items);
    char text[PATH_MAX];
    int used = snprintf(text, sizeof text, "%.255s", name_base(output->input->name));
    used += name_lone_receivers(output, text + used);
    double rate_hz = output->port->rate;
    if (picture->time && has_own_origin(output, &picture->raster))
        used += sprintf(text + used, rate_hz > 0 ? "; time counts from %.15g s" : "; items count from %.15g",
                        items_before(output) / (rate_hz > 0 ? rate_hz : 1));
    if (pooled > 1)
        snprintf(text + used, sizeof text - (size_t)used,
                 figure->is_map ? "; each cell is the highest of %" PRId64 " values"
                                : "; each stroke spans %" PRId64 " values",
                 pooled);
    return name_as_utf8(text);
}

static int png_finish(struct output *output, struct error *error)
{
    struct picture *picture = output->state;
    struct figure *figure = &picture->figure;
    struct raster *raster = &picture->raster;
    if (picture->time)
        *picture->time = time_side(output, raster, figure->is_map);
    if (picture->in_decibels) {
        to_decibels(raster->low, raster_rows(raster) * raster->cells);
        to_decibels(raster->high, raster_rows(raster) * raster->cells);
    }
    char *title = writer_chain(output), *subtitle = make_subtitle(output, picture);
    figure->title = title;
    figure->subtitle = subtitle;
    figure->low = raster->low;
    figure->high = raster->high;
    int status = title && subtitle ? 0 : error_out_of_memory(error);
    if (status == 0) {
        error_flatten(title);
        error_flatten(subtitle);
        status = figure_write(figure, output->file.fd, error);
    }
    free(title);
    free(subtitle);
    return status;
}

static void png_close(struct output *output)
{
    struct picture *picture = output->state;
    raster_release(&picture->raster);
    for (int i = 0; i < MOST_AXES; i++) {
        free(picture->axes[i].coordinates);
        free(picture->axes[i].offsets);
    }
}

const struct writer png_writer = {png_begin, png_write, png_finish, png_close, .takes_records = true};
