/* Turns `devices: auto` into a list. */
#pragma once

#include "daemon/config/config.h"

/* Lists every GPU, or else a CPU worker for each core. If that is in spite of a GPU being installed, the text
 * of `notice` says why; otherwise it is empty. Blocks for as long as the driver takes, within a bound. */
void discover_devices(struct device_list *devices, struct error *notice);
