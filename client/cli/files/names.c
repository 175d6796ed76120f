#include "client/cli/files/names.h"

#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

/* The first that fits is taken. */
/* clang-format off */
static const struct file_type types[] = {
    {".npy", FILE_NPY}, {".wav", FILE_WAV}, {".wave", FILE_WAV}, {".bwf", FILE_WAV}, {".rf64", FILE_RF64},
    {".w64", FILE_W64}, {".flac", FILE_FLAC}, {SIGMF_META, FILE_SIGMF}, {SIGMF_DATA, FILE_SIGMF},
    {".sigmf", FILE_SIGMF_ARCHIVE}, {".sigmf.gz", FILE_SIGMF_COMPRESSED},
    {".sigmf.xz", FILE_SIGMF_COMPRESSED}, {".sigmf.zip", FILE_SIGMF_COMPRESSED}, {".csv", FILE_CSV},
    {".png", FILE_PNG}, {".sdriq", FILE_SDRIQ}, {".dada", FILE_DADA}, {".vdif", FILE_VDIF},
    {".fil", FILE_FILTERBANK},
    {".cu8", FILE_RAW, "cu8"}, {".cs8", FILE_RAW, "ci8"}, {".ci8", FILE_RAW, "ci8"},
    {".sc8", FILE_RAW, "ci8"}, {".cu16", FILE_RAW, "cu16"}, {".cs16", FILE_RAW, "ci16"},
    {".ci16", FILE_RAW, "ci16"}, {".sc16", FILE_RAW, "ci16"}, {".cf32", FILE_RAW, "cf32"},
    {".fc32", FILE_RAW, "cf32"}, {".cfile", FILE_RAW, "cf32"}, {".cf64", FILE_RAW, "cf64"},
    {".rf32", FILE_RAW, "rf32"}, {".ri16", FILE_RAW, "ri16"}, {".ri8", FILE_RAW, "ri8"},
    {".ru8", FILE_RAW, "ru8"}, {".ru16", FILE_RAW, "ru16"}, {".ri32", FILE_RAW, "ri32"},
    {".ci32", FILE_RAW, "ci32"}, {".cs32", FILE_RAW, "ci32"},
    {".complex", FILE_RAW, "cf32", true}, {".complex16s", FILE_RAW, "ci8", true},
    {".complex16u", FILE_RAW, "cu8", true}, {".complex32s", FILE_RAW, "ci16", true},
    {".complex32u", FILE_RAW, "cu16", true}, {".c8", FILE_RAW, "ci8", true}, {".c16", FILE_RAW, "ci16", true},
    {".aif", FILE_FOREIGN}, {".aiff", FILE_FOREIGN}, {".mp3", FILE_FOREIGN}, {".m4a", FILE_FOREIGN},
    {".ogg", FILE_FOREIGN}, {".opus", FILE_FOREIGN}, {".npz", FILE_FOREIGN}, {".mat", FILE_FOREIGN},
    {".h5", FILE_FOREIGN}, {".hdf5", FILE_FOREIGN}, {".fits", FILE_FOREIGN}, {".txt", FILE_FOREIGN},
    {".tsv", FILE_FOREIGN}, {".json", FILE_FOREIGN}, {".xlsx", FILE_FOREIGN}, {".jpg", FILE_FOREIGN},
    {".svg", FILE_FOREIGN}, {".pdf", FILE_FOREIGN}, {".gz", FILE_FOREIGN}, {".xz", FILE_FOREIGN},
    {".zst", FILE_FOREIGN}, {".zip", FILE_FOREIGN}, {".bz2", FILE_FOREIGN}, {".tar", FILE_FOREIGN},
    {".tgz", FILE_FOREIGN}, {".sigmf-collection", FILE_FOREIGN},
    {"", FILE_RAW},
};
/* clang-format on */

bool name_ends_with(const char *path, const char *extension)
{
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

#define MOST_DATATYPES 512 /* more than there are spellings */

/* Any format's name is an extension too. Its row is made when it is first met, and lasts. */
static const struct file_type *datatype_row(const char *extension)
{
    static struct {
        char extension[sizeof(struct format_name) + 1];
        struct file_type type;
    } rows[MOST_DATATYPES];
    int i = 0;
    while (*rows[i].extension && strcasecmp(rows[i].extension, extension) != 0)
        i++;
    assert(i + 1 < MOST_DATATYPES);
    for (size_t at = 0; at + 1 < sizeof rows[i].extension && extension[at]; at++)
        rows[i].extension[at] = (char)tolower((unsigned char)extension[at]);
    rows[i].type = (struct file_type){rows[i].extension, FILE_RAW, rows[i].extension + 1, true};
    return &rows[i].type;
}

const struct file_type *name_file_type(const char *path)
{
    const struct file_type *type = types;
    while (!name_ends_with(path, type->extension))
        type++;
    const char *dot = strrchr(name_base(path), '.');
    return !*type->extension && dot && format_bits(name_format(dot + 1)) ? datatype_row(dot) : type;
}

const char *name_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* An unknown extension is letters and digits that start with a letter, so "fm_98.5" keeps its end. */
int name_stem_length(const char *path)
{
    const char *known = name_file_type(path)->extension, *dot = strrchr(name_base(path), '.');
    if (!*known && dot && dot != name_base(path) && isalpha((unsigned char)dot[1]))
        return (int)(dot - path);
    return (int)(strlen(path) - strlen(known));
}

void name_in_pair(const char *path, const char *extension, char *sibling)
{
    int stem = name_file_type(path)->kind == FILE_SIGMF ? name_stem_length(path) : (int)strlen(path);
    bool shouts = path[stem] && isupper((unsigned char)path[stem + 1]);
    int length = snprintf(sibling, PATH_MAX, "%.*s%s", stem, path,
                          name_ends_with(path, extension) ? path + stem : extension);
    for (int i = stem; shouts && !name_ends_with(path, extension) && i < min64(length, PATH_MAX); i++)
        sibling[i] = (char)toupper(sibling[i]);
}

char *name_as_utf8(const char *text)
{
    json_t *valid = json_string(text);
    char *copy = strdup(text);
    for (char *at = copy; !valid && at && *at; at++)
        *at = isascii(*at) ? *at : '?';
    json_decref(valid);
    return copy;
}

struct format name_format(const char *name)
{
    struct format format = {0};
    format_parse(name, &format, &(struct error){0});
    return format;
}

int name_sample_bytes(const char *format)
{
    return format_sample_bytes(name_format(format));
}

bool name_same_parts(const char *a, const char *b)
{
    struct format first = name_format(a), second = name_format(b);
    second.is_complex = first.is_complex;
    return format_bits(first) && memcmp(&first, &second, sizeof first) == 0;
}

bool name_same_format(const char *a, const char *b)
{
    return name_same_parts(a, b) && name_format(a).is_complex == name_format(b).is_complex;
}

int name_check_extension(const char *extension, struct error *error)
{
    if (*name_file_type(extension)->extension || name_ends_with(extension, ".raw") ||
        name_ends_with(extension, ".bin"))
        return 0;
    return error_set(error, -EINVAL,
                     "--out-ext: '%s' is not npy, wav, flac, sigmf, sigmf-meta, csv, png, fil, raw or a "
                     "format such as cf32",
                     extension + 1);
}
