/* The link's ceiling, measured by a helper program, since this one links no CUDA. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

struct probe {
    pid_t pid; /* 0 if the daemon has no GPU */
    FILE *answers;
};

/* `devices` is from the daemon's status. */
int probe_start(struct probe *probe, const json_t *devices, struct error *error);
void probe_stop(struct probe *probe);

/* The seconds that bare copies take to move these bytes, both ways at once. */
int probe_measure(struct probe *probe, int64_t up_bytes, int64_t down_bytes, double *seconds,
                  struct error *error);
