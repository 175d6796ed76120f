/* Plans as they look on the wire. */
#pragma once

#include "client/wire/messages.h"
#include "kernels/plan/plan.h"

/* A request, with the room that it points into. It points into the message's tail too. */
struct decoded_plan {
    struct plan_request request;
    struct wire_plan body;
    struct wire_port_request ports[2 * WIRE_MOST_PORTS];
    struct named_array arrays[WIRE_MOST_ARRAYS];
    const char *array_bytes; /* the part of the tail that holds the arrays */
    size_t array_byte_count;
};

int plan_wire_decode(const struct wire_message *message, struct decoded_plan *decoded, struct error *error);

/* The answer's body, and its tail, which the caller frees. That is NULL if out of memory. */
struct wire_plan_info plan_wire_describe(const struct plan *plan, const char *chain, void **tail,
                                         size_t *tail_bytes);
