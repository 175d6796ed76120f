/* The keys of a header of text, with their values. They are kept as the strings of a JSON object. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Neither text need end in a 0. Spaces around them are left out, and the key is put in capitals. A key that
 * comes twice with different values is an error once it is asked for. */
void keys_add(json_t *keys, const char *key, size_t key_bytes, const char *value, size_t value_bytes);

bool keys_have(const json_t *keys, const char *key);

/* "" if the key is absent. */
const char *keys_text(const json_t *keys, const char *key);

/* Refuses a header that lacks any of these, which end in NULL. */
int keys_require(const json_t *keys, const char *const *wanted, struct error *error);

/* These leave `value` alone if the key is absent. */
int keys_number(const json_t *keys, const char *key, double *value, struct error *error);
int keys_whole(const json_t *keys, const char *key, int64_t low, int64_t high, int64_t *value,
               struct error *error);
