/* What a file's name, or a format's, says about it. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"

static inline bool name_ends_with(const char *path, const char *extension)
{
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

/* Taking one of these for raw samples would give nonsense that looks like a result. */
static inline int name_refuse_container(const char *path, struct error *error)
{
    static const char *const extensions[] = {".wav", ".rf64", ".w64", ".flac", ".sigmf", ".sigmf-meta",
                                             ".npz", ".csv",  ".png", ".mat",  ".h5"};
    for (size_t i = 0; i < ARRAY_LENGTH(extensions); i++)
        if (name_ends_with(path, extensions[i]))
            return error_set(error, -EINVAL, "%s files are not supported; use raw samples or .npy",
                             extensions[i]);
    return 0;
}

/* The bytes of one sample of "ci16_le" and the like; 0 if it is no such name. */
static inline int name_sample_bytes(const char *format)
{
    long bits = strlen(format) > 2 ? strtol(format + 2, NULL, 10) : 0;
    return bits < 8 || bits > 64 ? 0 : (int)bits / 8 * (strncasecmp(format, "c", 1) == 0 ? 2 : 1);
}

/* Whether two formats differ at most in being real or complex. */
static inline bool name_same_parts(const char *a, const char *b)
{
    if (!name_sample_bytes(a) || !name_sample_bytes(b))
        return false;
    bool same_kind = strncasecmp(a + 1, b + 1, 1) == 0 || (strchr("sSiI", a[1]) && strchr("sSiI", b[1]));
    return same_kind && strtol(a + 2, NULL, 10) == strtol(b + 2, NULL, 10) &&
           name_ends_with(a, "_be") == name_ends_with(b, "_be");
}
