/* SigMF's captures for an output with gaps or switches: each leg starts one. */
#include "client/cli/common/utc.h"
#include "client/cli/out/writers.h"

static int64_t start_of(const json_t *capture)
{
    return capture ? json_integer_value(json_object_get(capture, "core:sample_start")) : INT64_MAX;
}

static void set_place_in_source(const struct output *output, const struct leg *leg, json_t *capture)
{
    double rate_hz = output->port->rate;
    int64_t utc_ns = rate_hz > 0 ? utc_after(output->input->utc_ns, (long double)leg->index / rate_hz) : 0;
    json_object_set_new(capture, "core:global_index", json_integer(leg->index));
    if (utc_ns)
        json_object_set_new(capture, "core:datetime", json_string(utc_text(utc_ns).text));
}

/* A switch may move each slice of a split output in its own way, which only the new chain tells. */
static void set_frequency(const struct output *output, const struct leg *leg, json_t *capture)
{
    const json_t *given = json_object_get(capture, "core:frequency");
    double hz = leg->center_hz + (given ? json_number_value(given) - output->port->center : 0);
    json_object_del(capture, "core:frequency");
    if (!output->slice && leg->center_hz != 0)
        json_object_set_new(capture, "core:frequency", json_real(hz));
}

/* At `start`, where `plain` is the capture that the output would be in if it had one leg. */
static json_t *describe(const struct output *output, const struct leg *leg, json_t *plain, int64_t start)
{
    json_t *capture = json_copy(plain);
    if (start_of(plain) != start) {
        json_object_del(capture, "core:global_index");
        json_object_del(capture, "core:datetime");
        json_object_set_new(capture, "core:sample_start", json_integer(start));
    }
    if (output->legs->is_of_source)
        set_place_in_source(output, leg, capture);
    if (leg->is_switched)
        set_frequency(output, leg, capture);
    char *chain = leg->chain && leg->position == start ? name_as_utf8(leg->chain) : NULL;
    if (chain)
        json_object_set_new(capture, "gpudsp:chain", json_string(chain));
    free(chain);
    return capture;
}

json_t *sigmf_add_legs(const struct output *output, json_t *plain)
{
    if (!output->legs)
        return plain;
    json_t *captures = json_array();
    const struct leg *leg = output->legs->list, *end = leg + output->legs->count;
    size_t index = 0;
    for (int64_t start = 0; start == 0 || start < max64(output->length, output->items);) {
        json_array_append_new(captures, describe(output, leg, json_array_get(plain, index), start));
        int64_t next_leg = leg + 1 < end ? leg[1].position : INT64_MAX;
        int64_t next_plain = start_of(json_array_get(plain, index + 1));
        start = min64(next_leg, next_plain);
        leg += start == next_leg && leg + 1 < end;
        index += start == next_plain;
    }
    json_decref(plain);
    return captures;
}
