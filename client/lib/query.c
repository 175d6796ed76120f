#include <stdio.h>
#include <string.h>

#include "client/lib/connection.h"

static int ask(gpudsp_client *client, struct wire_query query, const char *argument, char **text)
{
    struct wire_message request = {.type = WIRE_QUERY,
                                   .id = ++client->last_id,
                                   WIRE_BODY(query),
                                   .tail = argument,
                                   .tail_bytes = argument ? strnlen(argument, WIRE_INLINE_TAIL_BYTES) : 0};
    struct reply reply = {.wants_tail = true};
    int status = client_call(client, &request, &reply);
    *text = reply.tail;
    return status;
}

int gpudsp_query(gpudsp_client *client, const char *topic, const char *argument, char **text)
{
    struct wire_query query = {0};
    snprintf(query.topic, sizeof query.topic, "%s", topic);
    return ask(client, query, argument, text);
}

int gpudsp_plan_explain(gpudsp_plan *plan, int64_t length, char **text)
{
    return ask(plan->client, (struct wire_query){"explain", plan->id, length}, NULL, text);
}
