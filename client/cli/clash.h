/* Keeps a run from writing over what it reads, or to one file twice. */
#pragma once

#include "client/cli/ports.h"

int clash_refuse(const struct ports *ports, const struct chain *chain, struct error *error);
