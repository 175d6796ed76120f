/* Turns `devices: auto` into a list. */
#pragma once

#include "daemon/config/config.h"

struct discovery {
    struct device_list devices;
    int64_t workspace_bytes; /* the configuration's, or as much as every one of the GPUs has room for */
};

/* Lists every GPU that can be used, or else a CPU worker for each core. The text of `notice` says what is
 * less than the host should give, and why; or is empty. Blocks for as long as the driver takes, within a
 * bound. */
void discover_devices(const struct config *config, struct discovery *found, struct error *notice);
