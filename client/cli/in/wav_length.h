/* How many bytes of samples a WAV file really has. A recorder that is cut off leaves 0 or a placeholder in
 * the header, and one that passes 4 GiB leaves the size's low 32 bits; libsndfile believes both. */
#pragma once

#include "base/util.h"

struct wav_length {
    int64_t offset; /* of the first sample */
    int64_t declared_bytes, bytes;
    int64_t unexplained_bytes; /* that follow those, and are not whole chunks */
    int bits, frame_bytes;     /* as its format says them */
    bool has_more_chunks;      /* of samples, after this one */
};

/* For RIFF, RIFX, RF64 or W64. Returns false if no chunk of samples is found. */
bool wav_length_find(int fd, int64_t file_bytes, struct wav_length *length);

/* Moves on from one chunk of samples to the next, in RIFF. Returns false if there is none. */
bool wav_length_next(int fd, int64_t file_bytes, struct wav_length *length);

/* Reads the start of the first chunk of an id, in RIFF or RF64. Returns false if there is none that long. */
bool wav_length_read_chunk(int fd, int64_t file_bytes, const char *id, void *to, size_t bytes);
