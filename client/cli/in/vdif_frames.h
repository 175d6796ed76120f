/* The frames of a VDIF file, and where they lie in time.
 *
 * All frames of a file have one size, so it is a row of *slots*. A *set* is the frames of all threads for one
 * time, and sets are numbered from the file's start. Frames are nearly in order, but any may be missing. */
#pragma once

#include "client/cli/in/input.h"
#include "client/cli/in/vdif_header.h"

struct vdif_file {
    struct vdif_frame model; /* the first that is valid */
    int64_t slots;
    int64_t window; /* how many slots a frame may be from its place */
    int thread_count;
    int places[VDIF_MOST_THREADS]; /* of each thread in an item, by its id; or -1 */
    int64_t frame_items, frames_per_second;
    int64_t first_tick; /* that of set 0. A tick counts frames of one thread from the model's second */
    int64_t sets;
};

/* Finds all of that, and the input's rate and time, from frames near the ends of the file and of its first
 * seconds. `asked_rate_hz` may be 0. */
int vdif_survey(struct input *input, double asked_rate_hz, struct vdif_file *file, struct error *error);

/* The set of a valid frame; or an error if it does not belong in this file. */
int64_t vdif_set_of(const struct vdif_file *file, const struct vdif_frame *frame, int64_t slot,
                    struct error *error);

/* A slot that is before every frame of `set`, but not long before. */
int64_t vdif_seek(const struct input *input, const struct vdif_file *file, int64_t set);
