/* Decides where a job is cut into segments. */
#pragma once

#include "daemon/schedule/layout.h"

/* Makes the segments of a job whose lengths are known as far as they will be, and marks its scratch rings.
 * Refuses a job whose smallest shard is too large. */
int segments_make(struct job *job, struct error *error);
