/* What `gpudsp status` prints, as far as another command prints it too. */
#pragma once

#include <jansson.h>

/* A table of the sources, with their listeners. */
void status_print_sources(const json_t *status);
