/* The header of a VDIF frame. */
#pragma once

#include "base/error.h"

#define VDIF_MOST_THREADS 1024
#define VDIF_HEADER_BYTES 32

/* What every frame of a file must have alike. */
struct vdif_shape {
    int header_bytes, frame_bytes; /* the second includes the first */
    int log2_channels, parts, bits;
    int station;
};

struct vdif_frame {
    struct vdif_shape shape;
    bool is_valid;  /* neither marked as invalid, nor a recorder's filling */
    int64_t second; /* since 2000, with leap seconds */
    int64_t number; /* within that second */
    int thread;
    int extension;  /* the kind of the header's last four words */
    double rate_hz; /* 0 if those do not tell */
};

/* Reads 16 bytes of a legacy header, and 32 of any other. */
struct vdif_frame vdif_parse(const char *header);

bool vdif_same_shape(const struct vdif_frame *a, const struct vdif_frame *b);

/* The time steps in such a frame; or an error if it cannot be read. */
int64_t vdif_frame_items(const struct vdif_frame *frame, struct error *error);

/* The start of a frame's second. */
int64_t vdif_utc_ns(int64_t second);
