/* What a GPU is called by every process, whichever of the host's GPUs that can see. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct gpu_uuid {
    uint8_t bytes[16];
};

struct gpu_uuid_text {
    char text[sizeof "GPU-01234567-89ab-cdef-0123-456789abcdef"];
};

/* As nvidia-smi writes it. */
static inline struct gpu_uuid_text gpu_uuid_text(struct gpu_uuid uuid)
{
    struct gpu_uuid_text written = {"GPU"};
    char *next = written.text + 3;
    for (int i = 0; i < 16; i++)
        next += sprintf(next, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid.bytes[i]);
    return written;
}
