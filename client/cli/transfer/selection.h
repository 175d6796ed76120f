/* Finds the frequencies that `select` would give each slice: its centre, its band and its axes' origins.
 *
 * Those follow rules that only the planner knows. So the chain is planned once more, and never run, with a
 * `select` of the lowest and of the highest coordinate. What happens between those two is a straight line. */
#pragma once

#include "client/cli/out/slices.h"
#include "client/cli/transfer/ports.h"

/* `signal` is the output's name, or NULL for the last statement. Returns an exit status. */
int selection_describe(struct slices *slices, gpudsp_client *client, const struct chain *chain,
                       const struct ports *ports, const char *signal, struct error *error);
