/* How many bytes of samples a WAV file really has. A recorder that is cut off leaves 0 or a placeholder in
 * the header, and one that passes 4 GiB leaves the size's low 32 bits; libsndfile believes both. */
#pragma once

#include "base/util.h"

struct wav_length {
    int64_t declared_bytes, bytes;
};

/* For RIFF, RIFX, RF64 or W64 whose samples start at `offset`. Returns false if it is none of those. */
bool wav_length_find(int fd, int64_t offset, int64_t file_bytes, struct wav_length *length);
