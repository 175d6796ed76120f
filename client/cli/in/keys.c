#include "client/cli/in/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LONGEST_KEY 32

static void trim(const char **text, size_t *bytes)
{
    for (; *bytes && isspace((unsigned char)**text); --*bytes)
        ++*text;
    while (*bytes && isspace((unsigned char)(*text)[*bytes - 1]))
        --*bytes;
}

void keys_add(json_t *keys, const char *key, size_t key_bytes, const char *value, size_t value_bytes)
{
    char capitals[LONGEST_KEY + 1] = "";
    trim(&key, &key_bytes);
    trim(&value, &value_bytes);
    /* DADA's templates say "unset" of what they don't know. */
    if (key_bytes > LONGEST_KEY || value_bytes == 0 || (value_bytes == 5 && memcmp(value, "unset", 5) == 0))
        return;
    for (size_t i = 0; i < key_bytes; i++)
        capitals[i] = (char)toupper((unsigned char)key[i]);
    json_t *earlier = json_object_get(keys, capitals), *text = json_stringn_nocheck(value, value_bytes);
    bool conflicts = earlier && !json_equal(earlier, text);
    json_object_set_nocheck(keys, capitals, conflicts ? json_null() : text);
    json_decref(text);
}

bool keys_have(const json_t *keys, const char *key)
{
    return json_object_get(keys, key) != NULL;
}

const char *keys_text(const json_t *keys, const char *key)
{
    const json_t *value = json_object_get(keys, key);
    return json_is_null(value) ? "given twice" : value ? json_string_value(value) : "";
}

int keys_require(const json_t *keys, const char *const *wanted, struct error *error)
{
    for (; *wanted; wanted++)
        if (!keys_have(keys, *wanted))
            return error_set(error, -EINVAL, "its header has no %s", *wanted);
    return 0;
}

int keys_number(const json_t *keys, const char *key, double *value, struct error *error)
{
    char *end;
    if (!keys_have(keys, key))
        return 0;
    if (json_is_null(json_object_get(keys, key)))
        return error_set(error, -EINVAL, "its header gives %s twice, with different values", key);
    *value = strtod(keys_text(keys, key), &end);
    if (*end || !isfinite(*value))
        return error_set(error, -EINVAL, "its header's %s is '%.40s', which is not a number", key,
                         keys_text(keys, key));
    return 0;
}

int keys_whole(const json_t *keys, const char *key, int64_t low, int64_t high, int64_t *value,
               struct error *error)
{
    double number = NAN;
    if (keys_number(keys, key, &number, error) < 0)
        return -EINVAL;
    if (isnan(number))
        return 0;
    if (number != floor(number) || number < (double)low || number > (double)high)
        return error_set(error, -EINVAL,
                         "its header's %s is %.40s, but must be a whole number from %" PRId64 " to %" PRId64,
                         key, keys_text(keys, key), low, high);
    *value = (int64_t)number;
    return 0;
}
