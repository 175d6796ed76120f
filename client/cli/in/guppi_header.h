/* The header before each block of a GUPPI raw file: cards of 80 bytes, as in FITS, up to one that says END.
 */
#pragma once

#include "client/cli/in/input.h"

/* What every block of a file must have alike. */
struct guppi_shape {
    int64_t block_bytes;
    int64_t overlap;                  /* the time steps at a block's start that repeat the one before */
    int64_t antennas, channels, pols; /* the channels are those of all antennas */
    int64_t parts;                    /* 2 if samples are complex; each has 8 bits */
    int64_t is_time_first;            /* [time][channel][pol], and not [channel][time][pol] */
    int64_t packets;                  /* that PKTIDX counts from one block to the next; 0 if not known */
};

struct guppi_header {
    int64_t bytes; /* with its padding */
    struct guppi_shape shape;
    int64_t packet; /* PKTIDX */
    bool pols_are_doubtful;
    double rate_hz, middle_mhz, width_mhz;
    int64_t utc_ns; /* of the block's first sample */
};

bool guppi_is_at_start(const char *start, int64_t bytes);

/* Returns -ENODATA if the file ends within it. */
int guppi_header_read(const struct input *input, int64_t offset, struct guppi_header *header,
                      struct error *error);

static inline int64_t guppi_item_bytes(const struct guppi_shape *shape)
{
    return shape->channels * shape->pols * shape->parts;
}

/* The time steps that each block adds. */
static inline int64_t guppi_new_items(const struct guppi_shape *shape)
{
    return shape->block_bytes / guppi_item_bytes(shape) - shape->overlap;
}
