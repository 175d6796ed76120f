/* What a file's name, or a format's, says about it. */
#pragma once

#include "syntax/format.h"

enum file_kind {
    FILE_RAW,
    FILE_NPY,
    FILE_WAV,
    FILE_RF64,
    FILE_W64,
    FILE_FLAC,
    FILE_SIGMF, /* either file of a pair */
    FILE_SIGMF_ARCHIVE,
    FILE_SIGMF_COMPRESSED,
    FILE_SDRIQ,
    FILE_DADA,
    FILE_VDIF,
    FILE_GUPPI, /* known only by its header */
    FILE_FILTERBANK,
    FILE_CSV,
    FILE_PNG,
    FILE_FOREIGN, /* taking one for raw samples would give nonsense that looks like a result */
    FILE_KINDS,
};

#define SIGMF_META ".sigmf-meta"
#define SIGMF_DATA ".sigmf-data"

struct file_type {
    const char *extension; /* "" for any other */
    enum file_kind kind;
    const char *format; /* of raw samples, if the extension tells */
    bool is_newer;      /* the first release did not know that it does */
};

/* Letter case is ignored, here and below. */
const struct file_type *name_file_type(const char *path);
bool name_ends_with(const char *path, const char *extension);

static inline bool name_is_sound(enum file_kind kind)
{
    return kind == FILE_WAV || kind == FILE_RF64 || kind == FILE_W64 || kind == FILE_FLAC;
}

static inline bool name_is_instrument(enum file_kind kind)
{
    return kind >= FILE_SDRIQ && kind <= FILE_FILTERBANK;
}

/* Refuses one that names no kind of file. It starts with its dot. */
int name_check_extension(const char *extension, struct error *error);

/* What follows the last '/'. */
const char *name_base(const char *path);

/* The bytes of `path` before its extension. */
int name_stem_length(const char *path);

/* Writes to `sibling` (PATH_MAX bytes) the name of the file of a SigMF pair that ends in `extension`. */
void name_in_pair(const char *path, const char *extension, char *sibling);

/* A copy for the caller to free that is valid UTF-8, as JSON and fonts need: if it is not, '?' stands for
 * each byte beyond ASCII. */
char *name_as_utf8(const char *text);

/* What "ci16_le" and the like mean. It has 0 bits if that is no such name. */
struct format name_format(const char *name);

/* The bytes of one sample; 0 if it is packed, or there is no such format. */
int name_sample_bytes(const char *format);

/* Whether two formats differ at most in being real or complex. */
bool name_same_parts(const char *a, const char *b);

/* Whether they are two spellings of one format. */
bool name_same_format(const char *a, const char *b);
