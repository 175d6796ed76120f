/* A writer that deals the cells of each item out to an ordinary output for each of its slices. */
#pragma once

#include "client/cli/out/output.h"

/* In place of output_open(), for an output that has `slices`. Its path is their pattern. */
int split_out_open(struct output *output, struct error *error);
