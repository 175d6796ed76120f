/* The size of the detector's transform, and the chain that gives its rows. */
#pragma once

#include "client/cli/transfer/ports.h"

#define LEAST_GRID_SIZE 16
#define MOST_GRID_SIZE 65536

/* The samples in a frame, for a recording of `sample_count`, which may be -1. */
int64_t grid_choose_size(int64_t sample_count);

int64_t grid_count_slots(int64_t size, int64_t sample_count);

/* The plan of the ports must give the input's samples as they are. The new plan's outputs are those samples,
 * if they are given a format, and then the ones of enum intake_port. A plan that is not coded gives plain
 * spectra, and serves only to describe them. Returns an exit status. */
int grid_plan(int64_t size, const struct ports *ports, gpudsp_client *client, const char *samples_format,
              bool is_coded, gpudsp_plan **plan, struct error *error);
