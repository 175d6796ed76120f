#include "client/cli/transfer/selection.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/common/session.h"

#define ENDS 2

/* The slices of the lowest and the highest coordinate. */
struct ends {
    int64_t indices[ENDS];
    const struct gpudsp_port *ports[ENDS];
};

static const struct gpudsp_output end_outputs[ENDS] = {{sizeof *end_outputs, "split_lowest"},
                                                       {sizeof *end_outputs, "split_highest"}};

static struct ends find_ends(const double *coordinates, int64_t count)
{
    struct ends ends = {0};
    for (int64_t i = 1; i < count; i++) {
        if (coordinates[i] < coordinates[ends.indices[0]])
            ends.indices[0] = i;
        if (coordinates[i] > coordinates[ends.indices[1]])
            ends.indices[1] = i;
    }
    return ends;
}

/* For the caller to free; NULL if out of memory. */
static char *lengthen(const char *given, const char *signal, const char *axis_word, const struct ends *ends)
{
    char *longer, last_name[PORT_NAME_BYTES];
    size_t bytes;
    FILE *text = open_memstream(&longer, &bytes);
    if (!text)
        return NULL;
    bool is_named = chain_print_named(given, text, last_name);
    for (int i = 0; is_named && i < ENDS; i++)
        fprintf(text, "\n; %s = %s | select axis=%s index=%" PRId64, end_outputs[i].name,
                signal ? signal : last_name, axis_word, ends->indices[i]);
    if (fclose(text) == 0 && is_named)
        return longer;
    free(longer);
    return NULL;
}

/* The centre moves with the coordinate, or against it, or not at all. */
static double centre_at(const struct slices *slices, const struct ends *ends, double coordinate)
{
    double lowest_hz = ends->ports[0]->center, highest_hz = ends->ports[1]->center;
    if (lowest_hz == highest_hz)
        return lowest_hz;
    return slices->whole->center + (highest_hz > lowest_hz ? coordinate : -coordinate);
}

static void describe_slice(struct slice *slice, const struct ends *ends, double coordinate)
{
    const struct gpudsp_port *whole = slice->all->whole;
    struct gpudsp_port *port = &slice->port;
    bool is_narrowed = false;
    port->item = slice->all->item;
    port->center = centre_at(slice->all, ends, coordinate);
    for (int i = 0; i < port->rank; i++) {
        bool is_absolute = gpudsp_port_axis(ends->ports[0], i)->origin != 0 ||
                           gpudsp_port_axis(ends->ports[1], i)->origin != 0;
        slice->axes[i].origin = is_absolute ? port->center : 0;
    }
    for (int i = 0; i < ENDS; i++)
        is_narrowed |=
            ends->ports[i]->band_low != whole->band_low || ends->ports[i]->band_high != whole->band_high;
    if (!is_narrowed)
        return;
    double middle_hz = (port->center - port->frequency_offset) * port->frequency_sign;
    port->band_low = fmax(port->band_low, middle_hz - port->rate / 2);
    port->band_high = fmin(port->band_high, middle_hz + port->rate / 2);
}

static int describe_all(struct slices *slices, const gpudsp_plan *plan, struct ends *ends,
                        const double *coordinates, struct error *error)
{
    for (int i = 0; i < ENDS; i++)
        ends->ports[i] = gpudsp_plan_output(plan, i);
    if (!(slices->item = strdup(ends->ports[0]->item)))
        return error_out_of_memory(error);
    for (int64_t i = 0; i < slices->count; i++)
        describe_slice(&slices->list[i], ends, coordinates[i]);
    return 0;
}

int selection_describe(struct slices *slices, gpudsp_client *client, const struct chain *chain,
                       const struct ports *ports, const char *signal, struct error *error)
{
    double *coordinates = malloc((size_t)slices->count * sizeof *coordinates);
    if (!coordinates) {
        error_out_of_memory(error);
        return EXIT_FAILURE;
    }
    gpudsp_port_coordinates(slices->whole, slices->axis, coordinates);
    struct ends ends = find_ends(coordinates, slices->count);
    char *longer = lengthen(gpudsp_plan_info(ports->plan)->chain, signal, slices->axis_word, &ends);
    gpudsp_plan *plan = NULL;
    int status = EXIT_FAILURE, code;
    if (!longer) {
        error_out_of_memory(error);
    } else if ((code = ports_plan_again(ports, client, &(struct chain){longer, chain->arrays}, end_outputs,
                                        ENDS, &plan)) < 0) {
        status = session_fail(code, error);
        error_prefix(error, "with the two 'select's that find the files' frequencies: ");
    } else if (describe_all(slices, plan, &ends, coordinates, error) == 0) {
        status = EXIT_SUCCESS;
    }
    gpudsp_plan_destroy(plan);
    free(longer);
    free(coordinates);
    return status;
}
